#include <algorithm>
#include <cstdlib>

#include "kernels/plan/passes.h"

namespace tensorreduce {
namespace {

// The lanes of the widest vector.
constexpr int64_t kLanes = 16;

// The dim that a turned tile's lanes should run along: the first from `first` on that has many
// positions, or else the longest.
int LongDim(const Dims& kept, int first) {
  const auto begin = kept.begin() + first;
  const auto many = std::find_if(begin, kept.end(), [](const Dim& d) { return d.size >= 256; });
  const auto longest = std::ranges::max_element(begin, kept.end(), {}, &Dim::size);
  return static_cast<int>((many != kept.end() ? many : longest) - kept.begin());
}

}  // namespace

CpuShape TurnedShape(const Layout& layout, int element_bytes, bool transposed) {
  const Dims& kept = layout.kept;
  const Dim& run = layout.reduced[0];
  const int first_out = FirstInOutput(kept);
  CpuShape shape;
  if (transposed && kept[first_out].size >= kLanes) {
    shape.along = first_out;
  } else if (kept.size() > 1 && (kept[0].size < kLanes || (Nested(layout) && !transposed))) {
    shape.along = LongDim(kept, 1);
  }
  shape.beside = shape.along != 0 ? 0 : transposed && first_out != 0 ? first_out : -1;
  if (shape.beside >= 0) shape.groups = EvenCut(kept[shape.beside].size, 64, 1);
  // Whole runs if they fit, and otherwise a few lines of each.
  const int64_t rows = std::min<int64_t>(run.size, 1024 / element_bytes);
  const int64_t fit = kCpuTurnedBytes / (shape.groups * rows * element_bytes);
  // Lanes that outlast a band must stay in the cache beside it.
  const int64_t most = (layout.reduced.size() > 1 ? 512 : kCpuTaskOutputs) / shape.groups;
  const int64_t least = transposed ? 2 * kLanes : kLanes;
  shape.outputs = EvenCut(kept[shape.along].size, std::max(std::min(fit, most), least), kLanes);
  return shape;
}

Pass PlanCpu(const Problem& problem, bool of_partials) {
  const Tuning& tuning = problem.machine.tuning;
  Layout layout = problem.layout;
  const Dim kept = layout.kept[0];
  const int64_t count = problem.count();
  const int64_t bytes = problem.element_bytes;

  // A very short run would cost a call for every few elements.
  if (layout.reduced[0].size * std::min<int64_t>(problem.outputs(), 64) < kLanes) {
    std::iter_swap(layout.reduced.begin(),
                   std::ranges::max_element(layout.reduced, {}, &Dim::size));
  }
  const Dim run = layout.reduced[0];
  const bool nested = Nested(layout);
  const bool long_slab = run.size * (nested ? kept.size : 1) * bytes >= kCpuRowBytes;
  const bool transposed = FirstInOutput(layout.kept) != 0 && count * bytes < kCpuRowBytes;
  const bool few = problem.outputs() < kLanes;

  Family family = Family::kTiles;
  if (of_partials) {
    family = Family::kStrided;
  } else if (run.stride == 1 && (long_slab || (few && run.size >= kLanes))) {
    family = Family::kRows;
  } else if (nested && kept.stride == 1 && !transposed &&
             (layout.kept.size() == 1 ||
              (kept.size >= 4 * kLanes ? long_slab : run.size >= tuning.cpu_narrow_rows))) {
    family = Family::kColumns;
  } else if (few) {
    family = Family::kStrided;
  }

  CpuShape shape;
  if (family == Family::kTiles) {
    shape = TurnedShape(layout, problem.element_bytes, transposed);
  } else {
    // Outputs that share cache lines go to one task.
    shape.outputs = EvenCut(
        kept.size,
        nested ? kCpuTaskOutputs : std::clamp<int64_t>(tuning.cpu_task_elements / count, 1, 1024),
        64);
  }

  Split split{.run_length = run.size};
  if (!of_partials) {
    const int64_t each = shape.outputs * shape.groups;
    const int64_t for_speed = std::min({tuning.cpu_tasks / CeilDiv(problem.outputs(), each),
                                        count / 256, each * count / tuning.cpu_task_elements});
    const int64_t segments = SizeOf(layout.reduced, 1);
    // Kernels rely on a run being no longer than a chain, so that bound is exact.
    split.run_length = std::min(run.size, kMaxChain);
    split.segments =
        std::min(segments, std::max(for_speed, CeilDiv(segments, kMaxChain / split.run_length)));
    const int64_t runs = std::max<int64_t>(for_speed / split.segments, 1);
    split.run_length = std::min(split.run_length, RoundUp(CeilDiv(run.size, runs), 256));
    split.runs = CeilDiv(run.size, split.run_length);
  }
  return {family, layout, shape, split};
}

}  // namespace tensorreduce
