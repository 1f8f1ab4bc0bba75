// A view together with its buffer, in host memory. Copies share the buffer.

#ifndef TENSORREDUCE_TENSOR_TENSOR_H_
#define TENSORREDUCE_TENSOR_TENSOR_H_

#include "absl/strings/cord.h"
#include "tensor/view.h"

namespace tensorreduce {

struct Tensor {
  // Validated against data.size().
  View view;
  // Little-endian elements.
  absl::Cord data;
};

// Drops the storage before and after the view, without copying. Every element keeps its position
// within 16 bytes, so a kernel sees the same alignment, and gives the same bits, either way.
inline Tensor Trim(const Tensor& tensor) {
  const int64_t size = SizeOf(tensor.view.dtype());
  const int64_t begin = tensor.view.span_begin() * size / 16 * 16;
  return {tensor.view.WithoutPrefix(begin / size),
          tensor.data.Subcord(begin, tensor.view.span_end() * size - begin)};
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_TENSOR_H_
