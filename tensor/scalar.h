// One number of any dtype, held exactly.
//
//   Scalar x = Scalar::Load(DType::kUint64, bytes);
//   if (!x.Store(DType::kInt8, out)) return absl::OutOfRangeError(...);

#ifndef TENSORREDUCE_TENSOR_SCALAR_H_
#define TENSORREDUCE_TENSOR_SCALAR_H_

#include <cmath>
#include <cstdint>

#include "tensor/dtype.h"

namespace tensorreduce {

using Int128 = __int128;

class Scalar {
 public:
  static constexpr Scalar Float(double value) { return {true, value, 0}; }
  static constexpr Scalar Integer(Int128 value) { return {false, 0, value}; }
  // Reads one element, which need not be aligned. A bool is the integer 0 or 1.
  static Scalar Load(DType dtype, const void* element);

  bool is_float() const { return is_float_; }
  bool is_nan() const { return is_float_ && std::isnan(float_); }
  // Requires !is_float().
  Int128 integer() const { return integer_; }
  double ToDouble() const { return is_float_ ? float_ : static_cast<double>(integer_); }

  // Writes one element, rounding once to a float dtype. Returns false, and writes nothing, when an
  // integer or bool dtype can't hold the value exactly.
  [[nodiscard]] bool Store(DType dtype, void* element) const;

 private:
  constexpr Scalar(bool is_float, double real, Int128 integer)
      : is_float_(is_float), float_(real), integer_(integer) {}

  bool is_float_;
  double float_;
  Int128 integer_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_SCALAR_H_
