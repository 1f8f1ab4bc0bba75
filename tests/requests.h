// Requests as plain structs, and their messages. This keeps protobuf's headers out of most tests.

#ifndef TENSORREDUCE_TESTS_REQUESTS_H_
#define TENSORREDUCE_TESTS_REQUESTS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/cord.h"
#include "kernels/ops/reduction.h"
#include "tensor/tensor.h"

namespace tensorreduce::v1 {
class MergeRequest;
class ReduceRequest;
class ScanRequest;
}  // namespace tensorreduce::v1

namespace tensorreduce::tests {

// The rest of a ReduceRequest.
struct Options {
  std::optional<bool> clear;
  std::optional<Tensor> accumulator;
  std::optional<absl::Cord> state;
  bool return_state = false;
  bool omit_output = false;
  std::optional<double> weight;
  std::optional<Placement> placement;
};

// The rest of a MergeRequest.
struct MergeOptions {
  std::optional<Reduction> reduction;
  bool return_state = false;
  bool omit_output = false;
};

v1::ReduceRequest ToMessage(const Tensor& input, const Reduction& reduction,
                            const Options& options);
v1::ScanRequest ToMessage(const Tensor& input, const Scan& scan);
v1::MergeRequest ToMessage(const std::vector<absl::Cord>& states, const MergeOptions& options);

// For failure messages: the whole request but its data.
std::string Describe(const Tensor& input, const Reduction& reduction, const Options& options = {});
std::string Describe(const Tensor& input, const Scan& scan);

}  // namespace tensorreduce::tests

#endif  // TENSORREDUCE_TESTS_REQUESTS_H_
