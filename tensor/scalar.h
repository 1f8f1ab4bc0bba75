// One number of any dtype, held exactly, on the host or the device.
//
//   Scalar x = Scalar::Load(DType::kUint64, bytes);
//   if (!x.Store(DType::kInt8, out)) return absl::OutOfRangeError(...);

#ifndef TENSORREDUCE_TENSOR_SCALAR_H_
#define TENSORREDUCE_TENSOR_SCALAR_H_

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "tensor/dtype.h"

namespace tensorreduce {

using Int128 = __int128;

// On the host these need no alignment.
template <typename T>
TR_HOST_DEVICE T LoadAs(const void* from) {
#ifdef __CUDA_ARCH__
  return *static_cast<const T*>(from);
#else
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
#endif
}
template <typename T>
TR_HOST_DEVICE void StoreAs(void* to, const T& value) {
#ifdef __CUDA_ARCH__
  *static_cast<T*>(to) = value;
#else
  std::memcpy(to, &value, sizeof value);
#endif
}

class Scalar {
 public:
  static constexpr Scalar Float(double value) { return {true, value, 0}; }
  static constexpr Scalar Integer(Int128 value) { return {false, 0, value}; }
  // Reads one element. A bool is the integer 0 or 1.
  TR_HOST_DEVICE static Scalar Load(DType dtype, const void* element) {
    return VisitDType(dtype, [&]<typename T>(TypeTag<T>) {
      if constexpr (kIsFloat<T>) {
        return Float(ValueOf(LoadAs<T>(element)));
      } else {
        return Integer(ValueOf(LoadAs<T>(element)));
      }
    });
  }

  constexpr bool is_float() const { return is_float_; }
  TR_HOST_DEVICE bool is_nan() const { return is_float_ && std::isnan(float_); }
  // Requires !is_float().
  constexpr Int128 integer() const { return integer_; }
  TR_HOST_DEVICE double ToDouble() const {
    return is_float_ ? float_ : static_cast<double>(integer_);
  }

  // Writes one element, rounding once to a float dtype. Returns false, and writes nothing, when an
  // integer or bool dtype can't hold the value exactly.
  [[nodiscard]] TR_HOST_DEVICE bool Store(DType dtype, void* element) const {
    if (IsFloat(dtype)) {
      StoreFloat(is_float_ || dtype == DType::kFloat64 ? ToDouble() : RoundToOdd(), dtype, element);
      return true;
    }
    if (is_float_ && (float_ != std::trunc(float_) || std::fabs(float_) > 0x1p64)) return false;
    const Int128 whole = is_float_ ? static_cast<Int128>(float_) : integer_;
    return VisitDType(dtype, [&]<typename T>(TypeTag<T>) {
      if constexpr (kIsFloat<T>) {
        return false;
      } else {
        using Limits = std::numeric_limits<decltype(ValueOf(T{}))>;
        const bool fits = whole >= Limits::min() && whole <= Limits::max();
        if (fits) StoreAs(element, static_cast<UnsignedOfSize<sizeof(T)>>(whole));
        return fits;
      }
    });
  }

  // `dtype` is a float.
  TR_HOST_DEVICE static void StoreFloat(double value, DType dtype, void* element) {
    VisitDType(dtype, [&]<typename T>(TypeTag<T>) {
      if constexpr (kIsFloat<T>) StoreAs(element, RoundTo<T>(value));
    });
  }

 private:
  constexpr Scalar(bool is_float, double real, Int128 integer)
      : is_float_(is_float), float_(real), integer_(integer) {}

  // A double that rounds to any narrower float as the integer itself would: bits beyond the 53rd
  // are kept as one sticky bit, so that rounding twice can't move a near-tie onto the tie.
  TR_HOST_DEVICE double RoundToOdd() const {
    auto magnitude = static_cast<unsigned __int128>(integer_);
    double scale = 1;
    if (integer_ < 0) {
      magnitude = -magnitude;
      scale = -1;
    }
    for (; magnitude >> 53 != 0; scale *= 2) magnitude = magnitude >> 1 | (magnitude & 1);
    return static_cast<double>(static_cast<int64_t>(magnitude)) * scale;
  }

  bool is_float_;
  double float_;
  Int128 integer_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_SCALAR_H_
