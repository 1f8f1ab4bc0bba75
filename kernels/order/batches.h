// Cutting a layout's outputs into batches, to bound the scratch memory that they take.

#ifndef TENSORREDUCE_KERNELS_ORDER_BATCHES_H_
#define TENSORREDUCE_KERNELS_ORDER_BATCHES_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "kernels/plan/layout.h"

namespace tensorreduce {

// Calls `visit` with layouts of at most `most` outputs each, which together have all.
template <typename Visitor>
void ForEachBatch(const Layout& layout, int64_t most, const Visitor& visit) {
  const int64_t outputs = SizeOf(layout.kept);
  if (outputs <= most) return visit(layout);
  const Dim outer = layout.kept.back();
  int64_t each =
      CeilDiv(outer.size, CeilDiv(outer.size, std::max<int64_t>(most / (outputs / outer.size), 1)));
  // Columns then stay aligned.
  if (each > 4096 && RoundUp(each, 256) * (outputs / outer.size) <= most) each = RoundUp(each, 256);
  for (int64_t at = 0; at < outer.size; at += each) {
    Layout part = layout;
    part.offset += at * outer.stride;
    part.output_offset += at * outer.step;
    part.kept.back().size = std::min(each, outer.size - at);
    part.kept = Merged(part.kept);
    ForEachBatch(part, most, visit);
  }
}

// The same outputs, numbered from 0 in the order of the kept dims.
inline Layout Renumbered(Layout layout) {
  layout.output_offset = 0;
  int64_t step = 1;
  for (Dim& dim : layout.kept) {
    dim.step = step;
    step *= dim.size;
  }
  layout.kept = Merged(layout.kept);
  return layout;
}

// Whether neighbouring outputs lie closer in memory than the neighbouring elements of one.
inline bool IsAcross(const Layout& layout) {
  const Dim& kept = layout.kept[0];
  const Dim& run = layout.reduced[0];
  return kept.size > 1 && kept.stride != 0 && (run.size == 1 || kept.stride < std::abs(run.stride));
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_BATCHES_H_
