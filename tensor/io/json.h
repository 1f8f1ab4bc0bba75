// A tensor as text for programs.

#ifndef TENSORREDUCE_TENSOR_IO_JSON_H_
#define TENSORREDUCE_TENSOR_IO_JSON_H_

#include <ostream>
#include <string>
#include <string_view>

#include "tensor/scalar.h"
#include "tensor/tensor.h"

namespace tensorreduce {

// Writes one line: {"dtype": "float32", "shape": [2], "values": [0.5, 6.0]}. The values nest by
// shape, and a scalar's is bare. Integers are written in full, and floats so that reading them as
// float64 gives their exact value. JSON has no NaN or infinity; those are the strings "NaN",
// "Infinity" and "-Infinity", as in Protocol Buffers' JSON.
void WriteJson(const Tensor& tensor, std::ostream& out);

// One element, as WriteJson writes it.
std::string JsonNumber(DType dtype, const Scalar& value);

// A string literal in ASCII, with U+FFFD for bytes that aren't UTF-8.
std::string JsonString(std::string_view text);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_JSON_H_
