// sum, abssum and mean: the exact result rounded once, or else a doubt.

#ifndef TENSORREDUCE_KERNELS_OPS_SUM_H_
#define TENSORREDUCE_KERNELS_OPS_SUM_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/estimate.h"
#include "kernels/ops/integer_cell.h"
#include "kernels/ops/reducer.h"
#include "kernels/ops/running_sum.h"
#include "kernels/ops/sum_join.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// How far the exponents of n elements may lie apart for a float of `bits` to hold any sum of them.
template <typename T>
constexpr int ExactSpread(int n, int bits = 53) {
  return bits - (std::is_same_v<T, float> ? 24 : 8) - std::countr_zero(static_cast<unsigned>(n));
}
// The other narrow floats have too small a range to exceed that.
template <typename T>
inline constexpr bool kHasWideRange = std::is_same_v<T, float> || std::is_same_v<T, BFloat16>;

// What the sums of floats have in common.
template <typename Real>
class FloatSumOptions : public ReducerDefaults {
 public:
  using Result = Real;
  static constexpr bool kJoinsInColumns = true;
  static constexpr bool kDoubts = true;

  explicit FloatSumOptions(const ReducerSpec& spec)
      : count_(spec.count),
        divisor_(EstimateOfInteger(spec.count)),
        keep_(spec.op == Op::kAbsSum ? ~kSignBit<Real> : kElementMask<Real>),
        mean_(spec.op == Op::kMean) {}

  // The bits of an element that count: all but the sign, for abssum.
  WordOf<Real> keep() const { return keep_; }
  TR_HOST_DEVICE bool mean() const { return mean_; }
  // If no element is omitted.
  TR_HOST_DEVICE const Denominator& divisor() const { return divisor_; }

 protected:
  TR_HOST_DEVICE Real Map(Real x) const { return FromWord<Real>(ToWord(x) & keep_); }
  TR_HOST_DEVICE bool Round(Estimate sum, int64_t omitted, Real& result) const {
    if (mean_)
      sum =
          (omitted == 0 ? divisor_ : Denominator(EstimateOfInteger(count_ - omitted))).MeanOf(sum);
    return RoundSurely(sum, result);
  }

  int64_t count_;

 private:
  Denominator divisor_;
  WordOf<Real> keep_;
  bool mean_;
};

struct alignas(16) FloatSumPartial {
  Estimate sum;
  int64_t omitted;
};

template <typename Real>
class FloatSumAlgebra : public FloatSumOptions<Real> {
 public:
  using Algebra = FloatSumAlgebra;
  using Partial = FloatSumPartial;

  explicit FloatSumAlgebra(const ReducerSpec& spec)
      : FloatSumOptions<Real>(spec), skip_nan_(spec.skip_nan) {}

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const {
    return {a.sum + b.sum, a.omitted + b.omitted};
  }
  TR_HOST_DEVICE bool Settle(Partial p, Real& result) const {
    return this->Round(p.sum, p.omitted, result);
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    use(SumCell{p.sum, this->count_ - p.omitted});
  }
  // For elements that were given less than exactly.
  TR_HOST_DEVICE void Loosen(Partial& p, double slack) const {
    p.sum = p.sum + Estimate{0, 0, slack};
  }

 protected:
  bool skip_nan_;
};

template <typename Real, int N>
TR_HOST_DEVICE_OUTLINED Estimate AddSingly(Estimate sum, Run<Real, N> run) {
  for (int i = 0; i < N; ++i) sum = sum + double{run[i]};
  return sum;
}

template <typename T>
struct FloatSum : FloatSumAlgebra<decltype(ValueOf(T{}))> {
  using Element = T;
  using Real = decltype(ValueOf(T{}));
  using FloatSumAlgebra<Real>::FloatSumAlgebra;

  template <int N>
  TR_HOST_DEVICE void Fold(FloatSumPartial& p, const Run<T, N>& run, Position) const {
    Run<Real, N> terms;
    TR_UNROLL
    for (int i = 0; i < N; ++i) terms.words[i] = ToWord(this->Map(run[i]));
    if (this->skip_nan_) {
      p.omitted += TreeSum<N>([&](int i) { return std::isnan(terms[i]) ? 1 : 0; });
      TR_UNROLL
      for (int i = 0; i < N; ++i) terms.words[i] = std::isnan(terms[i]) ? 0 : terms.words[i];
    }
    if constexpr (std::is_same_v<T, double>) {
      Estimate sum = p.sum;
      TR_UNROLL
      for (int i = 0; i < N; ++i) sum = sum.Plus(terms[i]);
      p.sum = sum.IsBounded() ? sum : AddSingly(p.sum, terms);
    } else if (AddsExactly(terms)) [[likely]] {
      p.sum = p.sum + TreeSum<N>([&](int i) { return double{terms[i]}; });
    } else {
      p.sum = AddSingly(p.sum, terms);
    }
  }

 private:
  template <int N>
  TR_HOST_DEVICE static bool AddsExactly(const Run<float, N>& terms) {
    if constexpr (N == 1 || !kHasWideRange<T>) {
      return true;
    } else {
      const uint32_t top = TreeMax<N>([&](int i) { return terms.words[i] << 1; });
      // Less one, a zero is never the least.
      const uint32_t bottom = Tree<N>([&](int i) { return (terms.words[i] << 1) - 1; },
                                      [](uint32_t a, uint32_t b) { return std::min(a, b); });
      constexpr int kSpread = ExactSpread<T>(N);
      return top >> 24 <= (bottom >> 24) + kSpread;
    }
  }
};

template <typename Total>
class IntegerSumAlgebra : public ReducerDefaults {
 public:
  using Algebra = IntegerSumAlgebra;
  using Partial = Total;
  using Result = uint64_t;
  static constexpr bool kDoubts = true;

  explicit IntegerSumAlgebra(const ReducerSpec& spec)
      : abs_(spec.op == Op::kAbsSum),
        mean_(spec.op == Op::kMean),
        wrap_(spec.wrap),
        out_(spec.out_dtype),
        count_(spec.count),
        divisor_(EstimateOfInteger(spec.count)) {}

  TR_HOST_DEVICE Partial Identity() const { return 0; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a + b; }
  // The recount of a sum that doesn't fit reports it.
  TR_HOST_DEVICE bool Settle(Partial p, Result& result) const {
    result = static_cast<Result>(p);
    if (!mean_) return sizeof p == sizeof result || wrap_ || FitsAWord(p, out_);
    double mean = 0;
    const bool settled = RoundSurely(divisor_.MeanOf(EstimateOfInteger(p)), mean);
    result = ToWord(mean);
    return settled;
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    use(SumCell{EstimateOfInteger(p), count_});
  }

  TR_HOST_DEVICE bool abs() const { return abs_; }
  bool mean() const { return mean_; }
  bool wraps() const { return wrap_; }
  const Denominator& divisor() const { return divisor_; }

 private:
  bool abs_;
  bool mean_;
  bool wrap_;
  DType out_;
  int64_t count_;
  Denominator divisor_;
};

template <typename T>
struct IntegerSum : IntegerSumAlgebra<std::conditional_t<sizeof(T) <= 2, int64_t, Int128>> {
  using Element = T;
  using IntegerSum::IntegerSumAlgebra::IntegerSumAlgebra;
  // Wide enough for one run.
  using RunSum = std::conditional_t<sizeof(T) <= 2, int32_t,
                                    std::conditional_t<sizeof(T) == 4, int64_t, Int128>>;

  template <int N>
  TR_HOST_DEVICE void Fold(typename IntegerSum::Partial& p, const Run<T, N>& run, Position) const {
    if constexpr (std::is_signed_v<T>) {
      if (this->abs()) {
        p += TreeSum<N>([&](int i) { return run[i] < 0 ? -RunSum{run[i]} : RunSum{run[i]}; });
        return;
      }
    }
    p += TreeSum<N>([&](int i) { return RunSum{run[i]}; });
  }
};

struct SumFamily {
  using ScanKernels = RunningSumFamily;
  template <typename T>
  using Reducer = std::conditional_t<kIsFloat<T>, FloatSum<T>, IntegerSum<T>>;
  template <typename T>
  using Cell = void;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_SUM_H_
