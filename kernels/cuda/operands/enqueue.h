// What a Lease does with operands, on a stream.

#ifndef TENSORREDUCE_KERNELS_CUDA_OPERANDS_ENQUEUE_H_
#define TENSORREDUCE_KERNELS_CUDA_OPERANDS_ENQUEUE_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "kernels/runtime/scratch.h"

namespace tensorreduce::cuda {

struct OperandLaunch;

// For one call. One that sorts labels waits for the stream, to learn whether they need it.
struct OperandWork {
  absl::Status Join(Joining joining) const;
  absl::Status Recount(std::span<const int64_t> doubts, int64_t* records) const;
  absl::Status Form(const Joining& joining) const;

  const OperandPlan& plan;
  const std::byte* input;
  // It works on `stream`.
  Lease& lease;
  Scratch& memory;
  cudaStream_t stream;

 private:
  absl::StatusOr<OperandLaunch> Prepare() const;
};

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_OPERANDS_ENQUEUE_H_
