#include <algorithm>

#include "kernels/plan/passes.h"

namespace tensorreduce {

Pass PlanStrided(const Problem& problem, bool may_split) {
  const Dim& kept = problem.layout.kept[0];
  const Dim& reduced = problem.layout.reduced[0];
  const int64_t outputs = problem.outputs();
  const int64_t count = problem.count();
  const bool across_outputs =
      kept.stride != 0 && (kept.stride < reduced.stride || reduced.stride == 0);

  int64_t lanes = PowerBelow(count / kStridedLoads);
  if (across_outputs) {
    lanes = std::min(lanes, kBlockThreads / std::min<int64_t>(PowerAbove(kept.size), kWarpThreads));
  }
  if (!may_split) {
    const int64_t to_fill = int64_t{problem.machine.multiprocessors} * 1024 / outputs;
    lanes = std::max(lanes, PowerBelow(std::min(to_fill, count / 2)));
  }
  lanes = std::min<int64_t>(lanes, kBlockThreads);

  const int64_t outputs_per_block = std::min(kBlockThreads / lanes, outputs);
  const Unsplit unsplit{.blocks = CeilDiv(outputs, outputs_per_block),
                        .bytes = outputs_per_block * count * problem.element_bytes,
                        .threads = lanes,
                        .resident = RowBlocks(problem.partial_bytes),
                        .wave_cost = problem.machine.tuning.row_wave_cost};
  const int64_t wanted = may_split ? WantedSplits(problem, unsplit) : 1;
  return {Family::kStrided, problem.layout, StridedShape{static_cast<int>(lanes), across_outputs},
          MakeSplit(wanted, 1, count, lanes * kStridedLoads)};
}

}  // namespace tensorreduce
