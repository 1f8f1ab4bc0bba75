#include "kernels/cuda/probe.h"

namespace tensorreduce::cuda {
namespace {

__global__ void Probe() {}

}  // namespace

cudaError_t ProbeKernelImage() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, Probe);
}

}  // namespace tensorreduce::cuda
