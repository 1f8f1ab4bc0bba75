#include "tensor/scalar.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <type_traits>

namespace tensorreduce {
namespace {

// A double that rounds to any narrower float as `value` itself would: bits beyond the 53rd are
// kept as one sticky bit, so that rounding twice can't move a near-tie onto the tie.
double RoundToOdd(Int128 value) {
  const bool negative = value < 0;
  auto magnitude = static_cast<unsigned __int128>(value);
  if (negative) magnitude = -magnitude;
  int exponent = 0;
  for (; magnitude >> 53 != 0; ++exponent) magnitude = magnitude >> 1 | (magnitude & 1);
  const double rounded = std::ldexp(static_cast<double>(static_cast<int64_t>(magnitude)), exponent);
  return negative ? -rounded : rounded;
}

template <typename T>
std::optional<T> Convert(const Scalar& x) {
  if constexpr (std::is_same_v<T, double>) {
    return x.ToDouble();
  } else if constexpr (kIsFloat<T>) {
    return RoundTo<T>(x.is_float() ? x.ToDouble() : RoundToOdd(x.integer()));
  } else {
    const double real = x.is_float() ? x.ToDouble() : 0;
    if (real != std::trunc(real) || std::fabs(real) > 0x1p64) return std::nullopt;
    const Int128 whole = x.is_float() ? static_cast<Int128>(real) : x.integer();
    using Limits = std::numeric_limits<decltype(ValueOf(T{}))>;
    if (whole < Limits::min() || whole > Limits::max()) return std::nullopt;
    return std::bit_cast<T>(static_cast<UnsignedOfSize<sizeof(T)>>(whole));
  }
}

}  // namespace

Scalar Scalar::Load(DType dtype, const void* element) {
  return VisitDType(dtype, [&]<typename T>(TypeTag<T>) {
    T x;
    std::memcpy(&x, element, sizeof x);
    if constexpr (kIsFloat<T>) {
      return Float(ValueOf(x));
    } else {
      return Integer(ValueOf(x));
    }
  });
}

bool Scalar::Store(DType dtype, void* element) const {
  return VisitDType(dtype, [&]<typename T>(TypeTag<T>) {
    const std::optional<T> converted = Convert<T>(*this);
    if (converted) std::memcpy(element, &*converted, sizeof(T));
    return converted.has_value();
  });
}

}  // namespace tensorreduce
