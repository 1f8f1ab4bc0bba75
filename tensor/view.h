// A strided view that is known to lie inside its buffer. Nothing that takes a View checks again.
//
//   // The transpose of a 2 x 3 float32 matrix.
//   TR_ASSIGN_OR_RETURN(View view, View::Create(DType::kFloat32, {3, 2}, {1, 3}, 0, 24));

#ifndef TENSORREDUCE_TENSOR_VIEW_H_
#define TENSORREDUCE_TENSOR_VIEW_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tensor/dtype.h"

namespace tensorreduce {

inline constexpr int kMaxRank = 32;

// Sizes or strides, one for each dimension.
using Extents = absl::InlinedVector<int64_t, 6>;

// The product of non-negative sizes, or nullopt if it is 2^63 or more.
std::optional<int64_t> ElementCount(absl::Span<const int64_t> shape);
// All zero when the shape is empty of elements. Requires ElementCount(shape) to exist.
Extents RowMajorStrides(absl::Span<const int64_t> shape);
// As NumPy prints it: "()", "(3,)", "(2, 3)".
std::string ShapeToString(absl::Span<const int64_t> shape);

class View {
 public:
  // Strides and offset count elements; empty strides mean row-major. With neither strides nor an
  // offset, the buffer's size must match the shape exactly. Messages start with the name of the
  // wrong field, so a caller can prefix the path to it. 2^63 elements or more are
  // RESOURCE_EXHAUSTED; every other error is INVALID_ARGUMENT.
  static absl::StatusOr<View> Create(DType dtype, absl::Span<const int64_t> shape,
                                     absl::Span<const int64_t> strides, int64_t offset,
                                     int64_t buffer_bytes);
  // The row-major view of a buffer that the caller has sized to match.
  static View Dense(DType dtype, absl::Span<const int64_t> shape);

  DType dtype() const { return dtype_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  const Extents& shape() const { return shape_; }
  // One for each dimension. Zero where the size is 1, and throughout an empty view.
  const Extents& strides() const { return strides_; }
  int64_t offset() const { return offset_; }
  int64_t size() const { return size_; }

  // The view reads only buffer elements in [span_begin, span_end).
  int64_t span_begin() const { return span_begin_; }
  int64_t span_end() const { return span_end_; }

  // The same elements, in a buffer that has lost its first `elements` (at most span_begin()).
  View WithoutPrefix(int64_t elements) const;

  // The part that starts at `origin` and has `shape`, which must lie within this one.
  View Box(absl::Span<const int64_t> origin, absl::Span<const int64_t> shape) const;
  // Dimension d of the result is dimension order[d] of this one.
  View Permuted(absl::Span<const int> order) const;

  // Calls `visit(buffer index)` for every element, in row-major order.
  template <typename Visitor>
  void ForEachOffset(Visitor&& visit) const {
    Extents position(rank(), 0);
    int64_t at = offset_;
    for (int64_t i = 0; i < size_; ++i) {
      visit(at);
      int d = rank() - 1;
      for (; d >= 0 && ++position[d] == shape_[d]; --d) {
        position[d] = 0;
        at -= (shape_[d] - 1) * strides_[d];
      }
      if (d >= 0) at += strides_[d];
    }
  }

 private:
  View(DType dtype, absl::Span<const int64_t> shape, int64_t size);

  DType dtype_;
  Extents shape_;
  Extents strides_;
  int64_t size_;
  int64_t offset_ = 0;
  int64_t span_begin_ = 0;
  int64_t span_end_ = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_VIEW_H_
