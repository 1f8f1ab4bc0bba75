// Runs plans as tasks on a pool of threads. Tasks come from the plan, not from the pool, so the
// number of threads never changes a result.

#ifndef TENSORREDUCE_KERNELS_CPU_SCHEDULE_H_
#define TENSORREDUCE_KERNELS_CPU_SCHEDULE_H_

#include <cstddef>

#include "kernels/cpu/thread_pool.h"
#include "kernels/ops/joining.h"
#include "kernels/plan/plan.h"
#include "kernels/plan/scan_plan.h"

namespace tensorreduce::cpu {

// `scratch` holds plan.scratch_bytes. One of `output` and `joining` is null.
// False if the pool was interrupted.
bool Run(const Plan& plan, const std::byte* input, std::byte* output, const Joining* joining,
         std::byte* scratch, ThreadPool& pool);
bool Run(const ScanPlan& plan, const std::byte* input, std::byte* output, ScanCarry carry,
         std::byte* scratch, ThreadPool& pool);

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_SCHEDULE_H_
