// Calls an Engine with messages, and turns its replies back into tensors. Thread-safe.

#ifndef TENSORREDUCE_TESTS_CONFORMANCE_CALLER_H_
#define TENSORREDUCE_TESTS_CONFORMANCE_CALLER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/runtime/backend.h"
#include "tests/requests.h"

namespace tensorreduce::tests {

struct Reply {
  std::optional<Tensor> output;
  // Empty when there is none.
  absl::Cord state;
  std::string plan;
};

class Caller {
 public:
  // `unlimited` lifts the limit on a message's bytes.
  explicit Caller(Backend& backend, bool unlimited = false)
      : backend_(backend), unlimited_(unlimited) {}

  absl::StatusOr<Reply> Reduce(const Tensor& input, const Reduction& reduction,
                               const Options& options = {}) const;
  absl::StatusOr<Reply> Cumulate(const Tensor& input, const Scan& scan) const;
  absl::StatusOr<Reply> Merge(const std::vector<absl::Cord>& states,
                              const MergeOptions& options = {}) const;

  // For requests that the structs can't hold, in protobuf's text format.
  absl::StatusOr<Reply> ReduceText(const std::string& request) const;
  absl::StatusOr<Reply> ScanText(const std::string& request) const;

 private:
  Backend& backend_;
  bool unlimited_;
};

}  // namespace tensorreduce::tests

#endif  // TENSORREDUCE_TESTS_CONFORMANCE_CALLER_H_
