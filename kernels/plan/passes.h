// The planner's strategies. Each lays out a first pass, or declines a layout that doesn't suit it.

#ifndef TENSORREDUCE_KERNELS_PLAN_PASSES_H_
#define TENSORREDUCE_KERNELS_PLAN_PASSES_H_

#include <bit>
#include <cstdint>
#include <optional>

#include "kernels/plan/plan.h"

namespace tensorreduce {

struct Problem {
  Layout layout;
  int element_bytes;
  int partial_bytes;
  const Machine& machine;

  int64_t outputs() const { return SizeOf(layout.kept); }
  int64_t count() const { return SizeOf(layout.reduced); }
};

std::optional<Pass> PlanTiles(const Problem& problem);
std::optional<Pass> PlanRows(const Problem& problem);
std::optional<Pass> PlanColumns(const Problem& problem);
Pass PlanStrided(const Problem& problem, bool may_split);
Pass PlanCpu(const Problem& problem, bool may_split);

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

// Powers of two near x, and at least 1.
inline int64_t PowerBelow(int64_t x) {
  return x < 1 ? 1 : std::bit_floor(static_cast<uint64_t>(x));
}
inline int64_t PowerAbove(int64_t x) { return x < 1 ? 1 : std::bit_ceil(static_cast<uint64_t>(x)); }

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_PASSES_H_
