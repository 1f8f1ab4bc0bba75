// Lease::Order on a stream.

#ifndef TENSORREDUCE_KERNELS_CUDA_ORDER_ENQUEUE_H_
#define TENSORREDUCE_KERNELS_CUDA_ORDER_ENQUEUE_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/plan/machine.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce::cuda {

// It calls `reserve` at most once, for its scratch memory. `lease` works on `stream`.
absl::Status Enqueue(const OrderTask& task, const std::byte* input, const OrderOutput& output,
                     Lease& lease, absl::FunctionRef<absl::StatusOr<std::byte*>(int64_t)> reserve,
                     cudaStream_t stream);

// What it would reserve.
int64_t ScratchBytes(const OrderTask& task, const Machine& machine);

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_ORDER_ENQUEUE_H_
