// Lease::Order on a stream.

#ifndef TENSORREDUCE_KERNELS_CUDA_ORDER_ENQUEUE_H_
#define TENSORREDUCE_KERNELS_CUDA_ORDER_ENQUEUE_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/plan/machine.h"
#include "kernels/runtime/scratch.h"

namespace tensorreduce::cuda {

// `lease` works on `stream`.
absl::Status Enqueue(const OrderTask& task, const std::byte* input, const OrderOutput& output,
                     Lease& lease, Scratch& memory, cudaStream_t stream);

// What it would reserve.
int64_t ScratchBytes(const OrderTask& task, const Machine& machine);

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_ORDER_ENQUEUE_H_
