// Moves a box between global and shared memory, as a Staging lays it out. Offsets are in bytes.

#ifndef TENSORREDUCE_KERNELS_CUDA_STAGING_CUH_
#define TENSORREDUCE_KERNELS_CUDA_STAGING_CUH_

#include <cuda_pipeline_primitives.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/vector.cuh"
#include "kernels/plan/machine.h"
#include "kernels/plan/staging.h"

namespace tensorreduce::cuda {

// A dim that is cut into tiles of `each` positions.
class Cut {
 public:
  Cut(const Dim& dim, int each)
      : tiles_(CeilDiv(dim.size, each)),
        tile_{each * dim.stride, each * dim.step},
        each_(each),
        last_(static_cast<int>((dim.size - 1) % each + 1)) {}

  // Takes this dim's digit off `number`, and moves `place` to that tile. Returns the tile's size.
  __device__ __forceinline__ int Take(int64_t& number, Place& place) const {
    const int64_t rest = tiles_.Quotient(number);
    const auto tile = static_cast<unsigned>(number - rest * tiles_.value());
    number = rest;
    place = {place.offset + tile * tile_.offset, place.step + tile * tile_.step};
    return tile + 1 == tiles_.value() ? last_ : each_;
  }

 private:
  Divisor tiles_;
  Place tile_;
  int each_;
  int last_;
};

// One tile's box, which at an edge is smaller than the plan's.
struct Extent {
  // Of a piece.
  int length;
  // Pieces at each level.
  int counts[2];
  // Where its first element lies in shared memory.
  int first;
  // Where its lowest byte does, which is as far off alignment as in global memory.
  int origin;
  std::byte* corner;
};

__device__ __forceinline__ uint4* StagedBytes() {
  extern __shared__ __align__(kLineBytes) uint4 staged[];
  return staged;
}

// The 16 bytes from `at` on, aligned or not.
template <typename T>
__device__ __forceinline__ auto ReadVector(const uint4* shared, unsigned at, bool aligned) {
  using Loaded = Vector<T, kVectorBytes / sizeof(T)>;
  if (aligned) {
    const uint4 v = shared[at / kVectorBytes];
    return Loaded{{v.x, v.y, v.z, v.w}};
  }
  const uint32_t* words = reinterpret_cast<const uint32_t*>(shared) + at / 4;
  Loaded vector;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    vector.words[i] = sizeof(T) >= 4 ? words[i] : __funnelshift_r(words[i], words[i + 1], at * 8);
  }
  return vector;
}

class Stager {
 public:
  // The box starts at byte `start` of StagedBytes(), a multiple of its alignment.
  Stager(const Staging& staging, int element_bytes, int64_t start = 0)
      : element_bytes_(element_bytes),
        start_(static_cast<int>(start)),
        alignment_(staging.alignment),
        log_copiers_(std::countr_zero(static_cast<unsigned>(staging.copiers))) {
    const int groups = kBlockThreads / staging.copiers;
    for (int d = 0; d < kBoxRank; ++d) {
      const Staging::Axis& axis = staging.axes[d];
      const int pitch = std::abs(axis.pitch) * element_bytes;
      const int64_t stride = std::abs(axis.stride) * element_bytes;
      weights_[d] = {axis.level == 0 ? pitch : 0,
                     {axis.level == 1, axis.level == 2},
                     axis.pitch < 0 ? pitch : 0,
                     axis.pitch < 0 ? -stride : 0};
      if (axis.level > 0) levels_[axis.level - 1] = {pitch, stride};
      if (axis.level == 1) inner_groups_ = std::min<int>(PowerAbove(axis.size), groups);
    }
    log_inner_groups_ = std::countr_zero(static_cast<unsigned>(inner_groups_));
    jump_ = {levels_[0].pitch * inner_groups_, levels_[0].stride * inner_groups_};
  }

  // For a box of these sizes whose first element is at `first`.
  template <int kRank>
  __device__ __forceinline__ Extent Measure(const int (&sizes)[kRank],
                                            const std::byte* first) const {
    Extent extent = {element_bytes_, {1, 1}, 0, 0, const_cast<std::byte*>(first)};
#pragma unroll
    for (int d = 0; d < kRank; ++d) {
      const int more = sizes[d] - 1;
      extent.length += more * weights_[d].length;
      extent.counts[0] += more * weights_[d].counts[0];
      extent.counts[1] += more * weights_[d].counts[1];
      extent.first += more * weights_[d].first;
      extent.corner += more * weights_[d].corner;
    }
    extent.origin = start_ + (Misalignment(extent.corner, kLineBytes) & (alignment_ - 1));
    extent.first += extent.origin;
    return extent;
  }

  // Whether the vectors that cover the box are all within `bounds`.
  __device__ __forceinline__ bool IsWithin(const Extent& extent, Bounds bounds) const {
    const int before = Misalignment(extent.corner, kVectorBytes);
    const int64_t span = before + (extent.counts[0] - 1) * levels_[0].stride +
                         (extent.counts[1] - 1) * levels_[1].stride + extent.length;
    return bounds.Hold(extent.corner - before, (span + kVectorBytes - 1) & -kVectorBytes);
  }

  // Copies the vectors that cover each piece. The whole block calls it.
  __device__ __forceinline__ void CopyIn(const Extent extent, bool within, Bounds bounds,
                                         uint4* shared) const {
    const auto for_each_vector = [&]<int kBatch>(const auto& copy) {
      ForEachPiece(extent, [&](int at, const std::byte* from, int mine, int jump) {
        mine -= at & (alignment_ - 1);
        if (mine <= -kVectorBytes) mine += jump;
        std::byte* to = reinterpret_cast<std::byte*>(shared) + at + mine;
        from += mine;
        int left = extent.length - mine;
        if constexpr (kBatch > 1) {
#pragma unroll 1
          for (; left > (kBatch - 1) * jump; left -= kBatch * jump) {
#pragma unroll
            for (int i = 0; i < kBatch; ++i, to += jump, from += jump) copy(to, from);
          }
        }
#pragma unroll 1
        for (; left > 0; left -= jump, to += jump, from += jump) copy(to, from);
      });
    };
    if (within) {
      for_each_vector.template operator()<4>(CopyVector);
    } else {
      for_each_vector.template operator()<1>([&](std::byte* to, const std::byte* from) {
        using Loaded = Vector<uint32_t, kVectorBytes / 4>;
        if (bounds.Hold(from, kVectorBytes)) return CopyVector(to, from);
        *reinterpret_cast<Loaded*>(to) = Loaded::LoadWithin(from, bounds);
      });
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
  }

  // Writes each piece in aligned vectors, and its ends by elements.
  template <typename Element>
  __device__ __forceinline__ void CopyOut(const Extent extent, const uint4* shared) const {
    ForEachPiece(extent, [&](int at, std::byte* to, int mine, int jump) {
      // Each turn of the copiers fills whole sectors.
      int i = mine - Misalignment(to, kSectorBytes);
      if (i < 0) i += jump;
      const auto copy = [&](bool aligned) {
#pragma unroll 1
        for (; i + kVectorBytes <= extent.length; i += jump) {
          *reinterpret_cast<uint4*>(to + i) =
              std::bit_cast<uint4>(ReadVector<Element>(shared, at + i, aligned));
        }
      };
      if ((at + i) % unsigned{kVectorBytes} == 0) {
        copy(true);
      } else {
        copy(false);
      }
      const int head = min(-Misalignment(to, kVectorBytes) & (kVectorBytes - 1), extent.length);
      const int middle = (extent.length - head) & -kVectorBytes;
      constexpr unsigned kPerVector = kVectorBytes / sizeof(Element);
#pragma unroll 1
      for (i = mine / kPerVector; i < extent.length - middle; i += jump / kPerVector) {
        const int edge = i < head ? i : i + middle;
        *reinterpret_cast<Element*>(to + edge) = *reinterpret_cast<const Element*>(
            reinterpret_cast<const std::byte*>(shared) + at + edge);
      }
    });
  }

 private:
  __device__ __forceinline__ static void CopyVector(std::byte* to, const std::byte* from) {
#if __CUDA_ARCH__ < 800
    // There are no asynchronous copies, but a batch of these loads is in flight together.
    *reinterpret_cast<uint4*>(to) = __ldg(reinterpret_cast<const uint4*>(from));
#else
    __pipeline_memcpy_async(to, from, kVectorBytes);
#endif
  }

  // Calls `visit(byte of shared memory, address, mine, jump)` for each piece that this thread helps
  // with. Its vectors of that start at byte `mine`, and lie `jump` apart.
  template <typename Visitor>
  __device__ __forceinline__ void ForEachPiece(const Extent& extent, const Visitor& visit) const {
    const unsigned group = threadIdx.x >> log_copiers_;
    const int mine = (threadIdx.x - (group << log_copiers_)) * kVectorBytes;
    const unsigned inner = group & (inner_groups_ - 1);
#pragma unroll 1
    for (unsigned outer = group >> log_inner_groups_; outer < extent.counts[1];
         outer += kBlockThreads >> log_copiers_ >> log_inner_groups_) {
      int at = extent.origin + inner * levels_[0].pitch + outer * levels_[1].pitch;
      std::byte* address = extent.corner + inner * levels_[0].stride + outer * levels_[1].stride;
      __builtin_assume(__isGlobal(address));
#pragma unroll 1
      for (int left = extent.counts[0] - inner; left > 0;
           left -= inner_groups_, at += jump_.pitch, address += jump_.stride) {
        visit(at, address, mine, kVectorBytes << log_copiers_);
      }
    }
  }

  // What each position of a dim after its first adds to an Extent.
  struct Weights {
    int length;
    int counts[2];
    int first;
    int64_t corner;
  };
  struct Level {
    int pitch = 0;
    int64_t stride = 0;
  };

  int element_bytes_;
  int start_;
  int alignment_;
  int log_copiers_;
  // Groups of copiers that share the first level, and from one of a group's pieces to its next.
  int inner_groups_ = 1;
  int log_inner_groups_;
  Level jump_;
  Level levels_[2];
  Weights weights_[kBoxRank];
};

// What `make()` returns, in shared memory. One thread calls it, as finding a tile takes about as
// many instructions as a thread's share of the work on it.
template <typename Make>
__device__ __forceinline__ const auto& OnceForBlock(const Make& make) {
  __shared__ decltype(make()) value;
  if (threadIdx.x == 0) value = make();
  __syncthreads();
  return value;
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_STAGING_CUH_
