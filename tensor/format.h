// A tensor as text for people.

#ifndef TENSORREDUCE_TENSOR_FORMAT_H_
#define TENSORREDUCE_TENSOR_FORMAT_H_

#include <string>

#include "tensor/tensor.h"

namespace tensorreduce {

// What print() shows in NumPy 2.3 with its default options, less the last newline: lines of at most
// 75 characters, and past 1000 elements only the first and last three along each dimension.
// bfloat16 and float8 print as float32.
std::string Format(const Tensor& tensor);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_FORMAT_H_
