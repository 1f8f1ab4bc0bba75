// Sorts the labels into segments (operands/walk.h). The sort is stable, so the order in which a
// segment's elements are added depends on the labels alone.

#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/operands/kernels.h"

namespace tensorreduce::cuda {
namespace {

__global__ void MakeKeys(const __grid_constant__ Loader loader, const __grid_constant__ Walk walk,
                         uint32_t* keys, uint32_t* order, Survey* survey) {
  AwaitEarlierKernel();
  // Neighbouring warps overlap by a label, so that each has the one before its own.
  const int lane = threadIdx.x % kWarpThreads;
  const int64_t warp = (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) / kWarpThreads;
  const int64_t i = min(warp * (kWarpThreads - 1) + lane, walk.labels() - 1);
  int64_t listed_at = 0;
  const Offsets at = walk.Labelled(i, listed_at);
  const uint32_t key = keys[i] = walk.Key(listed_at, loader.Group(at, &survey->misfit));
  order[i] = i - listed_at * walk.listed.size.value();
  const bool falls = __shfl_up_sync(~0U, key, 1) > key;
  if (__syncthreads_or(falls) && threadIdx.x == 0) survey->unsorted = 1;
}

__global__ void FindStarts(const uint32_t* keys, int64_t labels, int64_t segments,
                           uint32_t* starts) {
  AwaitEarlierKernel();
  const int64_t segment = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (segment > segments) return;
  // A few probes at a time, as each waits for memory.
  constexpr int kWays = 8;
  int64_t start = 0;
  for (int64_t left = labels + 1; left > 1;) {
    left = (left + kWays - 1) / kWays;
    int below = 0;
#pragma unroll
    for (int way = 1; way < kWays; ++way)
      below += start + way * left <= labels && keys[start + way * left - 1] < segment ? 1 : 0;
    start += below * left;
  }
  starts[segment] = start;
}

}  // namespace

cudaError_t LaunchKeys(const OperandLaunch& launch, uint32_t* keys, uint32_t* order,
                       Survey* survey) {
  const Walk& walk = launch.plan.walk;
  return Start(MakeKeys, CeilDiv(walk.labels(), kBlockThreads - kBlockThreads / kWarpThreads), {},
               0, launch.stream, launch.loader, walk, keys, order, survey);
}

cudaError_t LaunchSort(const OperandLaunch& launch, uint32_t*& keys, uint32_t*& order, void* room,
                       size_t& room_bytes) {
  const Walk& walk = launch.plan.walk;
  const int64_t spare = 2 * RoundUp(walk.labels(), 64);
  cub::DoubleBuffer<uint32_t> both_keys(keys, keys + spare);
  cub::DoubleBuffer<uint32_t> both_orders(order, order + spare);
  const cudaError_t error = cub::DeviceRadixSort::SortPairs(
      room, room_bytes, both_keys, both_orders, static_cast<int>(walk.labels()), 0,
      std::bit_width(static_cast<uint64_t>(walk.segments)), launch.stream);
  keys = both_keys.Current();
  order = both_orders.Current();
  return error;
}

cudaError_t LaunchStarts(const OperandLaunch& launch, const uint32_t* keys, uint32_t* starts) {
  const Walk& walk = launch.plan.walk;
  return Start(FindStarts, CeilDiv(walk.segments + 1, kBlockThreads), {}, 0, launch.stream, keys,
               walk.labels(), walk.segments, starts);
}

}  // namespace tensorreduce::cuda
