#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "kernels/plan/passes.h"

namespace tensorreduce {
namespace {

using enum TilesShape::Axis;

constexpr unsigned Bit(int axis) { return 1U << axis; }

// The threads to a run that cost the fewest instruction slots, by a rough model: more of them
// spread bank conflicts and fill the block, but add shuffles.
int CheapestLanes(const Problem& problem, const TilesShape& shape) {
  const int bytes = problem.element_bytes;
  const Staging::Axis& run = shape.staging.axes[kRun];
  const Staging::Axis& near = shape.staging.axes[shape.slabs_first ? kSlabs : kInner];
  const Staging::Axis& far = shape.staging.axes[shape.slabs_first ? kInner : kSlabs];
  const auto wavefronts = [&](int lanes, int64_t lane_bytes, int access_bytes) {
    std::array<int64_t, kWarpThreads> at;
    for (int thread = 0; thread < kWarpThreads; ++thread) {
      const int output = thread / lanes;
      at[thread] = (output / near.size * far.pitch + output % near.size * near.pitch) * bytes +
                   thread % lanes * lane_bytes;
    }
    return Wavefronts(at, access_bytes);
  };
  const int64_t vector = kVectorBytes / bytes;
  const bool aligned = near.pitch % vector == 0 && far.pitch % vector == 0;
  const int64_t segments = shape.staging.axes[kSegments].size;
  const int64_t per_byte = problem.machine.tuning.tile_partial_cost;
  int best = 1;
  int64_t best_cost = std::numeric_limits<int64_t>::max();
  for (int lanes = 1; lanes <= kWarpThreads && lanes <= run.size; lanes *= 2) {
    int64_t cost = 0;
    if (run.pitch == 1) {
      const int cycles =
          aligned ? wavefronts(lanes, kVectorBytes, 16) : 5 * wavefronts(lanes, kVectorBytes, 4);
      cost = CeilDiv(run.size / vector, lanes) * (10 + 3 * vector + 3 * cycles) +
             CeilDiv(run.size % vector, lanes) * 10;
    } else {
      const int64_t elements = CeilDiv(run.size, lanes);
      cost = elements * (4 + 3 * wavefronts(lanes, run.pitch * bytes, 4)) + elements % 8 * 6;
    }
    cost = cost * segments + 60 + per_byte * problem.partial_bytes +
           (8 + per_byte * problem.partial_bytes) * std::countr_zero(static_cast<unsigned>(lanes));
    const int64_t warps = CeilDiv(int64_t{near.size} * far.size * lanes, kWarpThreads);
    cost *= std::max<int64_t>(warps, kBlockThreads / kWarpThreads);
    if (cost < best_cost) {
      best_cost = cost;
      best = lanes;
    }
  }
  return best;
}

int64_t SlabExtent(const Dim& inner, const Dim& run) {
  return (run.size - 1) * run.stride + (inner.size - 1) * inner.stride + 1;
}

// A small input gets small tiles, so that it still spreads over the device.
int64_t TileBytes(const Problem& problem) {
  const int64_t share = problem.outputs() * problem.count() * problem.element_bytes /
                        (4 * problem.machine.multiprocessors);
  return std::min(std::max<int64_t>(share, 8 << 10), problem.machine.tile_bytes());
}

// As many as fit, in round numbers so that warps are full and their stores aligned.
int64_t RoundCount(int64_t fit, int64_t available) {
  const int64_t granule = std::min<int64_t>(PowerBelow(fit / 4), kBlockThreads);
  return std::clamp<int64_t>(fit / granule * granule, 1, available);
}

// `layout.kept` starts with the inner dim and that of the slabs. The box's axis `cut` shrinks until
// the tile fits.
std::optional<Pass> MakePass(const Problem& problem, const Layout& layout, Box box, unsigned apart,
                             int cut) {
  const Tuning& tuning = problem.machine.tuning;
  const int64_t bytes = problem.element_bytes;
  // With room for padding.
  const int64_t most = problem.machine.tile_bytes() * 11 / 10;
  std::optional<Staging> staging = StageInput(box, apart, problem.element_bytes);
  while (staging && staging->bytes > most && box[cut].size > 1) {
    box[cut].size = RoundCount(box[cut].size * most / staging->bytes, box[cut].size - 1);
    staging = StageInput(box, apart, problem.element_bytes);
  }
  const int64_t outputs = box[kSlabs].size * box[kInner].size;
  // Other kept dims can cut tiles too small to be worth a block.
  const bool too_small = layout.kept.size() > 2 && outputs * problem.count() * bytes < 1024;
  // The kernel places a tile's outputs with 32-bit arithmetic.
  const int64_t output_span =
      box[kSlabs].size * std::abs(box[kSlabs].step) + box[kInner].size * std::abs(box[kInner].step);
  if (!staging || staging->bytes > most || too_small ||
      output_span > std::numeric_limits<int32_t>::max()) {
    return std::nullopt;
  }

  TilesShape shape{.staging = *staging};
  shape.slabs_first =
      box[kInner].size == 1 ||
      (box[kSlabs].size > 1 && std::abs(box[kSlabs].step) < std::abs(box[kInner].step));
  const Staging::Axis& run = staging->axes[kRun];
  shape.tiny = box[kSegments].size == 1 &&
               (run.pitch == 1 ? run.size * bytes < kVectorBytes : run.size <= tuning.max_tiny_run);
  const int64_t to_fill =
      std::min<int64_t>(PowerAbove(CeilDiv(kBlockThreads, outputs)), kWarpThreads);
  if (box[kSegments].size > 1) {
    shape.segment_lanes = static_cast<int>(std::min(to_fill, PowerBelow(box[kSegments].size)));
    shape.run_lanes =
        static_cast<int>(std::min(to_fill / shape.segment_lanes, PowerBelow(run.size)));
  } else if (!shape.tiny) {
    shape.run_lanes = CheapestLanes(problem, shape);
  }
  return Pass{Family::kTiles, layout, shape, Split{.run_length = run.size}};
}

// The most pieces that a tile may take from rows that lie far apart. Smaller tiles get fewer.
int64_t MostRows(const Problem& problem) {
  const Tuning& tuning = problem.machine.tuning;
  const bool narrow = problem.element_bytes <= 2 && problem.layout.reduced.size() == 1;
  return (narrow ? tuning.max_tile_rows_of_narrow_elements : tuning.max_tile_rows) *
         problem.machine.tile_bytes() / tuning.tile_bytes;
}

// Wide rows gain nothing from staging if they are enough to pay for a thread's partials and need no
// realigning. Eight of float32 are: 95% of the roof against 92%.
bool SuitsColumns(const Problem& problem) {
  const Layout& layout = problem.layout;
  const int64_t vector = ColumnsPerThread(problem.element_bytes, problem.partial_bytes);
  const Dim rows = layout.reduced[0];
  if (layout.kept[0].stride != 1 || layout.kept[0].size < kBlockThreads * vector) return false;
  const bool light = problem.element_bytes >= 4 && layout.kept.size() == 1 &&
                     ColumnBlocks(problem.element_bytes, problem.partial_bytes) > 2;
  if (light && layout.offset % vector == 0 && rows.stride % vector == 0 && rows.size >= 8 &&
      rows.size % 4 == 0) {
    return true;
  }
  // Rows that start at different offsets within a vector go to different threads.
  const Tuning& tuning = problem.machine.tuning;
  return rows.size * std::gcd(rows.stride, vector) / vector >=
         (problem.heavy() ? tuning.min_heavy_column_rows : tuning.min_column_rows);
}

}  // namespace

std::optional<Pass> PlanTiles(const Problem& problem) {
  const Tuning& tuning = problem.machine.tuning;
  Layout layout = problem.layout;
  Dims& kept = layout.kept;
  const Dims& reduced = layout.reduced;
  if (reduced.size() > 2) return std::nullopt;
  const Dim run = reduced[0];
  const Dim segments = reduced.size() == 2 ? reduced[1] : Dim{};
  const int64_t bytes = problem.element_bytes;
  const bool nested = kept[0].stride != 0 && kept[0].stride < run.stride;
  const int64_t width = nested ? kept[0].size : 1;
  const int64_t extent = SlabExtent(nested ? kept[0] : Dim{}, run);
  const int64_t most_row_bytes =
      problem.heavy() ? tuning.max_heavy_tile_row_bytes : tuning.max_tile_row_bytes;
  // Gaps are copied with the rest, so they must be small.
  const bool slab_fits =
      extent * bytes <= (nested ? problem.machine.tile_bytes() : most_row_bytes) &&
      extent <= 4 * run.size * width && run.size * width <= 4 * extent;
  if (!slab_fits || !nested) kept.insert(kept.begin(), Dim{});
  if (kept.size() == 1) kept.emplace_back();

  const bool few_rows = reduced.back().size <= MostRows(problem);
  const bool close = kept[1].stride <= extent + 2 * kVectorBytes / bytes;
  unsigned apart = 0;
  // The elements of a piece that one more slab takes, and the pieces that it takes them from.
  int64_t each = std::max({kept[1].stride, width, extent / 4});
  int64_t pieces = 1;
  if (!slab_fits) {
    if (segments.size > 1 || !nested || !few_rows || kept[1].stride > 4 || SuitsColumns(problem))
      return std::nullopt;
    apart = Bit(kRun);
    each = kept[1].stride;
    pieces = run.size;
  } else if (segments.size > 1) {
    if (!few_rows || (!nested && (!close || extent * bytes > tuning.short_segment_bytes)))
      return std::nullopt;
    apart = Bit(kSegments);
    pieces = segments.size;
  }
  if (slab_fits && !close) {
    apart |= Bit(kSlabs);
    each = extent + 2 * kVectorBytes / bytes;
  }
  // With some slack, so that sizes just past a power of two don't halve the tile.
  const int64_t budget = TileBytes(problem) * 65 / 64 / bytes;
  // Too few slabs to fill a tile become its inner dim, and the next dim gives the slabs.
  if (kept[0].size == 1 && kept.size() > 2 && (apart & Bit(kSlabs)) == 0 && kept[2].stride > 0) {
    const int64_t row = kept[1].size * each;
    const int64_t taken = std::max(kept[2].stride, row);
    if (taken <= row + 2 * kVectorBytes / bytes && taken <= budget / pieces / 2) {
      kept.erase(kept.begin());
      each = taken;
    }
  }
  Box box = {run, segments, kept[0], kept[1]};
  box[kSlabs].size = RoundCount(budget / pieces / each, kept[1].size);
  return MakePass(problem, layout, box, apart, kSlabs);
}

// The inner dim is the first in the input, and the slabs are the first in the output. A tile takes
// enough of both to use whole sectors on either side.
std::optional<Pass> PlanTurnedTiles(const Problem& problem) {
  Layout layout = problem.layout;
  Dims& kept = layout.kept;
  const auto first_out = kept.begin() + FirstInOutput(kept);
  if (layout.reduced.size() > 1 || first_out == kept.begin()) return std::nullopt;
  std::rotate(kept.begin() + 1, first_out, first_out + 1);
  const Dim run = layout.reduced[0];
  const int64_t bytes = problem.element_bytes;
  const bool run_inside = run.stride < kept[0].stride;
  if (run_inside ? run.stride > 1 || kept[0].stride > run.size + 4 : kept[0].stride != 1)
    return std::nullopt;

  const int64_t outputs = TileBytes(problem) / (run.size * bytes);
  // What one more position of the inner dim adds to a piece.
  const int64_t each = kept[0].stride * bytes;
  const int64_t least = std::min(kept[1].size, CeilDiv(kSectorBytes, problem.result_bytes));
  const int64_t balanced = PowerBelow(
      std::lround(std::sqrt(static_cast<double>(outputs * each) / (2.0 * problem.result_bytes))));
  Box box = {run, Dim{}, kept[0], kept[1]};
  box[kSlabs].size = std::min(std::max({least, balanced, outputs / kept[0].size}), kept[1].size);
  box[kInner].size = RoundCount(outputs / box[kSlabs].size, kept[0].size);
  const bool slab_is_whole = box[kInner].size == kept[0].size && run.stride == kept[0].size;
  const int64_t piece = box[kInner].size * each * (slab_is_whole ? run.size : 1);
  // Short pieces cost more to read than scattered results do to write, unless those are many.
  if (outputs < least || piece < std::clamp(run.size * bytes, kSectorBytes, 8 * kSectorBytes))
    return std::nullopt;
  return MakePass(problem, layout, box, Bit(kSlabs) | (run_inside || slab_is_whole ? 0 : Bit(kRun)),
                  box[kInner].size == kept[0].size ? kSlabs : kInner);
}

// Batches of narrow slabs that are a few tiles long: each tile takes a piece of the run.
std::optional<Pass> PlanCutTiles(const Problem& problem) {
  const Tuning& tuning = problem.machine.tuning;
  const Layout& layout = problem.layout;
  const Dim inner = layout.kept[0];
  const Dim run = layout.reduced[0];
  const int64_t segments = SizeOf(layout.reduced, 1);
  const int64_t most_bytes = segments > 1 ? tuning.min_folded_run_bytes : tuning.max_cut_slab_bytes;
  if (layout.kept.size() == 1 || inner.stride == 0 || inner.stride >= run.stride ||
      inner.size > tuning.max_cut_slab_partial_bytes / problem.partial_bytes ||
      run.stride > most_bytes / problem.element_bytes / run.size) {
    return std::nullopt;
  }
  const int64_t rows_per_tile =
      problem.machine.tile_bytes() / problem.element_bytes / run.stride / segments;
  if (rows_per_tile == 0) return std::nullopt;
  const Split split = MakeSplit(CeilDiv(run.size, rows_per_tile), 1, run.size, 1);
  if (problem.outputs() > tuning.max_scratch_bytes / split.runs / problem.partial_bytes)
    return std::nullopt;

  Problem piece = problem;
  piece.layout.reduced[0].size = split.run_length;
  std::optional<Pass> pass = PlanTiles(piece);
  if (!pass || std::get<TilesShape>(pass->shape).staging.axes[kRun].level > 0) return std::nullopt;
  pass->layout.reduced[0] = run;
  pass->split = split;
  return pass;
}

}  // namespace tensorreduce
