// logsumexp, in one pass: reference + log(sum of exp(x - reference)).
//
// The reference is an element near the greatest. It moves only when an element exceeds it by more
// than kSlack, so rescaling is rare and its rounding errors can't pile up on rising data.

#ifndef TENSORREDUCE_KERNELS_OPS_LOGSUMEXP_H_
#define TENSORREDUCE_KERNELS_OPS_LOGSUMEXP_H_

#include <cmath>
#include <numbers>
#include <type_traits>

#include "kernels/ops/reducer.h"
#include "kernels/ops/wide.h"
#include "tensor/scalar.h"

namespace tensorreduce {

template <typename Real>
struct alignas(sizeof(Real) == 4 ? 16 : 8) ScaledSum {
  static constexpr Real kSlack = 4;

  std::conditional_t<sizeof(Real) == 4, double, Pair> sum;
  Real reference;

  TR_HOST_DEVICE static ScaledSum Empty() { return {{}, -INFINITY}; }

  // exp(x - reference), taking equal infinities to be equal.
  TR_HOST_DEVICE Real Term(Real x) const { return x == reference ? 1 : std::exp(x - reference); }

  TR_HOST_DEVICE void Cover(Real x) {
    if (x > reference + kSlack) {
      sum = sum * (reference == -INFINITY ? 0 : double{std::exp(reference - x)});
      reference = x;
    }
  }

  TR_HOST_DEVICE static ScaledSum Combine(ScaledSum a, ScaledSum b) {
    const bool swap = b.reference > a.reference + kSlack;
    const ScaledSum high = swap ? b : a;
    const ScaledSum low = swap ? a : b;
    return {high.sum + low.sum * double{high.Term(low.reference)}, high.reference};
  }

  TR_HOST_DEVICE Real Value() const { return reference + std::log(static_cast<Real>(double(sum))); }
};

struct LogSumExpCell {
  ScaledSum<double> total;

  TR_HOST_DEVICE static LogSumExpCell Combine(LogSumExpCell a, LogSumExpCell b,
                                              const ReducerSpec&) {
    return {ScaledSum<double>::Combine(a.total, b.total)};
  }
  TR_HOST_DEVICE static LogSumExpCell FromResult(double result) {
    if (std::isnan(result)) return LogSumExpCell{{{NAN, 0}, 0}};
    return LogSumExpCell{{{1, 0}, result}};
  }
  TR_HOST_DEVICE Scalar Finish(const ReducerSpec&) const { return Scalar::Float(total.Value()); }
};

template <typename Real>
struct LogSumExpAlgebra : ReducerDefaults {
  using Algebra = LogSumExpAlgebra;
  using Partial = ScaledSum<Real>;
  using Result = Real;
  static constexpr bool kScans = true;

  TR_HOST_DEVICE Partial Identity() const { return Partial::Empty(); }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return Partial::Combine(a, b); }
  TR_HOST_DEVICE Result Finish(Partial p) const { return p.Value(); }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    use(LogSumExpCell{{Pair{} + p.sum, p.reference}});
  }
};

template <typename T>
class LogSumExp : public LogSumExpAlgebra<decltype(ValueOf(T{}))> {
 public:
  using Element = T;
  using Real = decltype(ValueOf(T{}));

  explicit LogSumExp(const ReducerSpec& spec) : skip_nan_(spec.skip_nan) {}

  template <int N>
  TR_HOST_DEVICE void Fold(ScaledSum<Real>& p, const Run<T, N>& run, Position) const {
    p.Cover(Tree<N>([&](int i) { return run[i]; }, [](Real a, Real b) { return Greater(a, b); }));
    Real sum = TreeSum<N>([&](int i) { return QuickExp(run[i] - p.reference); });
    if (std::isnan(sum)) [[unlikely]]
      sum = SumSingly(run, p.reference, skip_nan_);
    p.sum = p.sum + double{sum};
  }

 private:
  // For a run that met a NaN, or an infinity less itself.
  template <int N>
  TR_HOST_DEVICE static Real SumSingly(Run<T, N> run, Real reference, bool skip_nan) {
    return TreeSum<N>([&](int i) -> Real {
      if (Skips(skip_nan, run[i])) return 0;
      return run[i] == reference ? 1 : QuickExp(run[i] - reference);
    });
  }

  // Ignores a NaN.
  TR_HOST_DEVICE static Real Greater(Real a, Real b) {
#ifdef __CUDA_ARCH__
    return std::fmax(a, b);
#else
    return a > b || std::isnan(b) ? a : b;
#endif
  }

  // The sum is at least 1, so how a tiny term is rounded makes no difference.
  TR_HOST_DEVICE static Real QuickExp(Real x) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Real) == 4) {
      float power;
      asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504F));
      return power;
    } else {
      // Adding this leaves the nearest whole number, biased as an exponent, in the last bits.
      constexpr double kRounder = 0x1.8p52 + 1023;
      x = x < -700 ? -700 : x;
      const double power = std::fma(x, std::numbers::log2e, kRounder);
      const double rest = std::fma(kRounder - power, std::numbers::ln2, x);
      double series = 0;
      const auto horner = [&](auto... factorials) {
        ((series = std::fma(series, rest, 1.0 / factorials)), ...);
      };
      horner(39916800, 3628800, 362880, 40320, 5040, 720, 120, 24, 6, 2, 1, 1);
      return series * __hiloint2double(__double2loint(power) << 20, 0);
    }
#else
    return std::exp(x);
#endif
  }

  bool skip_nan_;
};

struct LogSumExpFamily {
  template <typename T>
  using Reducer = std::conditional_t<kIsFloat<T>, LogSumExp<T>, void>;
  template <typename T>
  using Cell = LogSumExpCell;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_LOGSUMEXP_H_
