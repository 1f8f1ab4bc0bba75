// A thread of the columns kernel loads only aligned vectors. Where rows start off alignment, it is
// given rows that all start equally far off, and a strip gets one more lane to cover its end.
#include <algorithm>
#include <numeric>

#include "kernels/plan/passes.h"

namespace tensorreduce {
namespace {

bool AllAligned(const Dims& dims, int64_t vector) {
  return std::all_of(dims.begin() + 1, dims.end(),
                     [&](const Dim& dim) { return dim.stride % vector == 0; });
}

// Narrow rows with little or nothing between them, read as wide rows that fill a block.
std::optional<ColumnsShape> Folded(const Problem& problem, const Dim& columns, const Dim& rows,
                                   int64_t vector, int spare) {
  // The gaps are read too.
  const int64_t gap_bytes = (rows.stride - columns.size) * problem.element_bytes;
  if (gap_bytes < 0 || gap_bytes > problem.machine.tuning.max_folded_gap_bytes ||
      rows.stride > 64 * vector)
    return std::nullopt;
  const int64_t least = vector / std::gcd(vector, rows.stride);
  const int64_t fold = (kBlockThreads - spare) * vector / rows.stride / least * least;
  const int64_t lanes = fold * rows.stride / vector;
  if (lanes < kBlockThreads * 3 / 4) return std::nullopt;
  return ColumnsShape{static_cast<int>(lanes + spare), 1, static_cast<int>(fold),
                      static_cast<int>(rows.stride)};
}

// The arrangement that keeps the most threads busy.
ColumnsShape Strips(const Dim& columns, const Dim& rows, int64_t vector, int spare,
                    const Tuning& tuning) {
  const int64_t phases = vector / std::gcd(vector, rows.stride);
  const int64_t vectors = CeilDiv(columns.size, vector);
  const int64_t most_rows = std::max(phases, rows.size / tuning.min_column_rows_per_thread);
  ColumnsShape best{};
  double best_score = 0;
  for (int64_t row_lanes = phases; row_lanes <= most_rows; row_lanes += phases) {
    const int64_t lanes = kBlockThreads / row_lanes - spare;
    if (lanes < std::min<int64_t>(vectors, 15)) break;
    const int64_t preferred = std::min(kBlockThreads / tuning.column_lanes, PowerBelow(most_rows));
    const double score = static_cast<double>(row_lanes) /
                         static_cast<double>(CeilDiv(vectors, lanes)) *
                         (row_lanes == preferred ? 1.15 : 1);
    if (score > best_score) {
      best_score = score;
      best = {static_cast<int>(lanes + spare), static_cast<int>(row_lanes), 1,
              static_cast<int>(lanes * vector)};
    }
  }
  return best;
}

}  // namespace

std::optional<Pass> PlanColumns(const Problem& problem) {
  const Tuning& tuning = problem.machine.tuning;
  Layout layout = problem.layout;
  const Dim columns = layout.kept[0];
  if (columns.stride != 1) return std::nullopt;
  // Any reduced dim can be the run. One that continues the columns keeps reads contiguous.
  if (layout.reduced[0].stride != columns.size ||
      layout.reduced[0].size * columns.size * problem.element_bytes < tuning.min_folded_run_bytes) {
    std::iter_swap(layout.reduced.begin(),
                   std::ranges::max_element(layout.reduced, {}, &Dim::size));
  }
  const Dim rows = layout.reduced[0];
  const int64_t vector = ColumnsPerThread(problem.element_bytes, problem.partial_bytes);
  const bool segments_aligned = AllAligned(layout.reduced, vector);
  if (rows.size < 8 || (!segments_aligned && layout.reduced.size() > 2)) return std::nullopt;

  const bool starts_aligned =
      segments_aligned && layout.offset % vector == 0 && AllAligned(layout.kept, vector);

  const ColumnsShape shape =
      Folded(problem, columns, rows, vector, starts_aligned ? 0 : 1)
          .value_or(Strips(columns, rows, vector,
                           starts_aligned && rows.stride % vector == 0 ? 0 : 1, tuning));

  const int64_t segments = SizeOf(layout.reduced, 1);
  const int64_t blocks = CeilDiv(columns.size, shape.width) * SizeOf(layout.kept, 1);
  const int64_t bytes =
      std::min<int64_t>(shape.width, columns.size) * problem.count() * problem.element_bytes;
  // A block never spans the outer kept dims, so small slabs would leave most threads idle.
  if (layout.kept.size() > 1 && bytes < tuning.min_column_block_bytes) return std::nullopt;
  const int64_t wanted = WantedSplits(
      problem,
      {.blocks = blocks,
       .bytes = bytes,
       .threads = std::min(int64_t{shape.row_lanes} * shape.fold, rows.size),
       .resident = ColumnBlocks(problem.element_bytes, problem.partial_bytes),
       .wave_cost = problem.heavy() ? tuning.heavy_column_wave_cost : tuning.column_wave_cost});
  Split split = MakeSplit(wanted, segments, CeilDiv(rows.size, shape.fold), shape.row_lanes * 8);
  // A block's segments must all start equally far off alignment.
  if (!segments_aligned) split.segments = std::min(segments, RoundUp(split.segments, vector));
  return Pass{Family::kColumns, layout, shape, split};
}

}  // namespace tensorreduce
