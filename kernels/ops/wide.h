// Arithmetic beyond float64: Pair has twice its precision, and Wide has no overflow or underflow.

#ifndef TENSORREDUCE_KERNELS_OPS_WIDE_H_
#define TENSORREDUCE_KERNELS_OPS_WIDE_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "tensor/portable.h"

namespace tensorreduce {

// Fused on the device, where that is free; the baseline CPU would need a library call.
template <typename Real>
TR_HOST_DEVICE Real MulAdd(Real a, Real b, Real c) {
#ifdef __CUDA_ARCH__
  return std::fma(a, b, c);
#else
  return a * b + c;
#endif
}

// The square root as a Real. A GPU is several times quicker at one in float32.
template <typename Real>
TR_HOST_DEVICE Real RootAs(double x) {
#ifdef __CUDA_ARCH__
  if (sizeof(Real) == 4 && x > 0x1p-120 && x < 0x1p120) [[likely]]
    return std::sqrt(static_cast<float>(x));
#endif
  return static_cast<Real>(std::sqrt(x));
}

// The unevaluated sum hi + lo.
struct Pair {
  double hi;
  double lo;

  // `lo` means nothing once `hi` is infinite.
  TR_HOST_DEVICE explicit operator double() const { return std::isfinite(hi) ? hi + lo : hi; }
};

// Knuth's TwoSum: a + b and its rounding error.
TR_HOST_DEVICE Pair ExactSum(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}
// a * b and its rounding error, if neither leaves the normal range.
TR_HOST_DEVICE Pair ExactProduct(double a, double b) {
  const double product = a * b;
  return {product, std::fma(a, b, -product)};
}
TR_HOST_DEVICE Pair operator+(Pair a, double b) {
  const Pair sum = ExactSum(a.hi, b);
  return {sum.hi, sum.lo + a.lo};
}
TR_HOST_DEVICE Pair operator+(Pair a, Pair b) { return Pair{a.hi, a.lo + b.lo} + b.hi; }
TR_HOST_DEVICE Pair operator*(Pair a, double b) {
  const Pair product = ExactProduct(a.hi, b);
  return {product.hi, product.lo + a.lo * b};
}

// hi + lo as a float64. For a `narrow` float it is rounded to odd, so that rounding again gives
// what rounding once would.
TR_HOST_DEVICE double Rounded(Pair value, bool narrow) {
  if (!narrow) return value.hi + value.lo;
  const Pair sum = ExactSum(value.hi, value.lo);
  const auto bits = std::bit_cast<int64_t>(sum.hi);
  if (sum.lo == 0 || (bits & 1) != 0 || !std::isfinite(sum.hi)) return sum.hi;
  return std::bit_cast<double>(bits + (std::signbit(sum.lo) == std::signbit(sum.hi) ? 1 : -1));
}

// pair * 2^exponent. The exponent stays 0 for magnitudes of everyday size.
struct Wide {
  // Sums below this are clear of overflow in every step of ExactSum.
  static constexpr double kLarge = 0x1p1000;

  Pair pair;
  int64_t exponent;

  // Whether stored bytes can be a Wide. Squares and weights reach exponents of a few thousand.
  TR_HOST_DEVICE bool Valid() const { return exponent > -(1 << 16) && exponent < (1 << 16); }
  TR_HOST_DEVICE explicit operator double() const { return Scaled(double(pair), exponent); }

  TR_HOST_DEVICE static double Scaled(double x, int64_t exponent) {
    constexpr int64_t kBeyond = 1 << 12;
    return exponent == 0
               ? x
               : std::ldexp(x, static_cast<int>(std::clamp(exponent, -kBeyond, +kBeyond)));
  }
  // The same value with another exponent.
  TR_HOST_DEVICE Wide At(int64_t other) const {
    return {{Scaled(pair.hi, exponent - other), Scaled(pair.lo, exponent - other)}, other};
  }
  TR_HOST_DEVICE bool IsZero() const { return pair.hi == 0 && pair.lo == 0; }
  // The exponent that brings a finite value's pair near 1.
  TR_HOST_DEVICE int64_t Magnitude() const {
    return IsZero() ? 0 : exponent + std::ilogb(std::fmax(std::fabs(pair.hi), std::fabs(pair.lo)));
  }
};

TR_HOST_DEVICE Wide AsWide(double x) { return {{x, 0}, 0}; }
TR_HOST_DEVICE Wide AsWide(Pair x) { return {x, 0}; }
TR_HOST_DEVICE Wide AsWide(Wide x) { return x; }

TR_HOST_DEVICE_OUTLINED Wide AddRescaled(Wide a, Wide b) {
  if (!std::isfinite(a.pair.hi) || !std::isfinite(b.pair.hi)) {
    return {{a.pair.hi + b.pair.hi, 0}, 0};
  }
  const bool b_leads = a.IsZero() || (!b.IsZero() && b.Magnitude() > a.Magnitude());
  int64_t exponent = (b_leads ? b : a).Magnitude();
  if (exponent > -900 && exponent < 900) exponent = 0;
  return {a.At(exponent).pair + b.At(exponent).pair, exponent};
}

TR_HOST_DEVICE Wide operator+(Wide a, Wide b) {
  const Pair sum = a.pair + b.pair;
  if (a.exponent == b.exponent && std::fabs(sum.hi) < Wide::kLarge) return {sum, a.exponent};
  return AddRescaled(a, b);
}

// `factor` is finite.
TR_HOST_DEVICE_OUTLINED Wide operator*(Wide a, double factor) {
  if (!std::isfinite(a.pair.hi)) return {{a.pair.hi * factor, 0}, 0};
  int shift = 0;
  const double fraction = std::frexp(factor, &shift);
  const Wide unit = a.At(a.Magnitude());
  return AddRescaled({unit.pair * fraction, unit.exponent + shift}, Wide{});
}

TR_HOST_DEVICE Wide Square(double x) {
  return std::isfinite(x) ? Wide{{x, 0}, 0} * x : Wide{{x * x, 0}, 0};
}

TR_HOST_DEVICE Wide Sqrt(Wide a) {
  return {{std::sqrt(double(a.pair) * ((a.exponent & 1) != 0 ? 2 : 1)), 0}, a.exponent >> 1};
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_WIDE_H_
