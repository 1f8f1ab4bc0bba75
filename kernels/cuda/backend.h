// The CUDA backend: our kernels on a pool of streams.

#ifndef TENSORREDUCE_KERNELS_CUDA_BACKEND_H_
#define TENSORREDUCE_KERNELS_CUDA_BACKEND_H_

#include <memory>

#include "absl/status/statusor.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce {

struct CudaOptions {
  int device = 0;
  // Streams, and so requests that run at once.
  int leases = 4;
};

// UNAVAILABLE, with the reason, when there is no driver, no GPU, or no code in this build for it.
absl::StatusOr<std::unique_ptr<Backend>> CreateCudaBackend(const CudaOptions& options = {});

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_CUDA_BACKEND_H_
