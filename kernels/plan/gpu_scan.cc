// Tries boxes of many shapes for a scan's tile, and takes the cheapest by a rough model.

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <optional>

#include "kernels/plan/passes.h"
#include "kernels/plan/scan_plan.h"

namespace tensorreduce {
namespace {

using enum ScanPlan::Gpu::Axis;
using Gpu = ScanPlan::Gpu;
using Sizes = std::array<int64_t, 3>;

// The dims that can't join the piece inside them, which may have gaps of `slack` elements.
unsigned Apart(const Box& box, int element_bytes, int64_t slack) {
  unsigned apart = 0;
  int64_t extent = 1;
  bool has_rows = false;
  for (const int d : ByStride(box)) {
    const int64_t stride = std::abs(box[d].stride);
    if (box[d].size == 1 || stride == 0) continue;
    // Threads that walk sequences this far apart would meet in the same banks.
    const bool clashes = has_rows && stride * element_bytes % (element_bytes >= 4 ? 64 : 32) == 0;
    if (apart != 0 || clashes || stride > extent + slack) {
      apart |= 1U << d;
    } else {
      extent += (box[d].size - 1) * stride;
      has_rows = has_rows || d == kRows;
    }
  }
  return apart;
}

class Planner {
 public:
  Planner(const Problem& problem, const Gpu& whole) : problem_(problem), whole_(whole) {
    const int64_t each = problem.element_bytes + (Overwrites() ? 0 : problem.result_bytes);
    const int64_t share =
        problem.outputs() * problem.count() * each / (4 * problem.machine.multiprocessors);
    // A small input gets small tiles, so that it still spreads over the device.
    bytes_ = std::min(std::max<int64_t>(share, 8 << 10), problem.machine.tile_bytes() * 11 / 10 -
                                                             kBlockThreads * problem.partial_bytes);
    elements_ = bytes_ / each;
  }

  Gpu Choose() {
    const auto for_sizes = [&](int axis, int64_t most, const auto& use) {
      const int64_t size = whole_.dims[axis].size;
      for (int64_t power = 1; power <= most && power < 2 * size; power *= 2)
        use(EvenCut(size, power, Granule(axis)));
    };
    const int64_t length = whole_.dims[kRows].size;
    for_sizes(kSlabs, elements_ / length,
              [&](int64_t slabs) { Try({length, 0, slabs}, kColumns); });
    if (whole_.dims[kSlabs].size > 1) {
      for_sizes(kColumns, elements_ / length,
                [&](int64_t columns) { Try({length, columns, 0}, kSlabs); });
    }
    for_sizes(kColumns, kBlockThreads, [&](int64_t columns) {
      for_sizes(kSlabs, kBlockThreads / columns, [&](int64_t slabs) {
        if (length * columns * slabs * 2 > elements_ || columns * slabs == 1)
          Try({0, columns, slabs}, kRows);
      });
    });
    SpreadOverBanks(best_);
    return best_;
  }

 private:
  // Whether results can replace their elements in shared memory.
  bool Overwrites() const {
    const Dim& first = whole_.dims[FirstInOutput({whole_.dims.begin(), whole_.dims.end()})];
    return problem_.element_bytes == problem_.result_bytes && first.stride == first.step;
  }

  // Pieces that start at multiples of this start on sectors, if their rows do.
  int64_t Granule(int axis) const {
    const Dim& dim = whole_.dims[axis];
    return std::abs(dim.stride) == 1 ? kSectorBytes / problem_.element_bytes
           : std::abs(dim.step) == 1 ? kSectorBytes / problem_.result_bytes
                                     : 1;
  }

  std::optional<Gpu> Stage(const Sizes& sizes) const {
    Box in;
    Box out;
    for (int d = 0; d < 3; ++d) {
      in[d] = {sizes[d], whole_.dims[d].stride};
      out[d] = {sizes[d], whole_.dims[d].step};
    }
    // Threads that each walk a piece of narrow elements need its padding to reach all the banks.
    const bool along = std::abs(in[kRows].stride) == 1 && problem_.element_bytes < 4;
    const std::optional<Staging> load =
        StageInput(in, Apart(in, problem_.element_bytes, 3), problem_.element_bytes,
                   along ? kVectorBytes : kSectorBytes);
    if (!load) return std::nullopt;
    unsigned apart = Apart(out, problem_.result_bytes, 0);
    bool in_place = problem_.element_bytes == problem_.result_bytes;
    // No two results may share a place, and each piece must lie as it will in the output.
    unsigned moved = apart;
    int64_t extent = 1;
    for (const int d : ByStride(out)) {
      if (out[d].size == 1) continue;
      const int pitch = load->axes[d].pitch;
      in_place = in_place && (pitch < 0) == (out[d].stride < 0) && std::abs(pitch) >= extent &&
                 (extent > 1 || std::abs(pitch) == 1);
      if (pitch != out[d].stride || (moved & ~apart) != 0) moved |= 1U << d;
      extent += (out[d].size - 1) * std::abs(pitch);
    }
    const std::optional<Staging> store = StageOutput(
        out, in_place ? moved : apart, problem_.result_bytes, in_place ? &*load : nullptr);
    if (!store) return std::nullopt;
    Gpu gpu = whole_;
    gpu.load = *load;
    gpu.store = *store;
    return gpu;
  }

  // The axis `free` takes what room the others leave.
  void Try(Sizes sizes, int free) {
    sizes[free] = 1;
    int64_t fit = elements_ / (sizes[0] * sizes[1] * sizes[2]);
    while (fit > 0) {
      // Threads take whole sequences in turns, which should be full.
      const int64_t others = sizes[free == kSlabs ? kColumns : kSlabs];
      if (free != kRows && fit < whole_.dims[free].size && fit * others > kBlockThreads)
        fit = std::max<int64_t>((fit * others & -kBlockThreads) / others, 1);
      sizes[free] = EvenCut(whole_.dims[free].size, fit, Granule(free));
      std::optional<Gpu> gpu = Stage(sizes);
      if (!gpu) return;
      if (gpu->shared_bytes() <= bytes_) return Weigh(*gpu);
      fit = std::min(sizes[free] - 1, sizes[free] * bytes_ / gpu->shared_bytes());
    }
  }

  // Costs are the bytes that the device could move in that time.
  void Weigh(Gpu& gpu) {
    const Tuning& tuning = problem_.machine.tuning;
    const int64_t rows = gpu.load.axes[kRows].size;
    const int64_t sequences = gpu.sequences();
    gpu.parts =
        static_cast<int>(std::max<int64_t>(std::min(kBlockThreads / sequences, rows / 8), 1));
    gpu.part_rows = static_cast<int>(CeilDiv(rows, gpu.parts));
    const bool cut = gpu.tiles() > 1;
    if (cut && sequences > kBlockThreads) return;

    const int64_t turns = CeilDiv(sequences, kBlockThreads);
    const int64_t steps = turns * (gpu.part_rows * (cut || gpu.parts > 1 ? 3 : 2) + 8);
    int64_t cost =
        tuning.scan_tile_cost + steps * tuning.scan_step_cost +
        gpu.load.pieces * (gpu.load.piece * problem_.element_bytes + tuning.scan_piece_cost) +
        gpu.store.pieces * (gpu.store.piece * problem_.result_bytes + tuning.scan_piece_cost);
    if (cut) {
      cost += 2 * sequences * problem_.partial_bytes;
      // Each link of a chain takes a trip to the L2 cache, which other lines must fill.
      const int64_t chain =
          std::max(cost + tuning.scan_level_cost,
                   tuning.scan_link_cost * problem_.machine.multiprocessors / gpu.lines());
      const int64_t radix = std::min<int64_t>(PowerBelow(kBlockThreads / sequences), kWarpThreads);
      for (int64_t level = gpu.tiles(); level > 1 && radix > 1; level = CeilDiv(level, radix))
        cost += tuning.scan_level_cost +
                sequences * (problem_.partial_bytes + 8) * tuning.scan_node_cost;
      gpu.radix = radix > 1 && cost < chain ? static_cast<int>(radix) : 1;
      if (gpu.radix == 1) cost = chain;
    }
    const double total = static_cast<double>(cost) * static_cast<double>(gpu.tiles() * gpu.lines());
    if (total >= best_cost_) return;
    best_cost_ = total;
    best_ = gpu;
  }

  // Orders the threads, and lengthens their parts a little, for the fewest bank conflicts.
  void SpreadOverBanks(Gpu& gpu) const {
    if (gpu.parts == 1) return;
    const int rows = gpu.load.axes[kRows].size;
    const int columns = gpu.load.axes[kColumns].size;
    const int sequences = gpu.sequences();
    const int shortest = gpu.part_rows;
    int64_t least = std::numeric_limits<int64_t>::max();
    for (int length = shortest; length < shortest + 8; ++length) {
      const auto parts = static_cast<int>(CeilDiv(rows, length));
      for (const bool parts_first : {false, true}) {
        const auto wavefronts = [&](const Staging& side, int bytes) {
          std::array<int64_t, kWarpThreads> at;
          for (int thread = 0; thread < kWarpThreads; ++thread) {
            const int sequence = parts_first ? thread / parts : thread % sequences;
            const int part = parts_first ? thread % parts : thread / sequences;
            at[thread] =
                int64_t{bytes} * (part * length * std::abs(side.axes[kRows].pitch) +
                                  sequence % columns * std::abs(side.axes[kColumns].pitch) +
                                  sequence / columns * std::abs(side.axes[kSlabs].pitch));
          }
          return Wavefronts(at, std::max(bytes, 4));
        };
        // Whole warps rest if they have no part, and rows are cheapest in eights.
        const int64_t cost = (CeilDiv(parts * sequences, kWarpThreads) + 2) *
                             (length * (6 + 2 * wavefronts(gpu.load, problem_.element_bytes) +
                                        wavefronts(gpu.store, problem_.result_bytes)) +
                              length % 8 * 4);
        if (cost >= least) continue;
        least = cost;
        gpu.parts = parts;
        gpu.part_rows = length;
        gpu.parts_first = parts_first;
      }
    }
  }

  const Problem& problem_;
  const Gpu& whole_;
  // The room in a tile.
  int64_t bytes_;
  int64_t elements_;
  Gpu best_;
  double best_cost_ = std::numeric_limits<double>::infinity();
};

}  // namespace

void PlanGpuScan(const Problem& problem, ScanPlan& plan) {
  // The columns come first in the input, and the slabs are next in the output.
  Dims& kept = plan.layout.kept;
  if (kept.size() == 1) kept.emplace_back();
  const auto slabs = kept.begin() + 1 + FirstInOutput({kept.begin() + 1, kept.end()});
  std::rotate(kept.begin() + 1, slabs, slabs + 1);

  plan.gpu.dims = {plan.layout.reduced[0], kept[0], kept[1]};
  plan.gpu.outer = SizeOf(kept, 2);
  plan.gpu = Planner(problem, plan.gpu).Choose();
  const Gpu& gpu = plan.gpu;
  int64_t nodes = gpu.radix == 1 ? 1 : 0;
  for (int64_t level = gpu.tiles(); gpu.radix > 1 && level > 0; level /= gpu.radix) nodes += level;
  // Each four bytes of a partial travel with four that say they are ready.
  plan.scratch_bytes = nodes * gpu.lines() * gpu.sequences() * 2 * problem.partial_bytes;
}

}  // namespace tensorreduce
