// Statuses and owners for the CUDA runtime.

#ifndef TENSORREDUCE_KERNELS_CUDA_RUNTIME_H_
#define TENSORREDUCE_KERNELS_CUDA_RUNTIME_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace tensorreduce::cuda {

// Running out of memory fails one call, and so does a mistake of ours, which no retry would mend.
// Other errors may mean that the device has failed.
inline absl::StatusCode CodeOf(cudaError_t error) {
  switch (error) {
    case cudaErrorMemoryAllocation:
      return absl::StatusCode::kResourceExhausted;
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorLaunchOutOfResources:
      return absl::StatusCode::kInternal;
    default:
      return absl::StatusCode::kUnavailable;
  }
}

inline std::string_view AdviceFor(cudaError_t error) {
  switch (error) {
    case cudaErrorNoKernelImageForDevice:
      return "; this build has no code for this GPU, so build or `pip install` it again on this "
             "host, or with the GPU's compute capability in TENSORREDUCE_CUDA_ARCHS, such as 86";
    case cudaErrorInsufficientDriver:
      return "; it needs NVIDIA driver 580 or later";
    default:
      return "";
  }
}

inline absl::Status ToStatus(cudaError_t error, std::string_view doing) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Or the next launch on this thread would report it again.
  return {CodeOf(error), absl::StrCat("CUDA failed while ", doing, ": ", cudaGetErrorString(error),
                                      AdviceFor(error))};
}

template <auto kRelease>
struct Releaser {
  template <typename Handle>
  void operator()(Handle* handle) const {
    kRelease(handle);
  }
};

using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;
using PinnedMemory = std::unique_ptr<std::byte, Releaser<cudaFreeHost>>;
using DeviceMemory = std::unique_ptr<std::byte, Releaser<cudaFree>>;

inline absl::StatusOr<PinnedMemory> Pin(size_t bytes) {
  void* memory = nullptr;
  const cudaError_t error = cudaMallocHost(&memory, bytes);
  if (error != cudaSuccess) return ToStatus(error, "pinning host memory");
  return PinnedMemory(static_cast<std::byte*>(memory));
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_RUNTIME_H_
