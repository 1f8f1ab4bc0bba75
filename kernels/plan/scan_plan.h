// How a scan will run.
//
// On a GPU each block scans a tile: a box of rows, which are positions of the scanned dim, by two
// kept dims. Tiles that cut the same sequences form a line, and learn their prefixes in the same
// pass: from the tile before, if there are lines enough to hide that wait, or else by looking back
// through a tree of fixed shape.
//
// On the CPU a long sequence is cut into chunks, whose totals are found first.

#ifndef TENSORREDUCE_KERNELS_PLAN_SCAN_PLAN_H_
#define TENSORREDUCE_KERNELS_PLAN_SCAN_PLAN_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "kernels/ops/reducer.h"
#include "kernels/plan/layout.h"
#include "kernels/plan/machine.h"
#include "kernels/plan/plan.h"
#include "kernels/plan/staging.h"

namespace tensorreduce {

struct ScanPlan {
  ReducerSpec spec;
  bool exclusive = false;
  // See NormalizeScan. On a GPU, the kept dims start with the columns and the slabs.
  Layout layout;

  struct Gpu {
    enum Axis : uint8_t { kRows, kColumns, kSlabs };

    // In a tile.
    int sequences() const { return load.axes[kColumns].size * load.axes[kSlabs].size; }
    int64_t TilesAlong(Axis axis) const { return CeilDiv(dims[axis].size, load.axes[axis].size); }
    // In a line.
    int64_t tiles() const { return TilesAlong(kRows); }
    int64_t lines() const { return TilesAlong(kColumns) * TilesAlong(kSlabs) * outer; }
    int64_t shared_bytes() const { return load.bytes + store.bytes; }

    std::array<Dim, 3> dims;
    // The positions of the other kept dims.
    int64_t outer = 1;
    // The tile's elements, and then its results. If those take no bytes, they replace the elements.
    Staging load;
    Staging store;
    // Threads that share a sequence of the tile, and the rows of each.
    int parts = 1;
    int part_rows = 0;
    // Neighbouring threads take neighbouring parts, not neighbouring sequences.
    bool parts_first = false;
    // Children of a node in the look-back tree. 1 for a chain, and 0 if a line is one tile.
    int radix = 0;
  } gpu;

  struct Cpu {
    CpuShape shape;
    // Tiles are transposed in the cache, on either side where their sequences aren't contiguous.
    bool turned = false;
    int64_t chunk_length = 0;
  } cpu;

  int64_t scratch_bytes = 0;

  int launches() const { return 1; }
};

// Links the pieces of a scan that is cut along its dim. Each is an array of partials, one for each
// sequence, or null; they must not overlap. The piece has no dims before the scanned one.
struct ScanCarry {
  // What came before the piece.
  const std::byte* in = nullptr;
  // Receives the same for the next piece.
  std::byte* out = nullptr;
  // Any scan may have this. It is cleared, and then set if an integer result doesn't fit.
  uint32_t* overflowed = nullptr;
};

ScanPlan PlanScan(const ReducerSpec& spec, const Layout& layout, bool exclusive,
                  const Machine& machine);

std::string ToString(const ScanPlan& plan);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_SCAN_PLAN_H_
