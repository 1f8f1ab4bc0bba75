#include "tensor/view.h"

#include <algorithm>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tensorreduce {

std::optional<int64_t> ElementCount(absl::Span<const int64_t> shape) {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count)) return std::nullopt;
  }
  return count;
}

Extents RowMajorStrides(absl::Span<const int64_t> shape) {
  Extents strides(shape.size());
  int64_t stride = ElementCount(shape) == 0 ? 0 : 1;
  for (size_t d = shape.size(); d-- > 0;) {
    strides[d] = stride;
    stride *= shape[d];
  }
  return strides;
}

std::string ShapeToString(absl::Span<const int64_t> shape) {
  return absl::StrCat("(", absl::StrJoin(shape, ", "), shape.size() == 1 ? ",)" : ")");
}

View::View(DType dtype, absl::Span<const int64_t> shape, int64_t size)
    : dtype_(dtype), shape_(shape.begin(), shape.end()), strides_(shape.size(), 0), size_(size) {}

View View::Dense(DType dtype, absl::Span<const int64_t> shape) {
  return Create(dtype, shape, {}, 0, ElementCount(shape).value_or(0) * SizeOf(dtype)).value();
}

absl::StatusOr<View> View::Create(DType dtype, absl::Span<const int64_t> shape,
                                  absl::Span<const int64_t> strides, int64_t offset,
                                  int64_t buffer_bytes) {
  if (shape.size() > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrFormat("shape has %d dimensions; the most is %d", shape.size(), kMaxRank));
  }
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    return absl::InvalidArgumentError(
        absl::StrFormat("shape is %s; sizes must be 0 or more", ShapeToString(shape)));
  }
  if (!strides.empty() && strides.size() != shape.size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("strides has %d entries; shape %s needs %d, or none for row-major",
                        strides.size(), ShapeToString(shape), shape.size()));
  }
  const std::optional<int64_t> size = ElementCount(shape);
  if (!size) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("shape %s has 2^63 elements or more", ShapeToString(shape)));
  }
  const absl::int128 dense_bytes = absl::int128(*size) * SizeOf(dtype);
  if (strides.empty() && offset == 0 && dense_bytes != buffer_bytes) {
    return absl::InvalidArgumentError(
        absl::StrFormat("shape %s of %s needs %d elements (%d bytes), but the buffer has %d bytes; "
                        "check the dtype, "
                        "or give strides to view part of a buffer",
                        ShapeToString(shape), Name(dtype), *size, dense_bytes, buffer_bytes));
  }

  View view(dtype, shape, *size);
  if (*size == 0) return view;

  // The sizes less one sum to under 2^63, so these sums stay under 2^127.
  const Extents given =
      strides.empty() ? RowMajorStrides(shape) : Extents(strides.begin(), strides.end());
  absl::int128 lowest = offset;
  absl::int128 highest = offset;
  for (int d = 0; d < view.rank(); ++d) {
    (given[d] < 0 ? lowest : highest) += absl::int128(shape[d] - 1) * given[d];
    if (shape[d] > 1) view.strides_[d] = given[d];
  }
  const int64_t buffer_elements = buffer_bytes / SizeOf(dtype);
  if (lowest < 0 || highest >= buffer_elements) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "shape %s with strides %s and offset %d reaches element %d, outside the buffer of %d %s "
        "elements",
        ShapeToString(shape), ShapeToString(given), offset, lowest < 0 ? lowest : highest,
        buffer_elements, Name(dtype)));
  }
  view.offset_ = offset;
  view.span_begin_ = static_cast<int64_t>(lowest);
  view.span_end_ = static_cast<int64_t>(highest) + 1;
  return view;
}

View View::WithoutPrefix(int64_t elements) const {
  View moved = *this;
  moved.offset_ -= elements;
  moved.span_begin_ -= elements;
  moved.span_end_ -= elements;
  return moved;
}

View View::Box(absl::Span<const int64_t> origin, absl::Span<const int64_t> shape) const {
  int64_t offset = offset_;
  for (int d = 0; d < rank(); ++d) offset += origin[d] * strides_[d];
  // A scalar has no strides to tell Create that it may lie in a longer buffer.
  if (rank() == 0) return *this;
  return Create(dtype_, shape, strides_, offset, span_end_ * SizeOf(dtype_)).value();
}

View View::Permuted(absl::Span<const int> order) const {
  View permuted = *this;
  for (int d = 0; d < rank(); ++d) {
    permuted.shape_[d] = shape_[order[d]];
    permuted.strides_[d] = strides_[order[d]];
  }
  return permuted;
}

}  // namespace tensorreduce
