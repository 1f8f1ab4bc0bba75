// Launching. From Hopper on, a kernel may be launched while the one before it in the stream still
// runs, which hides a few microseconds between the two. Every kernel must therefore call
// AwaitEarlierKernel before it touches memory.

#ifndef TENSORREDUCE_KERNELS_CUDA_START_CUH_
#define TENSORREDUCE_KERNELS_CUDA_START_CUH_

#include <cstddef>

#include "kernels/cuda/probe.h"

namespace tensorreduce::cuda {

__device__ __forceinline__ void AwaitEarlierKernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

template <typename... Args>
cudaError_t StartGrid(void (*kernel)(Args...), dim3 blocks, unsigned threads, size_t shared_bytes,
                      cudaStream_t stream, const Args&... args) {
  cudaLaunchAttribute early = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {blocks, dim3(threads), shared_bytes,
                                     stream, &early,        KernelsAwaitEarlierOnes() ? 1U : 0U};
  return cudaLaunchKernelEx(&config, kernel, args...);
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_START_CUH_
