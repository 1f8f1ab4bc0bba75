// What the planner knows of a backend.

#ifndef TENSORREDUCE_KERNELS_PLAN_MACHINE_H_
#define TENSORREDUCE_KERNELS_PLAN_MACHINE_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/plan/tuning.h"

namespace tensorreduce {

// The planner places aligned vectors by a view's offset, so a buffer on a GPU starts at a multiple
// of this. The buffer's bytes before the view need not exist.
inline constexpr int kBufferAlignment = 64;

// Powers of two near x, and at least 1.
inline int64_t PowerBelow(int64_t x) {
  return x < 1 ? 1 : std::bit_floor(static_cast<uint64_t>(x));
}
inline int64_t PowerAbove(int64_t x) { return x < 1 ? 1 : std::bit_ceil(static_cast<uint64_t>(x)); }

struct Machine {
  // 0 for the CPU.
  int multiprocessors = 0;
  // What each of them has. The defaults are an H100's.
  int shared_bytes = 228 << 10;
  int threads = 2048;
  Tuning tuning;

  bool is_gpu() const { return multiprocessors > 0; }
  // The size of tile that lets a multiprocessor run all the blocks that their registers allow. A
  // tenth more is left for padding, and the driver and the kernel itself take a little of each
  // block.
  int64_t tile_bytes() const {
    const int blocks = std::min(kTileBlocks, threads / kBlockThreads);
    return std::min<int64_t>(tuning.tile_bytes, (shared_bytes / blocks - 1280) * 10 / 11);
  }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_MACHINE_H_
