#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "kernels/planner/passes.h"

namespace tensorreduce {
namespace {

using Piece = TilesShape::Piece;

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
    int64_t cost = 50 + 15 * std::countr_zero(static_cast<unsigned>(lanes));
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

// As many as fit, in round numbers so that warps are full and their stores aligned.
int64_t SlabsPerTile(int64_t fit, int64_t available) {
  const int64_t granule = std::min<int64_t>(PowerBelow(fit / 4), kBlockThreads);
  return std::clamp<int64_t>(fit / granule * granule, 1, available);
}

}  // namespace

std::optional<Pass> PlanTiles(const Problem& problem) {
  if (problem.layout.reduced.size() > 1) return std::nullopt;
  const Tuning& tuning = problem.machine.tuning;
  const int64_t bytes = problem.element_bytes;
  const int64_t vector = kVectorBytes / bytes;
  const Dim run = problem.layout.reduced[0];
  Layout layout = problem.layout;
  Dims& kept = layout.kept;

  // Gaps are copied with the rest, so they must be small.
  const bool nested = kept[0].stride != 0 && kept[0].stride < run.stride;
  const Dim inner = nested ? kept[0] : Dim{};
  const int64_t extent = (run.size - 1) * run.stride + (inner.size - 1) * inner.stride + 1;
  const bool slab_fits =
      extent * bytes <= (nested ? tuning.max_tile_slab_bytes : tuning.max_tile_row_bytes) &&
      extent <= 4 * run.size * inner.size && run.size * inner.size <= 4 * extent;
  const bool few_rows = nested && kept[0].stride <= 4 && run.size <= tuning.max_tile_rows;
  if (!slab_fits && !few_rows) return std::nullopt;
  if (!slab_fits || !nested) kept.insert(kept.begin(), Dim{});
  if (kept.size() == 1) kept.emplace_back();

  // A small input gets small tiles, so that it still spreads over the device.
  const int64_t total = problem.outputs() * run.size * bytes;
  const int64_t budget = std::clamp<int64_t>(total / (4 * problem.machine.multiprocessors), 8 << 10,
                                             tuning.tile_bytes) /
                         bytes;

  Staged tile{kept[0], kept[1], run, problem.element_bytes};
  TilesShape shape{};
  int64_t elements = 0;
  if (!slab_fits) {
    shape.piece = Piece::kRow;
    tile.slabs.size =
        SlabsPerTile((budget + budget / 64) / run.size / kept[1].stride, kept[1].size);
    tile.run.stride = Pitch((tile.slabs.size - 1) * kept[1].stride + 1, run.stride, vector);
    shape.pitch = static_cast<int>(tile.run.stride);
    elements = run.size * shape.pitch;
  } else if (kept[1].stride <= extent + 2 * vector) {
    shape.piece = Piece::kTile;
    const int64_t slab = std::max({kept[1].stride, inner.size, extent / 4});
    tile.slabs.size = SlabsPerTile((budget + budget / 64) / slab, kept[1].size);
    elements = (tile.slabs.size - 1) * kept[1].stride + extent;
  } else {
    shape.piece = Piece::kSlab;
    tile.slabs.stride = Pitch(extent, kept[1].stride, vector);
    tile.slabs.size = SlabsPerTile(budget / tile.slabs.stride, kept[1].size);
    shape.pitch = static_cast<int>(tile.slabs.stride);
    elements = tile.slabs.size * shape.pitch;
  }
  // Other kept dims can cut tiles too small to be worth a block.
  const int64_t useful = tile.slabs.size * tile.inner.size * run.size * bytes;
  // Room for the misalignment before, and for a vector read past the end.
  const int64_t shared_bytes = elements * bytes + 3 * int64_t{kVectorBytes};
  if ((kept.size() > 2 && useful < 1024) || shared_bytes > 48 << 10) return std::nullopt;

  shape.slabs = static_cast<int>(tile.slabs.size);
  shape.lanes = CheapestLanes(tile);
  shape.shared_bytes = static_cast<int>(shared_bytes);
  return Pass{Family::kTiles, layout, shape, {}};
}

}  // namespace tensorreduce
