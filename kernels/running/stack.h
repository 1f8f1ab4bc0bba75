// Elementwise reductions across inputs of one shape that lie outside memory. They are read a slab
// at a time, once for all of the reductions.
//
//   TR_ASSIGN_OR_RETURN(std::vector<Tensor> results, ReduceStack(stack, {median}, false, pool));

#ifndef TENSORREDUCE_KERNELS_RUNNING_STACK_H_
#define TENSORREDUCE_KERNELS_RUNNING_STACK_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/ops/reduction.h"
#include "tensor/tensor.h"

namespace tensorreduce::running {

// A slab starts at a multiple of this in each input, and has at least this much of each.
inline constexpr int64_t kSlabAlignment = 4096;

struct Stack {
  // Of each input, which is row-major.
  View view;
  // One for each input. There is at least one.
  absl::Span<const double> weights;
  // Fills `to` with an input's bytes from `at` on. Many threads call it at once.
  absl::FunctionRef<absl::Status(size_t input, int64_t at, absl::Span<std::byte> to)> read;
};

// Whether an elementwise reduction with this op can be taken so.
bool CanStack(Op op);
// What each thread holds, for so many inputs.
int64_t StackScratchBytes(int64_t inputs);

// One result for each reduction, which is valid for the view. `whole` is as in Reading.
absl::StatusOr<std::vector<Tensor>> ReduceStack(const Stack& stack,
                                                absl::Span<const Reduction> reductions, bool whole,
                                                cpu::ThreadPool& pool);

}  // namespace tensorreduce::running

#endif  // TENSORREDUCE_KERNELS_RUNNING_STACK_H_
