// Recounts (ops/recount.h) on a pool of threads. Each is false if the pool was interrupted.

#ifndef TENSORREDUCE_KERNELS_CPU_RECOUNT_H_
#define TENSORREDUCE_KERNELS_CPU_RECOUNT_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/ops/joining.h"
#include "kernels/plan/plan.h"

namespace tensorreduce::cpu {

bool FinishDoubts(const ReducerSpec& spec, const Recounting& plan, const std::byte* input,
                  const Joining& joining, ThreadPool& pool);
// As Lease::Recount.
bool RecordDoubts(const Plan& plan, const std::byte* input, absl::Span<const int64_t> positions,
                  int64_t* records, ThreadPool& pool);

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_RECOUNT_H_
