// How a tile of a one-pass scan learns its prefix.
//
// Tiles are the leaves of a tree of fixed radix. Each publishes its total, and the last tile under
// a node publishes that node's too. A prefix is the earlier siblings at each level, so the order of
// addition depends on the tile's position alone, never on timing, and no tile waits on a chain of
// others. A total covers only what follows the last start of a sequence within it.
//
// Tiles wait only on tiles of lower block index. That can't deadlock as long as the GPU starts
// blocks in order, which CUDA doesn't promise, but every GPU does and CUB's scan relies on too.

#ifndef TENSORREDUCE_KERNELS_CUDA_LOOK_BACK_CUH_
#define TENSORREDUCE_KERNELS_CUDA_LOOK_BACK_CUH_

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/warp.cuh"

namespace tensorreduce::cuda {

// A partial in global memory. Each word travels in one 8-byte access with the epoch of the launch
// that wrote it, so a reader needs no fence, and the memory no clearing between launches.
template <typename Partial>
class Node {
 public:
  __device__ __forceinline__ void Publish(const Partial& partial, uint32_t epoch) {
    const Words<Partial> parts = Words<Partial>::Of(partial);
#pragma unroll
    for (int i = 0; i < kCount; ++i) flagged_[i] = uint64_t{epoch} << 32 | parts.words[i];
  }

  __device__ __forceinline__ Partial Await(uint32_t epoch) const {
    Words<Partial> parts;
    uint32_t stale;
    do {
      stale = 0;
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const uint64_t flagged = flagged_[i];
        parts.words[i] = static_cast<uint32_t>(flagged);
        stale |= static_cast<uint32_t>(flagged >> 32) ^ epoch;
      }
    } while (stale != 0);
    return parts.Value();
  }

 private:
  static constexpr int kCount = Words<Partial>::kCount;
  volatile uint64_t flagged_[kCount];
};

struct TileInTree {
  uint32_t epoch;
  unsigned tile;
  unsigned tiles;
  // The tile in which the sequence that this one starts with began.
  unsigned first;
  // A sequence starts within this tile, so earlier tiles add nothing to its total.
  bool restarts;
  // Its last sequence goes on in the next tile.
  bool continues;
};

// Run by whole warps, `radix` lanes to a column. Node n of that column is nodes[n * stride].
// The last of those lanes gives the tile's total, and gets its prefix.
template <typename R>
__device__ __forceinline__ typename R::Partial LookBack(const R& reducer,
                                                        Node<typename R::Partial>* nodes,
                                                        int64_t stride, int radix, TileInTree at,
                                                        const typename R::Partial& total) {
  const unsigned lane = threadIdx.x & (radix - 1);
  const int log_radix = __ffs(radix) - 1;
  typename R::Partial prefix = reducer.Identity();
  bool publishing = at.continues;
#pragma unroll 1
  while (publishing || at.first < at.tile) {
    if (publishing && lane == radix - 1) {
      nodes[at.tile * stride].Publish(at.restarts ? total : reducer.Combine(prefix, total),
                                      at.epoch);
    }
    const unsigned digit = at.tile & (radix - 1);
    if (at.first < at.tile && digit > 0) {
      const unsigned sibling = at.tile - digit + lane;
      typename R::Partial partial = reducer.Identity();
      if (lane < digit && sibling >= at.first) partial = nodes[sibling * stride].Await(at.epoch);
      prefix = reducer.Combine(WarpReduce(reducer, partial, radix), prefix);
    }
    publishing = publishing && digit == radix - 1;
    nodes += at.tiles * stride;
    at.tiles >>= log_radix;
    at.tile >>= log_radix;
    at.first >>= log_radix;
  }
  return prefix;
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_LOOK_BACK_CUH_
