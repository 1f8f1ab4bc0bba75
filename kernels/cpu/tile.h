// A task's share of a layout, and the grid that cuts a layout into them.

#ifndef TENSORREDUCE_KERNELS_CPU_TILE_H_
#define TENSORREDUCE_KERNELS_CPU_TILE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/cpu/kernel.h"
#include "kernels/plan/plan.h"

namespace tensorreduce::cpu {

// Its outputs are numbered by group, and then as in the block.
struct Tile {
  int64_t outputs() const { return groups.size * block.outputs.size; }
  // The block of one group and segment.
  Block At(int64_t group, int64_t segment) const {
    Block one = block;
    one.offset += group * groups.stride + segment * segments.stride;
    one.index += segment * segments.step;
    return one;
  }

  Block block;
  // Each position has all of the block's outputs again.
  Dim groups = {};
  // Each position has another run of every output. Their indices continue the run's.
  Dim segments = {};
  // From this tile to the one that is likely to be next, in the input and the output.
  Place following = {};
};

// Room for the partials of one tile.
struct alignas(64) Partials {
  std::array<std::byte, kCpuTaskOutputs * kMaxPartialBytes> bytes;
};

// Copies the partials of a tile's outputs and groups. Each side has a step along both.
inline void CopyPartials(int64_t outputs, int64_t groups, int64_t bytes, const std::byte* from,
                         std::array<int64_t, 2> from_steps, std::byte* to,
                         std::array<int64_t, 2> to_steps) {
  const int64_t together = from_steps[0] == 1 && to_steps[0] == 1 ? outputs : 1;
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t i = 0; i < outputs; i += together) {
      std::memcpy(to + (i * to_steps[0] + group * to_steps[1]) * bytes,
                  from + (i * from_steps[0] + group * from_steps[1]) * bytes, together * bytes);
    }
  }
}

// Cuts the outputs into tiles of `shape`, and the run into pieces.
class Grid {
 public:
  struct Task {
    Tile tile;
    // Where the first output goes.
    int64_t output;
    // Its number in the order of the layout.
    int64_t ordinal;
  };

  Grid(const Layout& layout, const CpuShape& shape, int64_t piece_length)
      : layout_(layout), shape_(shape), piece_length_(piece_length) {
    tiles_ = 1;
    for (int d = 0; d < std::ssize(layout.kept); ++d)
      tiles_ *= CeilDiv(layout.kept[d].size, Cut(d));
  }

  int64_t tiles() const { return tiles_; }
  // How far the ordinal moves along kept[dim].
  int64_t OrdinalStep(int dim) const {
    return dim < 0 ? 0 : SizeOf(layout_.kept) / SizeOf(layout_.kept, dim);
  }

  Task At(const std::byte* input, int64_t number, int64_t piece) const {
    Task task = {{{input, layout_.offset, layout_.index_offset, {}, layout_.reduced[0]}},
                 layout_.output_offset,
                 0};
    Tile& tile = task.tile;
    bool followed = false;
    int64_t ordinals = 1;
    for (int d = 0; d < std::ssize(layout_.kept); ++d) {
      const Dim& dim = layout_.kept[d];
      const int64_t cut = Cut(d);
      const int64_t parts = cut >= dim.size ? 1 : cut == 1 ? dim.size : CeilDiv(dim.size, cut);
      const int64_t rest = parts == 1 ? number : number < parts ? 0 : number / parts;
      const int64_t first = (number - rest * parts) * cut;
      const Dim part = {std::min(cut, dim.size - first), dim.stride, dim.step};
      if (d == shape_.along) tile.block.outputs = part;
      if (d == shape_.beside) tile.groups = part;
      tile.block.offset += first * dim.stride;
      task.output += first * dim.step;
      task.ordinal += first * ordinals;
      if (!followed) {
        followed = first + cut < dim.size;
        const int64_t move = followed ? cut : -first;
        tile.following = {tile.following.offset + move * dim.stride,
                          tile.following.step + move * dim.step};
      }
      ordinals *= dim.size;
      number = rest;
    }
    tile.block = tile.block.Part(0, tile.block.outputs.size, piece * piece_length_);
    tile.block.run.size = std::min(tile.block.run.size, piece_length_);
    return task;
  }

 private:
  int64_t Cut(int dim) const {
    return dim == shape_.along ? shape_.outputs : dim == shape_.beside ? shape_.groups : 1;
  }

  const Layout& layout_;
  CpuShape shape_;
  int64_t piece_length_;
  int64_t tiles_;
};

// Just past the last element of the layout in memory.
inline const std::byte* EndOf(const Layout& layout, const std::byte* input, int element_bytes) {
  int64_t last = layout.offset;
  for (const Dims* dims : {&layout.kept, &layout.reduced}) {
    for (const Dim& dim : *dims) last += (dim.size - 1) * std::max<int64_t>(dim.stride, 0);
  }
  return input + (last + 1) * element_bytes;
}

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_TILE_H_
