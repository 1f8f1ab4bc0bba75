// Recounts many groups of a filtered plan in each pass over its elements.

#ifndef TENSORREDUCE_KERNELS_CPU_OPERANDS_RECOUNT_GROUPS_H_
#define TENSORREDUCE_KERNELS_CPU_OPERANDS_RECOUNT_GROUPS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/operands/recount.h"

namespace tensorreduce::cpu {

// So many are better off with a pass each, which all threads share.
inline constexpr int kFewDoubts = 4;

struct GroupDoubts {
  int64_t count;
  absl::FunctionRef<int64_t(int64_t)> doubt;
  // Gets the sum of the i-th.
  absl::FunctionRef<void(int64_t, Recount&)> use;
};

// False if it was interrupted.
bool RecountGroups(const OperandPlan& plan, const OperandRecounter& recounter,
                   const GroupDoubts& doubts, ThreadPool& pool);

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_OPERANDS_RECOUNT_GROUPS_H_
