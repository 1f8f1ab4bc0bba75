#include "bench/read_kernel.h"

namespace tensorreduce::bench {
namespace {

// A block reads tiles of kLoads vectors a thread, all of them in flight at once.
template <int kLoads>
__global__ void Read(const uint4* __restrict__ data, int64_t tiles, uint32_t* sink) {
  uint32_t folded = 0;
  for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    const uint4* first = data + tile * kLoads * blockDim.x + threadIdx.x;
    uint4 loaded[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) loaded[i] = __ldg(first + i * blockDim.x);
#pragma unroll
    for (const uint4& v : loaded) folded ^= v.x ^ v.y ^ v.z ^ v.w;
  }
  // Almost never true, but the compiler can't know, and so keeps the loads.
  if (folded == 0x9e3779b9) *sink = folded;
}

struct Variant {
  int threads;
  int loads;
  // Zero gives every tile its own block.
  int blocks_per_multiprocessor;
};

constexpr Variant kVariants[kReadVariants] = {
    {256, 4, 0}, {256, 8, 0}, {512, 4, 0},  {1024, 4, 0},
    {256, 4, 8}, {512, 8, 2}, {1024, 4, 2}, {256, 8, 32},
};

}  // namespace

cudaError_t LaunchRead(int variant, const void* data, int64_t bytes, void* sink) {
  int multiprocessors = 0;
  const cudaError_t error =
      cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  if (error != cudaSuccess) return error;
  const auto [threads, loads, per_multiprocessor] = kVariants[variant];
  const int64_t tiles = bytes / sizeof(uint4) / loads / threads;
  const int64_t blocks = per_multiprocessor == 0 ? tiles : per_multiprocessor * multiprocessors;
  const auto kernel = loads == 4 ? Read<4> : Read<8>;
  kernel<<<blocks, threads>>>(static_cast<const uint4*>(data), tiles, static_cast<uint32_t*>(sink));
  return cudaGetLastError();
}

}  // namespace tensorreduce::bench
