// The text of numbers, as NumPy 2.3 writes them. bfloat16 and float8 print as float32.

#ifndef TENSORREDUCE_TENSOR_FORMAT_ELEMENTS_H_
#define TENSORREDUCE_TENSOR_FORMAT_ELEMENTS_H_

#include <string>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// A number by itself, with the fewest digits that identify it in `dtype`: "6.0", "1e+16", "True".
std::string FormatScalar(DType dtype, const Scalar& value);

// The elements of an array, in one notation and padded to one width so that their points align.
// Floats have at most 8 digits after the point.
std::vector<std::string> FormatElements(DType dtype, const std::vector<Scalar>& values);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_FORMAT_ELEMENTS_H_
