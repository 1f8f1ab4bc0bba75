// How a tile of a one-pass scan learns its prefix.
//
// In a chain, each tile waits for the one before it, adds its own total and hands that on.
//
// Otherwise tiles are the leaves of a tree of fixed radix. Each publishes its total, and the last
// tile under a node publishes that node's too. A prefix is the earlier siblings at each level, so
// the order of addition depends on the tile's position alone, never on timing, and no tile waits on
// a chain of others.
//
// Tiles wait only on tiles of lower block index. That can't deadlock as long as the GPU starts
// blocks in order, which CUDA doesn't promise, but every GPU does and CUB's scan relies on too.

#ifndef TENSORREDUCE_KERNELS_CUDA_LOOK_BACK_CUH_
#define TENSORREDUCE_KERNELS_CUDA_LOOK_BACK_CUH_

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/warp.cuh"

namespace tensorreduce::cuda {

// A partial in global memory. Each word travels in one 8-byte access with an epoch that no
// earlier launch used, so a reader needs no fence, and the memory no clearing between launches.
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
      uint64_t flagged[kCount];
      if constexpr (kCount == 1) flagged[0] = flagged_[0];
#pragma unroll
      for (int i = 0; i + 1 < kCount; i += 2) {
        asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                     : "=l"(flagged[i]), "=l"(flagged[i + 1])
                     : "l"(flagged_ + i));
      }
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        parts.words[i] = static_cast<uint32_t>(flagged[i]);
        stale |= static_cast<uint32_t>(flagged[i] >> 32) ^ epoch;
      }
    } while (stale != 0);
    return parts.Value();
  }

 private:
  static constexpr int kCount = Words<Partial>::kCount;
  static_assert(kCount == 1 || kCount % 2 == 0);
  volatile uint64_t flagged_[kCount];
};

struct TileInLine {
  uint32_t epoch;
  unsigned tile;
  unsigned tiles;
};

// Gives a tile's total, and returns its prefix. All the tiles of a line take turns at one node.
template <typename R>
__device__ __forceinline__ typename R::Partial FollowChain(const R& reducer,
                                                           Node<typename R::Partial>& node,
                                                           TileInLine at,
                                                           const typename R::Partial& total) {
  const auto prefix = at.tile == 0 ? reducer.Identity() : node.Await(at.epoch + at.tile - 1);
  if (at.tile + 1 < at.tiles) node.Publish(reducer.Combine(prefix, total), at.epoch + at.tile);
  return prefix;
}

// The same through a tree. Whole warps run it, `radix` lanes to a sequence, of which one `owns` the
// total. Node n of that sequence is nodes[n * stride].
template <typename R>
__device__ __forceinline__ typename R::Partial LookBack(const R& reducer,
                                                        Node<typename R::Partial>* nodes,
                                                        int64_t stride, int radix, TileInLine at,
                                                        bool owns,
                                                        const typename R::Partial& total) {
  const unsigned lane = threadIdx.x & (radix - 1);
  const int log_radix = __ffs(radix) - 1;
  const auto await_sibling = [&] {
    const unsigned digit = at.tile & (radix - 1);
    const Node<typename R::Partial>& sibling = nodes[(at.tile - digit + lane) * stride];
    nodes += at.tiles * stride;
    at.tiles >>= log_radix;
    at.tile >>= log_radix;
    return lane < digit ? sibling.Await(at.epoch) : reducer.Identity();
  };
  // The last tile under a node needs that node's total now. The lanes join the rest in the end.
  typename R::Partial prefix = reducer.Identity();
#pragma unroll 1
  for (bool publishing = at.tile + 1 < at.tiles; publishing;) {
    if (owns) nodes[at.tile * stride].Publish(reducer.Combine(prefix, total), at.epoch);
    publishing = (at.tile & (radix - 1)) == radix - 1;
    if (publishing) prefix = reducer.Combine(WarpReduce(reducer, await_sibling(), radix), prefix);
  }
  typename R::Partial earlier = reducer.Identity();
#pragma unroll 1
  while (at.tile > 0) earlier = reducer.Combine(await_sibling(), earlier);
  return reducer.Combine(WarpReduce(reducer, earlier, radix), prefix);
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_LOOK_BACK_CUH_
