#include "kernels/cpu/folder.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/cpu/copy_box.h"
#include "kernels/ops/families.h"
#include "kernels/ops/op_info.h"

namespace tensorreduce::cpu {
namespace {

// The rows that a vector loop folds at a time.
constexpr int64_t kRun = 8;
// Dense rows of at most this many columns may be read as wide ones.
constexpr int64_t kNarrow = 64;
constexpr int64_t kMostLanes = 16;

Taken ColumnsTaken(const Tile& tile) {
  return {tile.block.run.size * tile.segments.size, tile.block.index, tile.block.run.step, 0};
}

}  // namespace

SizedKernel::SizedKernel(const ReducerSpec& spec)
    : kernel(VisitKernels(spec, [&]<typename Ops>(TypeTag<Ops>) { return MakeKernel<Ops>(spec); })),
      op(spec.op),
      element_bytes(SizeOf(spec.dtype)),
      partial_bytes(InfoOf(spec).partial_bytes),
      result_bytes(SizeOf(ResultDType(spec.op, spec.mapped_dtype()))) {}

Folder::Way Folder::WayFor(const Tile& tile) const {
  if (vectors_ == nullptr) return Way::kScalar;
  const Dim& outputs = tile.block.outputs;
  const Dim& run = tile.block.run;
  const int64_t lanes = vectors_->lanes;
  const bool few = tile.outputs() < lanes;
  if (tile.groups.size == 1) {
    if (run.stride == 1 &&
        (few ? run.size >= lanes : run.size * sized_.element_bytes >= kCpuRowBytes))
      return Way::kRows;
    // Each lane of a wide row costs as much to take as some tens of elements to fold.
    if (outputs.stride == 1 && run.stride == outputs.size && outputs.size <= kNarrow &&
        outputs.size % lanes != 0 &&
        run.size * std::gcd(outputs.size, lanes) >= lanes * (few ? kRun : 256)) {
      return Way::kNarrow;
    }
  }
  return few ? Way::kScalar : Way::kColumns;
}

void Folder::Fold(const Tile& tile, std::byte* partials) {
  const Way way = WayFor(tile);
  if (way == Way::kScalar) return FoldScalar(tile, partials);
  if (way == Way::kColumns) return FoldColumns(tile, partials);
  // These leave the end of each run to the scalar loop, so their lanes' indices jump there.
  const int64_t together = tile.block.run.step == 0 ? tile.segments.size : 1;
  for (int64_t s = 0; s < tile.segments.size; s += together) {
    const Tile part = {tile.At(0, s), {}, {together, tile.segments.stride, 0}, tile.following};
    if (way == Way::kRows) {
      FoldRows(part, partials);
    } else {
      FoldNarrow(part, partials);
    }
  }
}

bool Folder::Settles(Tile tile, std::byte* partials) {
  constexpr int64_t kStart = 64;
  if ((sized_.op != Op::kAny && sized_.op != Op::kAll) || tile.block.run.size < 16 * kStart)
    return false;
  tile.block.run.size = kStart;
  tile.segments.size = 1;
  kernel_.Reset(partials, tile.outputs());
  Fold(tile, partials);
  kernel_.Finish(partials, {tile.outputs(), 1, 1}, results_.data(), 0, {});
  const std::byte open = sized_.op == Op::kAll ? std::byte{1} : std::byte{0};
  return std::count(results_.begin(), results_.begin() + tile.outputs(), open) == 0;
}

void Folder::FoldScalar(const Tile& tile, std::byte* partials) const {
  if (tile.block.run.size == 0) return;
  for (int64_t s = 0; s < tile.segments.size; ++s) {
    for (int64_t group = 0; group < tile.groups.size; ++group) {
      kernel_.Fold(tile.At(group, s),
                   partials + group * tile.block.outputs.size * sized_.partial_bytes);
    }
  }
}

void Folder::FoldRows(const Tile& tile, std::byte* partials) {
  const Block& block = tile.block;
  const Dim& segments = tile.segments;
  const int64_t bytes = sized_.element_bytes;
  const int64_t lanes = vectors_->lanes;
  const int64_t vectors = block.run.size / lanes;
  const int64_t step = block.run.step;
  // All but the end of a long row prefetches the row itself, and the rest a later one.
  const int64_t lead = std::max<int64_t>(vectors - kPrefetchBytes / bytes / lanes, 0) & -kRun;
  const int64_t rows_ahead = CeilDiv(kPrefetchBytes, block.run.size * bytes);
  const int64_t beside = block.outputs.size > 1 ? block.outputs.stride
                         : segments.size > 1    ? segments.size * segments.stride
                                                : block.run.size;
  for (int64_t output = 0; output < block.outputs.size; ++output) {
    const std::byte* const first =
        block.input + (block.offset + output * block.outputs.stride) * bytes;
    for (int64_t s = 0; s < segments.size; ++s) {
      const std::byte* const row = first + s * segments.stride * bytes;
      const int64_t next = s + rows_ahead;
      const int64_t later = segments.size == 1 ? next * beside
                                               : next / segments.size * beside +
                                                     next % segments.size * segments.stride;
      if (lead > 0) {
        vectors_->Fold({row, lanes, {lead, lanes, step}, s * vectors, row + kPrefetchBytes, true},
                       accs_.data(), nullptr);
      }
      vectors_->Fold({row + lead * lanes * bytes,
                      lanes,
                      {vectors - lead, lanes, step},
                      s * vectors + lead,
                      first + later * bytes,
                      true},
                     accs_.data(), nullptr);
    }
    std::byte* const partial = partials + output * sized_.partial_bytes;
    if (!vectors_->TakeAll(accs_.data(),
                           {vectors * lanes * segments.size, block.index, lanes * step, step},
                           partial)) {
      Block declined = block.Part(output, 1);
      declined.run.size = vectors * lanes;
      FoldScalar({declined, {}, segments}, partial);
    }
  }
  FoldScalar({block.Part(0, block.outputs.size, vectors * lanes), {}, segments}, partials);
}

void Folder::FoldNarrow(const Tile& tile, std::byte* partials) {
  const Block& block = tile.block;
  const int64_t width = block.outputs.size;
  const int64_t fold = vectors_->lanes / std::gcd<int64_t>(width, vectors_->lanes);
  Tile wide = tile;
  wide.block.outputs.size *= fold;
  wide.block.run = {block.run.size / fold, block.run.stride * fold, block.run.step * fold};
  alignas(64) std::array<std::byte, kNarrow * kMostLanes * kMaxPartialBytes> of_wide;
  kernel_.Reset(of_wide.data(), width * fold);
  FoldColumns(wide, of_wide.data());
  kernel_.Merge({of_wide.data(), 0, 0, {width, 1, 0}, {fold, width, block.run.step}}, partials);
  FoldScalar({block.Part(0, width, wide.block.run.size * fold), {}, tile.segments}, partials);
}

void Folder::FoldColumns(const Tile& tile, std::byte* partials) {
  Sweep(tile, nullptr);
  for (int64_t v = 0; v * vectors_->lanes < tile.outputs(); ++v) Take(tile, v, partials);
}

void Folder::Sweep(const Tile& tile, const Ending* ending) {
  const Block& block = tile.block;
  const Dim& run = block.run;
  const Dim& segments = tile.segments;
  const int64_t bytes = sized_.element_bytes;
  const int64_t width = tile.outputs();
  const bool direct = tile.groups.size == 1 && block.outputs.stride == 1;
  const int64_t fit = kCpuTurnedBytes / (width * bytes);
  const int64_t rows = direct ? RoundUp(CeilDiv(kPrefetchBytes, width * bytes), kRun)
                       : fit >= run.size || fit < kRun ? fit
                                                       : fit & -kRun;
  // Small segments and tiles are prefetched from further back.
  const int64_t turns = CeilDiv(kPrefetchBytes, width * bytes * run.size);
  for (int64_t s = 0; s < segments.size; ++s) {
    for (int64_t row = 0; row < run.size; row += rows) {
      const int64_t count = std::min(rows, run.size - row);
      const int64_t at = s * segments.stride + row * run.stride;
      const bool ends_run = row + count == run.size;
      const int64_t later =
          !ends_run                   ? at + count * run.stride
          : s + turns < segments.size ? (s + turns) * segments.stride
          : segments.size == 1
              ? turns * tile.following.offset
              : tile.following.offset + (s + turns) % segments.size * segments.stride;
      const std::byte* const first = block.input + block.offset * bytes;
      Band band = {first + at * bytes,
                   width,
                   {count, run.stride, run.step},
                   s * run.size + row,
                   first + later * bytes};
      if (!direct) {
        CopyBox({{Dim{block.outputs.size, block.outputs.stride, 1},
                  Dim{tile.groups.size, tile.groups.stride, block.outputs.size},
                  Dim{count, run.stride, width}},
                 sized_.element_bytes,
                 band.top,
                 end_,
                 turned_.data(),
                 later - at});
        band.top = band.later = turned_.data();
        band.rows.stride = width;
      }
      vectors_->Fold(band, accs_.data(), ends_run && s + 1 == segments.size ? ending : nullptr);
    }
  }
}

void Folder::Take(const Tile& tile, int64_t vector, std::byte* partials) const {
  const int64_t lanes = vectors_->lanes;
  const int64_t start = std::min(vector * lanes, tile.outputs() - lanes);
  uint32_t declined = vectors_->Take(accs_.data(), vector, static_cast<int>(vector * lanes - start),
                                     ColumnsTaken(tile), partials + start * sized_.partial_bytes);
  for (; declined != 0; declined &= declined - 1) {
    const int64_t output = start + std::countr_zero(declined);
    const int64_t each = tile.block.outputs.size;
    FoldScalar({tile.At(output / each, 0).Part(output % each, 1), {}, tile.segments},
               partials + output * sized_.partial_bytes);
  }
}

void Folder::Reduce(const Tile& tile, std::byte* partials, const Joining& joining, Sink sink,
                    int64_t at) {
  const Dim& outputs = tile.block.outputs;
  const int64_t width = tile.outputs();
  const bool in_order = outputs.step == 1 && tile.groups.size == 1;
  if (WayFor(tile) != Way::kColumns || (sink == Sink::kJoined && !in_order)) {
    kernel_.Reset(partials, width);
    Fold(tile, partials);
    return Write(tile, partials, 0, width, joining, sink, at);
  }

  std::array<bool, kCpuTaskOutputs> open;
  Ending ending = {ColumnsTaken(tile), nullptr, &joining, at, open.data()};
  std::byte* const first =
      sink == Sink::kResults ? joining.results + at * sized_.result_bytes : nullptr;
  if (sink == Sink::kResults) ending.results = in_order ? first : results_.data();
  Sweep(tile, &ending);
  if (!in_order) {
    CopyBox({.dims = {Dim{outputs.size, 1, outputs.step},
                      Dim{tile.groups.size, outputs.size, tile.groups.step}},
             .element_bytes = sized_.result_bytes,
             .from = results_.data(),
             .end = results_.data() + results_.size(),
             .to = first,
             .to_ahead = tile.following.step});
  }
  const int64_t lanes = vectors_->lanes;
  for (int64_t v = 0, begin = 0; begin < width; ++v, begin += lanes) {
    if (!open[v]) continue;
    const int64_t end = std::min(begin + lanes, width);
    kernel_.Reset(partials + begin * sized_.partial_bytes, end - begin);
    Take(tile, v, partials);
    Write(tile, partials, begin, end, joining, sink, at);
  }
}

void Folder::Write(const Tile& tile, const std::byte* partials, int64_t begin, int64_t end,
                   const Joining& joining, Sink sink, int64_t at) const {
  const Dim& outputs = tile.block.outputs;
  while (begin < end) {
    const int64_t first = begin % outputs.size;
    const Dim some = {std::min(end - begin, outputs.size - first), 1, outputs.step};
    const int64_t position = at + begin / outputs.size * tile.groups.step + first * outputs.step;
    const std::byte* const own = partials + begin * sized_.partial_bytes;
    if (sink == Sink::kResults) {
      kernel_.Finish(own, some, joining.results, position, joining.doubts);
    } else {
      kernel_.Join(own, some, joining, position);
    }
    begin += some.size;
  }
}

}  // namespace tensorreduce::cpu
