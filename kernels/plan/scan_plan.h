// How a scan will run.
//
// On a GPU the tensor is a matrix. Its rows are the scanned dim and the dims outside it, so that
// sequences lie end to end down each column, and one segmented scan serves every length. Tiles
// find their prefix by looking back through a tree of fixed shape.
//
// On the CPU a long sequence is cut into chunks, whose totals are found first.

#ifndef TENSORREDUCE_KERNELS_PLAN_SCAN_PLAN_H_
#define TENSORREDUCE_KERNELS_PLAN_SCAN_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "kernels/ops/reducer.h"
#include "kernels/plan/layout.h"
#include "kernels/plan/machine.h"

namespace tensorreduce {

struct ScanPlan {
  ReducerSpec spec;
  bool exclusive = false;
  // See NormalizeScan.
  Layout layout;

  struct Gpu {
    Dims rows;
    Dims columns;
    // Where the matrix starts in the input and the output.
    int64_t offset = 0;
    int64_t output_offset = 0;
    int result_bytes = 0;
    // A power of two.
    int tile_columns = 0;
    int tile_rows = 0;
    // Neighbouring threads take neighbouring rows, not columns.
    bool load_down = false;
    bool store_down = false;
    // Children of a node in the look-back tree; 0 if no sequence crosses a tile's edge.
    int radix = 0;
  } gpu;

  struct Cpu {
    // Positions of kept[0] in a task.
    int64_t sequences = 0;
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
