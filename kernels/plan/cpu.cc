#include <algorithm>

#include "kernels/plan/passes.h"

namespace tensorreduce {

Pass PlanCpu(const Problem& problem, bool may_split) {
  const Tuning& tuning = problem.machine.tuning;
  Layout layout = problem.layout;
  const Dim kept = layout.kept[0];
  const int64_t count = problem.count();

  // A very short run would cost a call for every few elements.
  if (layout.reduced[0].size * std::min<int64_t>(kept.size, 64) < tuning.cpu_min_vector_row) {
    std::iter_swap(layout.reduced.begin(),
                   std::ranges::max_element(layout.reduced, {}, &Dim::size));
  }
  const Dim run = layout.reduced[0];
  Family family = Family::kStrided;
  if (run.stride == 1) {
    family = run.size >= tuning.cpu_min_vector_row ? Family::kRows : Family::kTiles;
  } else if (kept.stride == 1) {
    family = Family::kColumns;
  }

  // Outputs that share cache lines go to one task.
  const bool interleaved = kept.stride != 0 && kept.stride < run.stride;
  const int64_t most = interleaved ? kCpuTaskOutputs
                                   : std::clamp<int64_t>(tuning.cpu_task_elements / count, 1, 1024);
  const int64_t outputs = std::min(
      kept.size, RoundUp(CeilDiv(kept.size, CeilDiv(kept.size, most)), most >= 64 ? 64 : 1));

  Split split{.run_length = run.size};
  if (may_split) {
    const int64_t tasks = CeilDiv(kept.size, outputs) * SizeOf(layout.kept, 1);
    const int64_t for_speed = std::min(
        {tuning.cpu_tasks / tasks, count / 256, outputs * count / tuning.cpu_task_elements});
    const int64_t segments = SizeOf(layout.reduced, 1);
    // Kernels rely on a run being no longer than a chain, so that bound is exact.
    split.run_length = std::min(run.size, kMaxChain);
    split.segments =
        std::min(segments, std::max(for_speed, CeilDiv(segments, kMaxChain / split.run_length)));
    const int64_t runs = std::max<int64_t>(for_speed / split.segments, 1);
    split.run_length = std::min(split.run_length, RoundUp(CeilDiv(run.size, runs), 256));
    split.runs = CeilDiv(run.size, split.run_length);
  }
  return {family, layout, CpuShape{outputs}, split};
}

}  // namespace tensorreduce
