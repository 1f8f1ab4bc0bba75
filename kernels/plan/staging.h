// How a box of a tensor lies in a block's shared memory. It is copied in pieces, each of which is
// one stretch of global memory, gaps and all.

#ifndef TENSORREDUCE_KERNELS_PLAN_STAGING_H_
#define TENSORREDUCE_KERNELS_PLAN_STAGING_H_

#include <array>
#include <cstdint>
#include <optional>

#include "kernels/plan/layout.h"
#include "kernels/plan/tuning.h"

namespace tensorreduce {

inline constexpr int kBoxRank = 4;
using Box = std::array<Dim, kBoxRank>;

struct Staging {
  struct Axis {
    int size = 1;
    // In elements: of shared memory, and of global. They have the same sign.
    int pitch = 0;
    int64_t stride = 0;
    // 0 within a piece. The axes that count pieces have 1 and, outside that, 2.
    int level = 0;
  };

  std::array<Axis, kBoxRank> axes;
  // Elements from the first of a piece to its last.
  int64_t piece = 1;
  int64_t pieces = 1;
  int64_t bytes = 0;
  // Each piece of an input is as far from a multiple of this many bytes as in global memory.
  int alignment = kVectorBytes;
  // Threads that copy one piece, a power of two.
  int copiers = kBlockThreads;
};

// The dims' numbers, from the least magnitude of stride to the greatest.
std::array<int, kBoxRank> ByStride(const Box& box);

// For copying in by aligned vectors. Bit d of `apart` says that dim d counts pieces, as at most two
// may. Short pieces get `least_alignment`.
std::optional<Staging> StageInput(const Box& box, unsigned apart, int element_bytes,
                                  int least_alignment = kSectorBytes);
// For copying out. With `over`, the results replace the elements of that box.
std::optional<Staging> StageOutput(const Box& box, unsigned apart, int element_bytes,
                                   const Staging* over = nullptr);

// The cycles that shared memory takes to serve a warp whose threads are at these bytes.
int Wavefronts(const std::array<int64_t, kWarpThreads>& bytes, int access_bytes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_STAGING_H_
