// The float types that .safetensors has and tensors lack. Each is read as a wider one that holds
// all its values exactly.

#ifndef TENSORREDUCE_TENSOR_IO_SAFETENSORS_WIDEN_H_
#define TENSORREDUCE_TENSOR_IO_SAFETENSORS_WIDEN_H_

#include <string_view>

#include "absl/strings/cord.h"
#include "tensor/dtype.h"

namespace tensorreduce {

struct WidenedType {
  // In .safetensors, and in ml_dtypes.
  std::string_view code;
  std::string_view name;
  // 8, or 4 for two elements a byte, the first in the low half.
  int bits;
  // Twice as wide.
  DType wide;
  double (*value)(int element);
};

// Null for any other code.
const WidenedType* FindWidenedType(std::string_view code);

// The elements of `bytes`, as `type.wide`.
absl::Cord Widen(const WidenedType& type, const absl::Cord& bytes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_SAFETENSORS_WIDEN_H_
