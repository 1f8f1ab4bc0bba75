// A tensor's elements as writers need them.

#ifndef TENSORREDUCE_TENSOR_IO_ELEMENTS_H_
#define TENSORREDUCE_TENSOR_IO_ELEMENTS_H_

#include <string>

#include "absl/strings/cord.h"
#include "tensor/scalar.h"
#include "tensor/tensor.h"

namespace tensorreduce {

// The view's elements in row-major order, as `stored`: their own dtype, or float32. Shares the
// bytes of a dense view.
absl::Cord PackElements(const Tensor& tensor, DType stored);

// An integer in full, or a float so that reading it as float64 gives its exact value: "7", "6.0",
// "1e+300", "nan", "-inf".
std::string ExactText(const Scalar& value);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_ELEMENTS_H_
