// Enqueues the kernels of a plan.

#ifndef TENSORREDUCE_KERNELS_CUDA_ROUTER_H_
#define TENSORREDUCE_KERNELS_CUDA_ROUTER_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/cuda/launch.h"
#include "kernels/plan/plan.h"
#include "kernels/plan/scan_plan.h"

namespace tensorreduce::cuda {

// As the verbs of a Lease. `scratch` holds plan.scratch_bytes. One of `output` and `joining` is
// null.
cudaError_t Enqueue(const Plan& plan, const std::byte* input, std::byte* output,
                    const Joining* joining, std::byte* scratch, cudaStream_t stream);
cudaError_t EnqueueRecords(const Plan& plan, const std::byte* input,
                           std::span<const int64_t> positions, int64_t* records, std::byte* scratch,
                           cudaStream_t stream);
cudaError_t Enqueue(const ScanPlan& plan, const std::byte* input, std::byte* output,
                    ScanCarry carry, ScanNodes nodes, cudaStream_t stream);

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_ROUTER_H_
