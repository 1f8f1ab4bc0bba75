// A sum in two float64 words, which knows how much it has lost. Everyday data loses nothing, or too
// little to matter to the rounded result. Where that can't be shown, the output is recounted
// (recount.h).

#ifndef TENSORREDUCE_KERNELS_OPS_ESTIMATE_H_
#define TENSORREDUCE_KERNELS_OPS_ESTIMATE_H_

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/wide.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// The true value is within about `slack` of hi + lo. If it is not finite, `hi` is that value and
// the rest is zero.
struct Estimate {
  double hi;
  double lo;
  double slack;

  TR_HOST_DEVICE static Estimate Unknown() { return {0, 0, INFINITY}; }

  TR_HOST_DEVICE bool IsExact() const { return slack == 0; }
  TR_HOST_DEVICE bool IsDouble() const { return slack == 0 && lo == 0; }
  // False after an overflow, and for a value that is unknown.
  TR_HOST_DEVICE bool IsBounded() const { return slack < INFINITY; }

  // Right only if it is bounded.
  TR_HOST_DEVICE Estimate Plus(double x) const {
    const Pair high = ExactSum(hi, x);
    const Pair low = ExactSum(lo, high.lo);
    return {high.hi, low.hi, slack + std::fabs(low.lo)};
  }
};

// `sum`, unless adding `a` and `b` to make it met an infinity or a NaN.
TR_HOST_DEVICE Estimate Checked(Estimate sum, double a, double b) {
  if (sum.IsBounded()) return sum;
  return std::isfinite(a) && std::isfinite(b) ? Estimate::Unknown() : Estimate{a + b, 0, 0};
}

TR_HOST_DEVICE Estimate operator+(Estimate a, double x) {
  const Pair high = ExactSum(a.hi, x);
  if (high.lo == 0) [[likely]]
    return {high.hi, a.lo, a.slack};
  return Checked(a.Plus(x), a.hi, x);
}

TR_HOST_DEVICE Estimate operator+(Estimate a, Estimate b) {
  const Pair high = ExactSum(a.hi, b.hi);
  if (high.lo == 0 && b.lo == 0) [[likely]]
    return {high.hi, a.lo, a.slack + b.slack};
  const Pair lows = ExactSum(a.lo, b.lo);
  const Pair low = ExactSum(lows.hi, high.lo);
  return Checked({high.hi, low.hi, a.slack + b.slack + std::fabs(lows.lo) + std::fabs(low.lo)},
                 a.hi, b.hi);
}

// Below this, the rounding error of a product or a quotient may itself underflow.
inline constexpr double kLeastExact = 0x1p-900;

// `result` is a product or a quotient of `x`.
TR_HOST_DEVICE bool Underflows(double x, double result) {
  return x != 0 && std::fabs(result) < kLeastExact;
}

// `weight` is finite and positive.
TR_HOST_DEVICE_OUTLINED Estimate operator*(Estimate a, double weight) {
  if (!std::isfinite(a.hi)) return a;
  const Pair high = ExactProduct(a.hi, weight);
  const Pair lows = ExactProduct(a.lo, weight);
  const Pair low = ExactSum(lows.hi, high.lo);
  const Estimate product = {high.hi, low.hi,
                            a.slack * weight + std::fabs(lows.lo) + std::fabs(low.lo)};
  const bool lost = Underflows(a.hi, high.hi) || Underflows(a.lo, lows.hi) ||
                    Underflows(a.slack, a.slack * weight);
  return product.IsBounded() && !lost ? product : Estimate::Unknown();
}

TR_HOST_DEVICE_OUTLINED Estimate Divide(Estimate a, Estimate divisor) {
  if (!std::isfinite(a.hi)) return a;
  const Pair n = ExactSum(a.hi, a.lo);
  const Pair d = ExactSum(divisor.hi, divisor.lo);
  if (divisor.IsExact() && !(d.hi > 0)) return {NAN, 0, 0};
  const double q = n.hi / d.hi;
  if (!(std::fabs(q) < Wide::kLarge && d.hi > 0x1p-500 && d.hi < 0x1p500 &&
        divisor.slack < d.hi * 0x1p-60) ||
      Underflows(n.hi, n.hi) || Underflows(n.hi, q)) {
    return Estimate::Unknown();
  }
  const Pair rest = ExactSum(std::fma(-q, d.hi, n.hi), n.lo);
  const double more = (rest.hi - q * d.lo) / d.hi;
  const bool exact = a.IsExact() && divisor.IsExact() && (q == 0 || d.lo == 0) && rest.lo == 0 &&
                     std::fma(more, d.hi, -rest.hi) == 0 && !Underflows(rest.hi, rest.hi) &&
                     !Underflows(rest.hi, more);
  if (exact) return {q, more, 0};
  return {q, more,
          (a.slack + std::fabs(q) * divisor.slack) / d.hi + std::fabs(q) * 0x1p-100 + 0x1p-1020};
}

// What a mean divides by.
class Denominator {
 public:
  TR_HOST_DEVICE explicit Denominator(Estimate value) : value_(value), reciprocal_(1 / value.hi) {
    const bool few_bits = (std::bit_cast<uint64_t>(value.hi) & 0x1ffffff) == 0;
    is_short_ = value.IsDouble() && few_bits && value.hi > 0x1p-100 && value.hi < 0x1p100;
  }

  // It has at most 28 bits. Times a tie of a narrower float it is then a float64, so a quotient is
  // never rounded onto such a tie.
  TR_HOST_DEVICE bool is_short() const { return is_short_; }
  TR_HOST_DEVICE double value() const { return value_.hi; }
  TR_HOST_DEVICE double reciprocal() const { return reciprocal_; }

  // Rounded to nearest, for a short denominator and a finite `x` that is far from underflow.
  TR_HOST_DEVICE double Quotient(double x) const {
#ifdef __CUDA_ARCH__
    const double near = x * reciprocal_;
    return std::fma(std::fma(-near, value_.hi, x), reciprocal_, near);
#else
    return x / value_.hi;
#endif
  }

  // An estimate that rounds to any float as the mean does.
  TR_HOST_DEVICE Estimate MeanOf(Estimate sum) const {
    const auto moderate = [](double x) {
      return x == 0 || (std::fabs(x) > 0x1p-800 && std::fabs(x) < 0x1p800);
    };
    if (is_short_ && sum.IsDouble() && moderate(sum.hi)) [[likely]]
      return {Quotient(sum.hi), 0, 0};
    const Pair total = ExactSum(sum.hi, sum.lo);
    if (is_short_ && sum.IsExact() && moderate(total.hi)) {
      const double near = Quotient(total.hi);
      const Pair rest = ExactSum(std::fma(-near, value_.hi, total.hi), total.lo);
      if (rest.lo == 0 && moderate(rest.hi)) return {near, Quotient(rest.hi), 0};
    }
    return Divide(sum, value_);
  }

 private:
  Estimate value_;
  double reciprocal_;
  bool is_short_;
};

TR_HOST_DEVICE_OUTLINED Estimate EstimateOfLarge(Int128 x) {
  const auto hi = static_cast<double>(x);
  const Int128 rest = x - static_cast<Int128>(hi);
  const auto lo = static_cast<double>(rest);
  return {hi, lo, std::fabs(static_cast<double>(rest - static_cast<Int128>(lo)))};
}
template <typename Integer>
TR_HOST_DEVICE Estimate EstimateOfInteger(Integer x) {
  constexpr int64_t kExact = int64_t{1} << 53;
  if (x < -kExact || x > kExact) return EstimateOfLarge(x);
  return {static_cast<double>(static_cast<int64_t>(x)), 0, 0};
}
TR_HOST_DEVICE Estimate EstimateOf(Scalar x) {
  return x.is_float() ? Estimate{x.ToDouble(), 0, 0} : EstimateOfInteger(x.integer());
}

// The backends make NaNs of different signs.
TR_HOST_DEVICE double Canonical(double x) { return std::isnan(x) ? NAN : x; }

// The least and the greatest that an estimate may stand for, each as Rounded gives it.
struct Ends {
  double low;
  double high;
};
TR_HOST_DEVICE_OUTLINED Ends EndsOf(Estimate x, bool narrow) {
  if (!x.IsBounded()) return {-INFINITY, INFINITY};
  // This covers the roundings in `slack`, and those below.
  const double margin = x.IsExact() ? 0 : 2 * x.slack + std::fabs(x.lo) * 0x1p-51;
  return {Rounded({x.hi, x.lo - margin}, narrow), Rounded({x.hi, x.lo + margin}, narrow)};
}

// Rounds to a float32 or a float64. False if the true value might round to another.
template <typename Real>
TR_HOST_DEVICE bool RoundSurely(Estimate x, Real& result) {
  constexpr bool kNarrow = std::is_same_v<Real, float>;
  if (kNarrow ? x.IsDouble() : x.IsExact()) [[likely]] {
    result = static_cast<Real>(Canonical(kNarrow ? x.hi : x.hi + x.lo));
    return true;
  }
  const Ends ends = EndsOf(x, kNarrow);
  result = static_cast<Real>(ends.high);
  return static_cast<Real>(ends.low) == result && std::signbit(ends.low) == std::signbit(ends.high);
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_ESTIMATE_H_
