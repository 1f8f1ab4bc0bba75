// CUDA's errors as statuses, for the work that the benchmark launches outside a backend.

#ifndef TENSORREDUCE_BENCH_CUDA_STATUS_H_
#define TENSORREDUCE_BENCH_CUDA_STATUS_H_

#include <cuda_runtime_api.h>

#include "absl/status/status.h"

namespace tensorreduce::bench {

inline absl::Status CudaStatus(cudaError_t error) {
  return error == cudaSuccess ? absl::OkStatus() : absl::InternalError(cudaGetErrorString(error));
}

inline absl::Status WaitForGpu() { return CudaStatus(cudaDeviceSynchronize()); }

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_CUDA_STATUS_H_
