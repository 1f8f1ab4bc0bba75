// What a Lease does with operands, on a pool of threads.

#ifndef TENSORREDUCE_KERNELS_CPU_OPERANDS_RUN_H_
#define TENSORREDUCE_KERNELS_CPU_OPERANDS_RUN_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/operands/plan.h"

namespace tensorreduce::cpu {

// For one call.
class OperandWork {
 public:
  OperandWork(OperandPlan plan, const std::byte* input, std::byte* scratch, ThreadPool& pool);

  absl::Status Join(Joining joining);
  absl::Status Recount(absl::Span<const int64_t> doubts, int64_t* records);
  absl::Status Form(const Joining& joining) const;

 private:
  absl::Status SortLabels();
  bool Fold(const Joining& joining) const;
  // With no joining it writes their records. With no `doubts`, they are all.
  bool RecountDoubts(const Joining* joining, const int64_t* doubts, int64_t count,
                     int64_t* records) const;

  OperandPlan plan_;
  std::byte* scratch_;
  ThreadPool& pool_;
};

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_OPERANDS_RUN_H_
