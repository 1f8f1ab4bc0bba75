// The scans of schedule.h.

#include <algorithm>
#include <array>
#include <atomic>

#include "kernels/cpu/copy_box.h"
#include "kernels/cpu/folder.h"
#include "kernels/cpu/schedule.h"

namespace tensorreduce::cpu {
namespace {

// A band at a time, by way of buffers in which the tile's sequences are contiguous.
bool ScanTurned(const SizedKernel& sized, const Tile& tile, const std::byte* end, bool exclusive,
                bool starts, std::byte* partials, std::byte* output) {
  alignas(64) std::array<std::byte, kCpuTurnedBytes> elements;
  alignas(64) std::array<std::byte, kCpuTurnedBytes> results;
  const Dim& outputs = tile.block.outputs;
  const Dim& groups = tile.groups;
  const Dim& run = tile.block.run;
  const int64_t width = tile.outputs();
  const bool turns_in = groups.size > 1 || outputs.stride != 1;
  const bool turns_out = groups.size > 1 || outputs.step != 1;
  const int64_t rows = kCpuTurnedBytes / width / std::max(sized.element_bytes, sized.result_bytes);
  bool fits = true;
  for (int64_t row = 0; row < run.size; row += rows) {
    const int64_t count = std::min(rows, run.size - row);
    const Place ahead = row + count < run.size ? Place{count * run.stride, count * run.step}
                                               : Place{tile.following.offset - row * run.stride,
                                                       tile.following.step - row * run.step};
    const Block part = tile.block.Part(0, outputs.size, row);
    Block band = {
        part.input, part.offset, part.index, {width, 1, 1}, {count, run.stride, run.step}};
    if (turns_in) {
      CopyBox(
          {.dims = {Dim{outputs.size, outputs.stride, 1},
                    Dim{groups.size, groups.stride, outputs.size}, Dim{count, run.stride, width}},
           .element_bytes = sized.element_bytes,
           .from = part.input + part.offset * sized.element_bytes,
           .end = end,
           .to = elements.data(),
           .from_ahead = ahead.offset});
      band.input = elements.data();
      band.offset = 0;
      band.run.stride = width;
    }
    if (turns_out) {
      band.index = 0;
      band.run.step = width;
    }
    fits &= sized.kernel->Scan(band, exclusive, starts && row == 0, partials,
                               turns_out ? results.data() : output);
    if (!turns_out) continue;
    CopyBox({.dims = {Dim{outputs.size, 1, outputs.step},
                      Dim{groups.size, outputs.size, groups.step}, Dim{count, width, run.step}},
             .element_bytes = sized.result_bytes,
             .from = results.data(),
             .end = results.data() + results.size(),
             .to = output + part.index * sized.result_bytes,
             .to_ahead = ahead.step});
  }
  return fits;
}

}  // namespace

bool Run(const ScanPlan& plan, const std::byte* input, std::byte* output, ScanCarry carry,
         std::byte* scratch, ThreadPool& pool) {
  if (carry.overflowed != nullptr) *carry.overflowed = 0;
  const SizedKernel sized(plan.spec);
  const Kernel& kernel = *sized.kernel;
  const int64_t bytes = sized.partial_bytes;
  const Grid grid(plan.layout, plan.cpu.shape, plan.cpu.chunk_length);
  const std::byte* const end = EndOf(plan.layout, input, sized.element_bytes);
  const int64_t chunks = CeilDiv(plan.layout.reduced[0].size, plan.cpu.chunk_length);
  const int64_t sequences = SizeOf(plan.layout.kept);
  // The total of each sequence up to the end of `chunk`.
  const auto totals = [&](int64_t chunk) { return scratch + chunk * sequences * bytes; };
  const auto before = [&](int64_t chunk) { return chunk == 0 ? carry.in : totals(chunk - 1); };
  const std::array ordinals = {grid.OrdinalStep(plan.cpu.shape.along),
                               grid.OrdinalStep(plan.cpu.shape.beside)};
  const auto store = [&](const Grid::Task& task, const std::byte* partials, std::byte* all) {
    const int64_t each = task.tile.block.outputs.size;
    CopyPartials(each, task.tile.groups.size, bytes, partials, {1, each},
                 all + task.ordinal * bytes, ordinals);
  };
  const auto for_each_task = [&](int64_t some_chunks, const auto& work) {
    return pool.ForEachRange(grid.tiles() * some_chunks, [&](int64_t begin, int64_t stop) {
      Partials partials;
      for (int64_t number = begin; number < stop; ++number) {
        const int64_t chunk = number / grid.tiles();
        work(grid.At(input, number % grid.tiles(), chunk), chunk, partials.bytes.data());
      }
    });
  };

  if (chunks > 1) {
    const auto total_chunk = [&](const Grid::Task& task, int64_t chunk, std::byte* partials) {
      kernel.Reset(partials, task.tile.outputs());
      Folder(sized, end).Fold(task.tile, partials);
      store(task, partials, totals(chunk));
    };
    if (!for_each_task(chunks - 1, total_chunk)) return false;
    for (int64_t chunk = 0; chunk < chunks - 1; ++chunk) {
      if (before(chunk) != nullptr)
        kernel.Merge({before(chunk), 0, 0, {sequences, 1, 1}, {}}, totals(chunk));
    }
  }
  return for_each_task(chunks, [&](Grid::Task task, int64_t chunk, std::byte* partials) {
    Tile& tile = task.tile;
    const int64_t each = tile.block.outputs.size;
    const bool starts = before(chunk) == nullptr;
    if (starts) {
      kernel.Reset(partials, tile.outputs());
    } else {
      CopyPartials(each, tile.groups.size, bytes, before(chunk) + task.ordinal * bytes, ordinals,
                   partials, {1, each});
    }
    tile.block.index += task.output;
    const bool fits = plan.cpu.turned
                          ? ScanTurned(sized, tile, end, plan.exclusive, starts, partials, output)
                          : kernel.Scan(tile.block, plan.exclusive, starts, partials, output);
    if (!fits && carry.overflowed != nullptr) std::atomic_ref(*carry.overflowed) = 1;
    if (carry.out != nullptr && chunk == chunks - 1) store(task, partials, carry.out);
  });
}

}  // namespace tensorreduce::cpu
