// Element types that C++ lacks: the narrow floats, and a bool that may be any byte.
//
//   Float16 h = Float16::FromDouble(0.1);  // Rounded once, to nearest even.
//   float f = static_cast<float>(h);       // Exact.

#ifndef TENSORREDUCE_TENSOR_ELEMENTS_H_
#define TENSORREDUCE_TENSOR_ELEMENTS_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "tensor/portable.h"

namespace tensorreduce {

template <int kBytes>
using UnsignedOfSize = std::conditional_t<
    kBytes == 1, uint8_t,
    std::conditional_t<kBytes == 2, uint16_t, std::conditional_t<kBytes == 4, uint32_t, uint64_t>>>;

// Any non-zero byte is true.
struct Bool {
  uint8_t bits;

  TR_HOST_DEVICE explicit operator bool() const { return bits != 0; }
};

// A binary float of at most 16 bits. A format without infinity (E4M3FN) uses its top exponent for
// numbers, apart from the all-ones NaN.
template <int kExponentBits, int kMantissaBits, bool kHasInfinity = true>
struct NarrowFloat {
  using Bits = UnsignedOfSize<(1 + kExponentBits + kMantissaBits) / 8>;
  static constexpr uint32_t kSign = 1U << (kExponentBits + kMantissaBits);
  static constexpr uint32_t kNan = kSign - 1;
  // The greatest magnitude that is not a NaN: infinity, where there is one.
  static constexpr uint32_t kGreatest = kHasInfinity ? kSign - (1U << kMantissaBits) : kNan - 1;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;

  Bits bits;

  // Rounds to nearest even. Overflow gives infinity, or NaN where there is none.
  TR_HOST_DEVICE static NarrowFloat FromDouble(double x) {
    constexpr int64_t kOverflow = kHasInfinity ? kGreatest : kNan;
    // A GPU's fabs leaves a NaN's sign as it is.
    const int64_t wide = std::bit_cast<int64_t>(x) & INT64_MAX;
    const int64_t exponent = std::max<int64_t>((wide >> 52) - 1023, 1 - kBias);
    int64_t magnitude = std::isnan(x) ? kNan : kOverflow;
    if (exponent <= kBias + 1) {
      // The last place of this number is that of the result, so adding it does the rounding.
      const int64_t rounder = (exponent + 1023 + 52 - kMantissaBits) << 52;
      const int64_t units =
          std::bit_cast<int64_t>(std::fabs(x) + std::bit_cast<double>(rounder)) - rounder;
      // `units` includes the leading one, so a carry out of the mantissa raises the exponent.
      magnitude = std::min(((exponent + kBias - 1) << kMantissaBits) + units, int64_t{kOverflow});
    }
    return {static_cast<Bits>(magnitude | (std::signbit(x) ? kSign : 0))};
  }

  TR_HOST_DEVICE explicit operator float() const {
    if constexpr (kExponentBits == 8) {
      return std::bit_cast<float>(uint32_t{bits} << 16);
    } else {
#ifdef __CUDA_ARCH__
      return ViaHardwareHalf();
#else
      const uint32_t magnitude = bits & kNan;
      uint32_t wide = (magnitude << (23 - kMantissaBits)) + ((127U - kBias) << 23);
      if (magnitude < (1U << kMantissaBits)) {
        constexpr float kUnit = 1.0F / (1U << (kBias - 1 + kMantissaBits));
        wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * kUnit);
      }
      if (kHasInfinity && magnitude == kGreatest) wide = 0x7f800000;
      if (magnitude > kGreatest) wide = 0x7fc00000;
      return std::bit_cast<float>(wide | (bits & kSign) << (31 - kExponentBits - kMantissaBits));
#endif
    }
  }

 private:
#ifdef __CUDA_ARCH__
  __device__ __forceinline__ float ViaHardwareHalf() const {
    uint16_t half = bits;
    float scale = 1;
    if constexpr (!kHasInfinity) {
#if __CUDA_ARCH__ >= 890
      uint32_t pair;
      asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(half));
      half = static_cast<uint16_t>(pair);
#else
      half = (bits & kNan) == kNan ? 0x7e00 : (bits & kSign) << 8 | (bits & kNan) << 7;
      scale = 1 << (15 - kBias);
#endif
    } else if constexpr (sizeof(Bits) == 1) {
      half = bits << 8;
    }
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(half));
    return kHasInfinity ? wide : wide * scale;
  }
#endif
};

using Float16 = NarrowFloat<5, 10>;
using BFloat16 = NarrowFloat<8, 7>;
using Float8E4M3FN = NarrowFloat<4, 3, false>;
using Float8E5M2 = NarrowFloat<5, 2>;

template <typename T>
inline constexpr bool kIsNarrowFloat = requires { T::kBias; };
template <typename T>
inline constexpr bool kIsFloat = std::is_floating_point_v<T> || kIsNarrowFloat<T>;

// The built-in value of an element: a float for a narrow float, a bool for a Bool.
template <typename T>
TR_HOST_DEVICE auto ValueOf(T element) {
  if constexpr (kIsNarrowFloat<T>) {
    return static_cast<float>(element);
  } else if constexpr (std::is_same_v<T, Bool>) {
    return static_cast<bool>(element);
  } else {
    return element;
  }
}

// Rounds once to the float type T.
template <typename T>
TR_HOST_DEVICE T RoundTo(double x) {
  if constexpr (kIsNarrowFloat<T>) {
    return T::FromDouble(x);
  } else {
    return static_cast<T>(x);
  }
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_ELEMENTS_H_
