#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <limits>

#include "kernels/plan/passes.h"

namespace tensorreduce {
namespace {

using Piece = TilesShape::Piece;

// What a block may use without asking.
constexpr int64_t kSharedBytes = 48 << 10;

// A tile's outputs as they lie in shared memory, with strides in elements.
struct Staged {
  Dim inner;
  Dim slabs;
  Dim run;
  int element_bytes;
};

// The cycles that shared memory takes to serve a warp's first loads, `lanes` threads to an output.
int Wavefronts(const Staged& tile, int lanes, int64_t lane_bytes, int access_bytes) {
  const int banks = 128 / access_bytes;
  int total = 0;
  for (int first = 0; first < kWarpThreads; first += banks) {
    std::array<int, kWarpThreads> depth{};
    int64_t previous = -1;
    for (int thread = first; thread < first + banks; ++thread) {
      const int64_t output = thread / lanes;
      const int64_t element = output / tile.inner.size * tile.slabs.stride +
                              output % tile.inner.size * tile.inner.stride;
      const int64_t word =
          (element * tile.element_bytes + thread % lanes * lane_bytes) / access_bytes;
      if (word != previous) ++depth[word % banks];
      previous = word;
    }
    total += *std::ranges::max_element(depth);
  }
  return total;
}

// The threads to an output that cost the fewest instruction slots, by a rough model: more of them
// spread bank conflicts and fill the block, but add shuffles.
int CheapestLanes(const Staged& tile) {
  const int64_t vector = kVectorBytes / tile.element_bytes;
  const bool contiguous = tile.run.stride == 1;
  const bool aligned = tile.slabs.stride % vector == 0 && tile.inner.stride % vector == 0;
  int best = 1;
  int64_t best_cost = std::numeric_limits<int64_t>::max();
  for (int lanes = 1; lanes <= kWarpThreads && lanes <= tile.run.size; lanes *= 2) {
    int64_t cost = 70 + 15 * std::countr_zero(static_cast<unsigned>(lanes));
    if (contiguous) {
      const int wavefronts = aligned ? Wavefronts(tile, lanes, kVectorBytes, 16)
                                     : 5 * Wavefronts(tile, lanes, kVectorBytes, 4);
      cost += CeilDiv(tile.run.size / vector, lanes) * (10 + 3 * vector + 3 * wavefronts) +
              CeilDiv(tile.run.size % vector, lanes) * 10;
    } else {
      const int wavefronts = Wavefronts(tile, lanes, tile.run.stride * tile.element_bytes, 4);
      const int64_t elements = CeilDiv(tile.run.size, lanes);
      cost += elements * (4 + 3 * wavefronts) + elements % 8 * 6;
    }
    const int64_t warps = CeilDiv(tile.slabs.size * tile.inner.size * lanes, kWarpThreads);
    cost *= std::max<int64_t>(warps, kBlockThreads / kWarpThreads);
    if (cost < best_cost) {
      best_cost = cost;
      best = lanes;
    }
  }
  return best;
}

// A distance between pieces in shared memory that holds `elements` however they are aligned, and
// keeps each piece as far off alignment as it is in the input.
int64_t Pitch(int64_t elements, int64_t stride, int64_t vector) {
  return RoundUp(elements, vector) + vector + stride % vector;
}

int64_t SlabExtent(const Dim& inner, const Dim& run) {
  return (run.size - 1) * run.stride + (inner.size - 1) * inner.stride + 1;
}

// As many as fit, in round numbers so that warps are full and their stores aligned.
int64_t SlabsPerTile(int64_t fit, int64_t available) {
  const int64_t granule = std::min<int64_t>(PowerBelow(fit / 4), kBlockThreads);
  return std::clamp<int64_t>(fit / granule * granule, 1, available);
}

// Few rows of wide, aligned elements gain nothing from staging, if they make whole batches of
// loads: 95% of the roof against 92% for eight rows of float32.
bool SuitsColumns(const Problem& problem) {
  const Layout& layout = problem.layout;
  const int64_t vector = kVectorBytes / problem.element_bytes;
  const Dim rows = layout.reduced[0];
  return problem.element_bytes >= 4 &&
         ColumnBlocks(problem.element_bytes, problem.partial_bytes) > 2 &&
         layout.kept.size() == 1 && layout.kept[0].stride == 1 &&
         layout.kept[0].size >= kBlockThreads * vector && layout.offset % vector == 0 &&
         rows.stride % vector == 0 && rows.size >= 8 && rows.size % 4 == 0;
}

// Decides what a piece is, and arranges `kept` as TilesShape describes. Gaps are copied with the
// rest, so they must be small.
std::optional<Piece> ChoosePiece(const Problem& problem, Dims& kept) {
  const Tuning& tuning = problem.machine.tuning;
  const Dims& reduced = problem.layout.reduced;
  const Dim run = reduced[0];
  const int64_t bytes = problem.element_bytes;
  const bool nested = kept[0].stride != 0 && kept[0].stride < run.stride;
  const Dim inner = nested ? kept[0] : Dim{};
  const int64_t extent = SlabExtent(inner, run);
  const bool slab_fits =
      extent * bytes <= (nested ? tuning.max_tile_slab_bytes : tuning.max_tile_row_bytes) &&
      extent <= 4 * run.size * inner.size && run.size * inner.size <= 4 * extent;
  if (!slab_fits || !nested) kept.insert(kept.begin(), Dim{});
  if (kept.size() == 1) kept.emplace_back();

  const bool few_rows = reduced.back().size <= (bytes <= 2 && reduced.size() == 1
                                                    ? tuning.max_tile_rows_of_narrow_elements
                                                    : tuning.max_tile_rows);
  if (!slab_fits) {
    if (reduced.size() == 1 && nested && few_rows && kept[1].stride <= 4 && !SuitsColumns(problem))
      return Piece::kRow;
    return std::nullopt;
  }
  const bool close = kept[1].stride <= extent + 2 * kVectorBytes / bytes;
  if (reduced.size() == 1) return close ? Piece::kTile : Piece::kSlab;
  if (reduced.size() == 2 && close && few_rows && extent * bytes <= tuning.short_segment_bytes)
    return Piece::kRow;
  return std::nullopt;
}

}  // namespace

std::optional<Pass> PlanTiles(const Problem& problem) {
  Layout layout = problem.layout;
  const std::optional<Piece> piece = ChoosePiece(problem, layout.kept);
  if (!piece) return std::nullopt;
  const Dim inner = layout.kept[0];
  const Dim slabs = layout.kept[1];

  const int64_t bytes = problem.element_bytes;
  const int64_t vector = kVectorBytes / bytes;
  // A small input gets small tiles, so that it still spreads over the device.
  const int64_t tile_bytes = std::clamp<int64_t>(
      problem.outputs() * problem.count() * bytes / (4 * problem.machine.multiprocessors), 8 << 10,
      problem.machine.tuning.tile_bytes);
  // With some slack, so that sizes just past a power of two don't halve the tile.
  const int64_t budget = (tile_bytes + tile_bytes / 64) / bytes;
  const bool two_dims = layout.reduced.size() == 2;
  const bool run_is_pieces = *piece == Piece::kRow && !two_dims;
  const int64_t extent = run_is_pieces ? 1 : SlabExtent(inner, layout.reduced[0]);

  Staged tile{inner, slabs, layout.reduced[0], problem.element_bytes};
  int64_t pieces = 1;
  int64_t pitch = 0;
  if (*piece == Piece::kSlab) {
    pitch = tile.slabs.stride = Pitch(extent, slabs.stride, vector);
    pieces = tile.slabs.size = SlabsPerTile(budget / pitch, slabs.size);
  } else {
    const Dim rows = *piece == Piece::kRow ? layout.reduced.back() : Dim{};
    pieces = rows.size;
    tile.slabs.size = SlabsPerTile(
        std::min(budget / pieces, (kSharedBytes / bytes - 2 * vector) / pieces - 3 * vector) /
            std::max({slabs.stride, inner.size, extent / 4}),
        slabs.size);
    pitch = Pitch((tile.slabs.size - 1) * slabs.stride + extent, rows.stride, vector);
    if (run_is_pieces) tile.run.stride = pitch;
  }

  const int64_t outputs = tile.slabs.size * inner.size;
  // Room for the misalignment before, and for a vector read past the end.
  const int64_t shared_bytes = pieces * pitch * bytes + 2 * int64_t{kVectorBytes};
  // Other kept dims can cut tiles too small to be worth a block.
  const bool too_small = layout.kept.size() > 2 && outputs * problem.count() * bytes < 1024;
  // The kernel places a tile's outputs with 32-bit arithmetic.
  const int64_t output_span =
      tile.slabs.size * std::abs(slabs.step) + inner.size * std::abs(inner.step);
  if (too_small || shared_bytes > kSharedBytes || output_span > std::numeric_limits<int32_t>::max())
    return std::nullopt;

  const bool tiny =
      !two_dims && (tile.run.stride == 1 ? tile.run.size < vector
                                         : tile.run.size <= problem.machine.tuning.max_tiny_run);
  const int64_t lanes = two_dims ? std::min<int64_t>({PowerAbove(CeilDiv(kBlockThreads, outputs)),
                                                      PowerBelow(pieces), kWarpThreads})
                        : tiny   ? 1
                                 : CheapestLanes(tile);
  return Pass{Family::kTiles, layout,
              TilesShape{*piece, static_cast<int>(tile.slabs.size), static_cast<int>(lanes),
                         static_cast<int>(pitch), static_cast<int>(extent),
                         static_cast<int>(shared_bytes), tiny},
              Split{.run_length = layout.reduced[0].size}};
}

}  // namespace tensorreduce
