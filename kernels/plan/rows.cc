#include <algorithm>

#include "kernels/plan/passes.h"

namespace tensorreduce {

std::optional<Pass> PlanRows(const Problem& problem) {
  const Dim& row = problem.layout.reduced[0];
  const int64_t vectors = row.size / (kVectorBytes / problem.element_bytes);
  if (row.stride != 1 || vectors < kRowLoads) return std::nullopt;
  const int64_t segments = SizeOf(problem.layout.reduced, 1);
  const int64_t all_vectors = vectors * segments;

  const Tuning& tuning = problem.machine.tuning;
  // Large partials are slow to combine, so they get fewer threads and fewer waves.
  int64_t threads =
      PowerBelow(all_vectors / (problem.partial_bytes < 16 ? tuning.row_vectors_per_thread
                                                           : tuning.heavy_row_vectors_per_thread));
  // Fewer lanes would leave lines, or sectors, half read by each load.
  threads = std::max<int64_t>(threads, vectors >= tuning.min_row_vectors_for_lines ? 8 : 4);
  const int64_t to_fill = int64_t{problem.machine.multiprocessors} * 1024 / problem.outputs();
  threads = std::max(threads, PowerBelow(std::min(to_fill, all_vectors)));
  threads = std::min<int64_t>(threads, kBlockThreads);

  // Move threads from the row to other segments while too many of their loads would be idle.
  int64_t lanes = threads;
  while (lanes > 4 && 2 * threads / lanes <= segments &&
         vectors * 8 < RoundUp(vectors, lanes * kRowLoads) * 7) {
    lanes /= 2;
  }
  const int64_t segment_lanes = threads / lanes;

  const int64_t outputs_per_block = std::min(kBlockThreads / threads, problem.outputs());
  const int64_t wanted =
      WantedSplits(problem, {.blocks = CeilDiv(problem.outputs(), outputs_per_block),
                             .bytes = outputs_per_block * problem.count() * problem.element_bytes,
                             .threads = threads,
                             .resident = RowBlocks(problem.partial_bytes),
                             .wave_cost = problem.partial_bytes > 16 ? tuning.heavy_row_wave_cost
                                                                     : tuning.row_wave_cost});
  return Pass{Family::kRows, problem.layout,
              RowsShape{static_cast<int>(lanes), static_cast<int>(segment_lanes)},
              MakeSplit(wanted, CeilDiv(segments, segment_lanes), vectors, lanes * kRowLoads)};
}

}  // namespace tensorreduce
