// Small tensors for tests.

#ifndef TENSORREDUCE_TENSOR_TESTING_H_
#define TENSORREDUCE_TENSOR_TESTING_H_

#include <string>
#include <vector>

#include "absl/log/check.h"
#include "tensor/scalar.h"
#include "tensor/tensor.h"

namespace tensorreduce {

// A row-major tensor of `values`, each rounded to `dtype`.
inline Tensor DenseTensor(DType dtype, const Extents& shape, const std::vector<double>& values) {
  CHECK(ElementCount(shape) == static_cast<int64_t>(values.size()));
  std::string bytes(values.size() * SizeOf(dtype), '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    CHECK(Scalar::Float(values[i]).Store(dtype, &bytes[i * SizeOf(dtype)]));
  }
  return {View::Dense(dtype, shape), absl::Cord(bytes)};
}

// 0, 1, 2, ... in row-major order.
inline Tensor CountingTensor(DType dtype, const Extents& shape) {
  std::vector<double> values(ElementCount(shape).value_or(0));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i);
  return DenseTensor(dtype, shape, values);
}

// The view's elements in row-major order.
inline std::vector<double> ElementsOf(const Tensor& tensor) {
  const std::string bytes(tensor.data);
  const DType dtype = tensor.view.dtype();
  std::vector<double> values;
  tensor.view.ForEachOffset([&](int64_t at) {
    values.push_back(Scalar::Load(dtype, &bytes[at * SizeOf(dtype)]).ToDouble());
  });
  return values;
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_TESTING_H_
