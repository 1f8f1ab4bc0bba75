#include <array>
#include <atomic>

#include "kernels/cuda/probe.h"

namespace tensorreduce::cuda {
namespace {

__global__ void Probe() {}

}  // namespace

cudaError_t ProbeKernelImage() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, Probe);
}

bool KernelsAwaitEarlierOnes() {
  // For each device, the PTX version of its code, or 0 before it is asked.
  static std::array<std::atomic<int>, 64> versions;
  int device = 0;
  if (cudaGetDevice(&device) != cudaSuccess || device >= std::ssize(versions)) return false;
  cudaFuncAttributes attributes;
  if (versions[device] == 0 && cudaFuncGetAttributes(&attributes, Probe) == cudaSuccess)
    versions[device] = attributes.ptxVersion;
  return versions[device] >= 90;
}

}  // namespace tensorreduce::cuda
