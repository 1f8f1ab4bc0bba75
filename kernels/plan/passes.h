// The planner's strategies. Each lays out a first pass, or declines a layout that doesn't suit it.

#ifndef TENSORREDUCE_KERNELS_PLAN_PASSES_H_
#define TENSORREDUCE_KERNELS_PLAN_PASSES_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "kernels/plan/plan.h"
#include "kernels/plan/scan_plan.h"

namespace tensorreduce {

struct Problem {
  static Problem For(const ReducerSpec& spec, const Layout& layout, const Machine& machine);

  Layout layout;
  int element_bytes;
  int partial_bytes;
  int result_bytes;
  const Machine& machine;

  int64_t outputs() const { return SizeOf(layout.kept); }
  int64_t count() const { return SizeOf(layout.reduced); }
  // Its partials are slow to start and to combine.
  bool heavy() const { return partial_bytes > 8; }
};

std::optional<Pass> PlanTurnedTiles(const Problem& problem);
std::optional<Pass> PlanTiles(const Problem& problem);
std::optional<Pass> PlanCutTiles(const Problem& problem);
std::optional<Pass> PlanRows(const Problem& problem);
std::optional<Pass> PlanColumns(const Problem& problem);
Pass PlanStrided(const Problem& problem, bool may_split);
Pass PlanCpu(const Problem& problem, bool of_partials);
void PlanGpuScan(const Problem& problem, ScanPlan& plan);

// A CPU task whose elements are transposed. `transposed` says that the output's order is another.
CpuShape TurnedShape(const Layout& layout, int element_bytes, bool transposed);

// Adds a recount to a plan that may need one.
void PlanRecount(const Problem& problem, Plan& plan);

// A first pass before it is split.
struct Unsplit {
  int64_t blocks;
  // What one block reads.
  int64_t bytes;
  // Threads that share an output.
  int64_t threads;
  // Blocks that a multiprocessor runs at once.
  int64_t resident;
  // See Tuning.
  int64_t wave_cost;
};

// Into how many parts to cut each block's work.
int64_t WantedSplits(const Problem& problem, const Unsplit& pass);
// About `wanted` parts: by segments first, then by cutting runs at multiples of `granule`.
Split MakeSplit(int64_t wanted, int64_t segments, int64_t run, int64_t granule);

// The size of nearly equal parts of at most `most`: a multiple of `granule`, if there is room.
int64_t EvenCut(int64_t size, int64_t most, int64_t granule);

// The first kept dim lies inside the run.
inline bool Nested(const Layout& layout) {
  const int64_t stride = layout.kept[0].stride;
  return stride != 0 &&
         (stride < std::abs(layout.reduced[0].stride) || layout.reduced[0].stride == 0);
}
// The dim with the least step, of those that have one.
inline int FirstInOutput(const Dims& dims) {
  const auto step = [](const Dim& d) { return static_cast<uint64_t>(std::abs(d.step)) - 1; };
  return static_cast<int>(std::ranges::min_element(dims, {}, step) - dims.begin());
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_PASSES_H_
