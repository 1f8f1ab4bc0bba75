#include "kernels/plan/layout.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tensor/view.h"

namespace tensorreduce {
namespace {

Dims Normalized(Dims dims, int64_t& offset, int64_t& step_offset) {
  for (Dim& dim : dims) {
    if (dim.stride < 0) Flip(dim, offset, step_offset);
  }
  // Less one, a zero stride wraps round to the end.
  std::ranges::stable_sort(dims, {},
                           [](const Dim& dim) { return static_cast<uint64_t>(dim.stride) - 1; });
  return Merged(dims);
}

std::string ToString(const Dims& dims) {
  std::string text;
  for (const Dim& dim : std::views::reverse(dims)) {
    if (dim.size > 1) absl::StrAppend(&text, text.empty() ? "" : " ", dim.size, ":", dim.stride);
  }
  return text;
}

}  // namespace

void Flip(Dim& dim, int64_t& offset, int64_t& step_offset) {
  offset += (dim.size - 1) * dim.stride;
  step_offset += (dim.size - 1) * dim.step;
  dim = {dim.size, -dim.stride, -dim.step};
}

Dims Merged(const Dims& dims) {
  const auto continues = [](int64_t outer, int64_t inner, int64_t size) {
    return outer == static_cast<__int128>(inner) * size;
  };
  Dims merged;
  for (const Dim& dim : dims) {
    if (dim.size == 1) continue;
    if (!merged.empty() && continues(dim.stride, merged.back().stride, merged.back().size) &&
        continues(dim.step, merged.back().step, merged.back().size)) {
      merged.back().size *= dim.size;
    } else {
      merged.push_back(dim);
    }
  }
  if (merged.empty()) merged.emplace_back();
  return merged;
}

Layout Normalized(Layout layout) {
  layout.kept = Normalized(std::move(layout.kept), layout.offset, layout.output_offset);
  layout.reduced = Normalized(std::move(layout.reduced), layout.offset, layout.index_offset);
  return layout;
}

Layout NormalizeReduction(const View& view, DimMask reduced, const Numbering& numbering) {
  Layout layout{.offset = view.offset(), .index_offset = numbering.offset};
  int64_t outputs = 1;
  for (int d = view.rank() - 1; d >= 0; --d) {
    const int64_t size = view.shape()[d];
    if ((reduced >> d & 1) != 0) {
      const int64_t step = numbering.steps.empty() ? 0 : numbering.steps[d];
      layout.reduced.push_back({size, view.strides()[d], step});
    } else {
      layout.kept.push_back({size, view.strides()[d], outputs});
      outputs *= size;
    }
  }
  return Normalized(std::move(layout));
}

Layout NormalizeScan(const View& view, int dim, bool reverse) {
  Layout layout{.offset = view.offset()};
  const Extents steps = RowMajorStrides(view.shape());
  for (int d = view.rank() - 1; d >= 0; --d) {
    (d == dim ? layout.reduced : layout.kept)
        .push_back({view.shape()[d], view.strides()[d], steps[d]});
  }
  if (reverse) Flip(layout.reduced[0], layout.offset, layout.output_offset);
  layout.kept = Normalized(layout.kept, layout.offset, layout.output_offset);
  return layout;
}

int64_t SizeOf(const Dims& dims, size_t first) {
  int64_t size = 1;
  for (size_t d = first; d < dims.size(); ++d) size *= dims[d].size;
  return size;
}

std::string ToString(const Layout& layout) {
  return absl::StrCat("keep [", ToString(layout.kept), "] reduce [", ToString(layout.reduced), "]");
}

}  // namespace tensorreduce
