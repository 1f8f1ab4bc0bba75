// What code this build holds for the current device.

#ifndef TENSORREDUCE_KERNELS_CUDA_PROBE_H_
#define TENSORREDUCE_KERNELS_CUDA_PROBE_H_

#include <cuda_runtime_api.h>

namespace tensorreduce::cuda {

// An error if there is none.
cudaError_t ProbeKernelImage();
// False for code that was compiled for a GPU before Hopper, even if it runs on a later one.
bool KernelsAwaitEarlierOnes();

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_PROBE_H_
