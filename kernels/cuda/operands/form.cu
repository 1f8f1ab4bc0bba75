// Lease::Form.

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/operands/kernels.h"
#include "kernels/operands/forming.h"

namespace tensorreduce::cuda {
namespace {

constexpr int kEach = 4;

__global__ __launch_bounds__(kBlockThreads, 2) void Form(const __grid_constant__ Loader loader,
                                                         const __grid_constant__ Walk walk,
                                                         const __grid_constant__ Joining joining) {
  AwaitEarlierKernel();
  Offsets at[kEach];
  Loader::Words words[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    // Threads past the end repeat the last element.
    const int64_t number = (int64_t{blockIdx.x} * kEach + i) * kBlockThreads + threadIdx.x;
    at[i] = walk.origin;
    walk.Advance(at[i], walk.kept, min(number, walk.kept.size.value() - 1));
    words[i] = loader.Load(at[i]);
  }
#pragma unroll
  for (int i = 0; i < kEach; ++i) FormElement(loader, at[i], words[i], joining);
}

}  // namespace

cudaError_t LaunchForm(const OperandLaunch& launch, const Joining& joining) {
  const Walk& walk = launch.plan.walk;
  return Start(Form, CeilDiv(walk.kept.size.value(), kEach * kBlockThreads), {}, 0, launch.stream,
               launch.loader, walk, joining);
}

}  // namespace tensorreduce::cuda
