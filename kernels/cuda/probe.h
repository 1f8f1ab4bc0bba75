// Whether this build holds code that the current device can run.

#ifndef TENSORREDUCE_KERNELS_CUDA_PROBE_H_
#define TENSORREDUCE_KERNELS_CUDA_PROBE_H_

#include <cuda_runtime_api.h>

namespace tensorreduce::cuda {

cudaError_t ProbeKernelImage();

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_PROBE_H_
