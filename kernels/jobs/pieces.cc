#include "kernels/jobs/pieces.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <ranges>
#include <utility>

#include "kernels/plan/layout.h"

namespace tensorreduce {

std::vector<int> MemoryOrder(const View& view) {
  std::vector<int> order(view.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int d) { return std::abs(view.strides()[d]); });
  return order;
}

View DenseLike(const View& view, DType dtype) {
  std::vector<int> outermost_first = MemoryOrder(view);
  std::ranges::reverse(outermost_first);
  std::vector<int> back(view.rank());
  for (int d = 0; d < view.rank(); ++d) back[outermost_first[d]] = d;
  return View::Dense(dtype, view.Permuted(outermost_first).shape()).Permuted(back);
}

Pieces Pieces::AroundGaps(const View& view, PieceLimits limits) {
  // A stretch this long is worth a read of its own, to skip the gap after it.
  constexpr int64_t kLeastReadBytes = 32 << 10;
  const bool resident = limits.bytes == PieceLimits{}.bytes;
  const int64_t size = SizeOf(view.dtype());
  int64_t span = size;
  for (const int d : MemoryOrder(view)) {
    const int64_t stride = std::abs(view.strides()[d]) * size;
    if (!resident && span >= kLeastReadBytes && stride > 2 * span)
      limits.bytes = std::min(limits.bytes, span);
    span += (view.shape()[d] - 1) * stride;
  }
  return InMemoryOrder(view, limits);
}

Pieces Pieces::InMemoryOrder(const View& view, PieceLimits limits, uint32_t whole) {
  std::vector<Cut> order;
  for (int d = 0; d < view.rank(); ++d) {
    if (view.shape()[d] > 1) order.push_back({d, view.strides()[d] < 0});
  }
  std::ranges::stable_sort(order, std::greater(),
                           [&](Cut cut) { return std::abs(view.strides()[cut.dim]); });
  std::ranges::stable_partition(order, [&](Cut cut) { return (whole >> cut.dim & 1) == 0; });
  return {view, std::move(order), limits};
}

Pieces Pieces::InRowMajorOrder(const View& view, PieceLimits limits) {
  return Across(view, 0, limits);
}

Pieces Pieces::Across(const View& view, uint32_t whole, PieceLimits limits) {
  std::vector<Cut> order;
  for (int d = 0; d < view.rank(); ++d) {
    if (view.shape()[d] > 1) order.push_back({d, false});
  }
  std::ranges::stable_partition(order, [&](Cut cut) { return (whole >> cut.dim & 1) == 0; });
  return {view, std::move(order), limits};
}

Pieces::Pieces(const View& view, std::vector<Cut> order, PieceLimits limits)
    : view_(view), limits_(limits), shape_(view.shape()), origin_(view.rank(), 0) {
  if (view.size() == 0) return;
  const int64_t max_span = std::max<int64_t>(limits.bytes / SizeOf(view.dtype()), 1);
  // Of the dims inside the one in hand.
  int64_t elements = 1;
  int64_t span = 1;
  count_ = 1;
  for (const Cut cut : std::views::reverse(order)) {
    const int64_t size = view.shape()[cut.dim];
    const int64_t stride = std::abs(view.strides()[cut.dim]);
    int64_t& extent = shape_[cut.dim];
    if (!cuts_.empty()) {
      extent = 1;
    } else {
      extent = std::clamp<int64_t>(limits.elements / elements, 1, size);
      if (stride > 0) extent = std::min(extent, (max_span - span) / stride + 1);
    }
    if (extent < size) {
      cuts_.insert(cuts_.begin(), cut);
      count_ *= CeilDiv(size, extent);
      disjoint_ = disjoint_ && stride >= span;
    }
    elements *= size;
    span += (size - 1) * stride;
  }
}

Pieces Pieces::Reversed() const {
  Pieces reversed = *this;
  for (Cut& cut : reversed.cuts_) cut.descends = !cut.descends;
  return reversed;
}

Pieces Pieces::At(Extents origin) const {
  Pieces placed = *this;
  placed.origin_ = std::move(origin);
  return placed;
}

Piece Pieces::operator[](int64_t i) const {
  const bool last = i + 1 == count_;
  Extents origin(view_.rank(), 0);
  Extents turns = origin;
  if (cuts_.empty()) return {view_, origin_, turns, last};
  Extents shape = shape_;
  for (const auto [d, descends] : std::views::reverse(cuts_)) {
    const int64_t along = TurnsAlong(d);
    turns[d] = i % along;
    i /= along;
    origin[d] = (descends ? along - 1 - turns[d] : turns[d]) * shape_[d];
    shape[d] = std::min(shape_[d], view_.shape()[d] - origin[d]);
  }
  Piece piece = {view_.Box(origin, shape), origin, turns, last};
  for (int d = 0; d < view_.rank(); ++d) piece.origin[d] += origin_[d];
  return piece;
}

std::vector<int> Pieces::cut_dims() const {
  std::vector<int> dims;
  dims.reserve(cuts_.size());
  for (const Cut cut : cuts_) dims.push_back(cut.dim);
  return dims;
}

int64_t Pieces::TurnsAlong(int dim) const {
  return count_ == 0 ? 0 : CeilDiv(view_.shape()[dim], shape_[dim]);
}

bool Pieces::Descends(int dim) const {
  return std::ranges::any_of(cuts_, [&](Cut cut) { return cut.dim == dim && cut.descends; });
}

bool Pieces::ascending() const {
  return disjoint_ && std::ranges::all_of(cuts_, [&](Cut cut) {
           return cut.descends == (view_.strides()[cut.dim] < 0);
         });
}

}  // namespace tensorreduce
