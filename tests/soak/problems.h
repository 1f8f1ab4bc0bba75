// Tensors of mixed sizes, dtypes and views, with questions about them and the reference's answers.

#ifndef TENSORREDUCE_TESTS_SOAK_PROBLEMS_H_
#define TENSORREDUCE_TESTS_SOAK_PROBLEMS_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "kernels/ops/reduction.h"
#include "tensor/tensor.h"
#include "tests/reference.h"

namespace tensorreduce::soak {

// Thread-safe.
class Solution {
 public:
  Solution(std::string question, reference::Answer answer)
      : question_(std::move(question)), answer_(std::move(answer)) {}

  absl::Status Check(const Tensor& output) const;
  int64_t outputs() const { return std::ssize(answer_.elements); }

 private:
  const std::string question_;
  const reference::Answer answer_;
  mutable std::mutex mutex_;
  // The last output that passed. Comparing bytes with it leaves more of the machine to the server.
  mutable std::optional<Tensor> passed_;
};

template <typename Ask>
struct Question {
  Ask ask;
  std::unique_ptr<Solution> solution;
};

struct Problem {
  Tensor input;
  // At least one.
  std::vector<Question<Reduction>> reductions;
  std::optional<Question<Scan>> scan;
};

// From one element to several of the server's pieces. Most are small.
std::vector<Problem> MakeProblems(uint64_t seed);

}  // namespace tensorreduce::soak

#endif  // TENSORREDUCE_TESTS_SOAK_PROBLEMS_H_
