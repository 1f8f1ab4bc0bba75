// How a reduction will run: a plain value, made without touching the data or the device.
//
// The families of kernels:
//   rows     The innermost dim is reduced. Threads read along it in 16-byte vectors.
//   columns  The innermost dim is kept. A thread reads a vector across outputs, down the rows.
//            Narrow dense rows are folded into wide ones.
//   tiles    Reductions too short for either. A tile of them is read as one stream into shared
//            memory and regrouped there.
//   strided  Any layout, an element at a time. It also runs second passes.
//
// The CPU has the same families and passes. Its tiles are transposed in the cache, and its strided
// layouts run the scalar loop.
//
// When outputs are few, the first pass is split and writes partials, and a second merges them.
// A last pass recounts any sums that those left in doubt.

#ifndef TENSORREDUCE_KERNELS_PLAN_PLAN_H_
#define TENSORREDUCE_KERNELS_PLAN_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "kernels/ops/reducer.h"
#include "kernels/plan/layout.h"
#include "kernels/plan/machine.h"
#include "kernels/plan/staging.h"

namespace tensorreduce {

enum class Family : uint8_t { kRows, kColumns, kTiles, kStrided };

// What a plan writes for each output, in row-major order. kJoined leaves that to a Joining.
enum class Sink : uint8_t { kResults, kPartials, kJoined };

// A pass walks reduced[0] in runs; each position in the other reduced dims is a segment.
struct Split {
  // The run is cut into pieces of `run_length`, in the family's own unit.
  int64_t runs = 1;
  int64_t run_length = 0;
  // Segments are shared out among this many groups.
  int64_t segments = 1;

  int64_t count() const { return runs * segments; }
};

// lanes * segment_lanes threads share an output; both are powers of two. The unit is a vector.
struct RowsShape {
  int lanes;
  int segment_lanes;
};

// A block is `lanes` threads across a strip of `width` outputs by `row_lanes` down it. The unit is
// a wide row: `fold` rows end to end, `width` then being their stride.
struct ColumnsShape {
  int lanes;
  int row_lanes;
  int fold;
  int width;
};

// A tile is a box of the two reduced dims and the first two kept ones. The unit is a position of
// the run.
struct TilesShape {
  enum Axis : uint8_t { kRun, kSegments, kInner, kSlabs };

  Staging staging;
  // Their product shares an output. Both are powers of two.
  int run_lanes = 1;
  int segment_lanes = 1;
  // Neighbouring threads take neighbouring slabs, as those are closer in the output.
  bool slabs_first = false;
  // The run is a few elements, which one thread reads one by one.
  bool tiny = false;
};

// `lanes` threads share an output. The unit is an element, and all reduced dims form one run.
struct StridedShape {
  int lanes;
  // Neighbouring threads take neighbouring outputs, not neighbouring elements of one.
  bool across_outputs;
};

// A task takes `outputs` positions of kept[along], by `groups` of kept[beside] if that is not -1.
// The unit is an element.
struct CpuShape {
  int along = 0;
  int64_t outputs = 1;
  int beside = -1;
  int64_t groups = 1;
};

struct Pass {
  Family family;
  Layout layout;
  std::variant<RowsShape, ColumnsShape, TilesShape, StridedShape, CpuShape> shape;
  // Split s writes its partials s * SizeOf(layout.kept) further on.
  Split split;
};

// See ops/recount.h.
struct Recounting {
  // Its kept dims are in the order of the output.
  Layout layout;
  // The input is so small that one launch recounts every output, and no other runs.
  bool alone = false;
  // On a GPU: the blocks launched, and the most that share an output.
  int blocks = 0;
  int64_t max_parts = 1;
  // Offsets in scratch memory. A counter for each block that shares, and then the list of doubts.
  int64_t counters_at = 0;
  int64_t doubts_at = 0;
  int64_t max_doubts = 0;
  // kRecountPartWords for each block that shares.
  int64_t parts_at = 0;
};

struct OperandPlan;

struct Plan {
  ReducerSpec spec;
  Sink sink;

  // The input of `first` is partials, not elements.
  bool of_partials = false;
  // If set, `first` reads these in place of the input, which is left for the recount.
  const std::byte* given_partials = nullptr;
  Pass first;
  // Reads the partials of `first` from scratch memory.
  std::optional<Pass> merge;
  // The passes leave their partials at this offset in scratch memory, for a last one to join.
  std::optional<int64_t> join_from;
  // Absent if no output can be in doubt.
  std::optional<Recounting> recount;
  int64_t scratch_bytes = 0;
  // If set, it stands in for all but the first two fields and the last.
  std::shared_ptr<const OperandPlan> operands;

  int launches() const {
    return recount && recount->alone
               ? 1
               : 1 + (merge ? 1 : 0) + (join_from ? 1 : 0) + (recount ? 1 : 0);
  }
};

// The same arguments give the same plan, and so the same bits.
Plan PlanReduction(const ReducerSpec& spec, const Layout& layout, Sink sink,
                   const Machine& machine);

// Combines partials that earlier plans wrote for the same op. The output may lie over the first
// partial of each.
Plan PlanMerge(const ReducerSpec& spec, const Layout& layout, Sink sink, const Machine& machine);

// As PlanReduction, where a pass has already left the row-major `partials` in the backend's memory.
Plan PlanFromPartials(const ReducerSpec& spec, const Layout& layout, Sink sink,
                      const Machine& machine, const std::byte* partials);

// "rows keep [8:4096] reduce [4096:1] lanes 256x1 split 4"
std::string ToString(const Plan& plan);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_PLAN_H_
