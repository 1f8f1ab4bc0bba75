// var and std, in one pass.
//
// Floats accumulate the sums of d and d^2, where d is the distance from a shift that lies within
// the data, so that no element costs a division. A shift that proves to lie far out moves to the
// mean.

#ifndef TENSORREDUCE_KERNELS_OPS_MOMENTS_H_
#define TENSORREDUCE_KERNELS_OPS_MOMENTS_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/estimate.h"
#include "kernels/ops/moments_cell.h"
#include "kernels/ops/reducer.h"
#include "kernels/ops/wide.h"
#include "tensor/scalar.h"

namespace tensorreduce {

struct alignas(16) ShiftedSums {
  double count;
  // Always finite. Infinities and NaNs go to `sum`, and make `squares` NaN.
  double shift;
  double sum;
  double squares;

  // The sums of value(0) ... value(N - 1). `squares` is finite only if they all are.
  template <int N, typename Value>
  TR_HOST_DEVICE static ShiftedSums Of(const Value& value, double shift) {
    ShiftedSums sums = {N, shift, value(0) - shift, 0};
    sums.squares = sums.sum * sums.sum;
    TR_UNROLL
    for (int i = 1; i < N; ++i) {
      const double d = value(i) - shift;
      sums.sum += d;
      sums.squares = MulAdd(d, d, sums.squares);
    }
    return sums;
  }

  TR_HOST_DEVICE void Add(double x) {
    const bool finite = std::isfinite(x);
    if (count == 0 && finite) shift = x;
    const double d = x - shift;
    *this = {count + 1, shift, sum + d, finite ? MulAdd(d, d, squares) : NAN};
  }

  // With value(0) ... value(N - 1) added.
  template <int N, typename Value>
  TR_HOST_DEVICE ShiftedSums With(const Value& value) const {
    const ShiftedSums run = Of<N>(value, count == 0 ? value(0) : shift);
    return {count + N, run.shift, sum + run.sum, squares + run.squares};
  }

  // Keeps Deviations() from cancelling by more than a factor of 16.
  TR_HOST_DEVICE ShiftedSums Centred() const {
    if (sum * sum > 0.9375 * count * squares) [[unlikely]]
      return About(shift + sum / count);
    return *this;
  }

  TR_HOST_DEVICE static ShiftedSums Combine(ShiftedSums a, ShiftedSums b) {
    const ShiftedSums heavy = a.count < b.count ? b : a;
    const ShiftedSums light = (a.count < b.count ? a : b).About(heavy.shift);
    return ShiftedSums{a.count + b.count, heavy.shift, heavy.sum + light.sum,
                       heavy.squares + light.squares}
        .Centred();
  }

  TR_HOST_DEVICE ShiftedSums About(double other) const {
    const double d = shift - other;
    const double moved = MulAdd(count, d, sum);
    return {count, other, moved, MulAdd(d, sum + moved, squares)};
  }

  // The sum of squared distances from the mean.
  TR_HOST_DEVICE double Deviations() const { return squares - sum * (sum / count); }

  TR_HOST_DEVICE MomentsCell ToCell(int64_t exponent) const {
    if (count == 0) return {};
    const double deviations = Deviations();
    return {count, ExactSum(shift, sum / count), deviations < 0 ? 0 : deviations / count, exponent};
  }
};

// From sums to var or std.
class Spread {
 public:
  explicit Spread(const ReducerSpec& spec)
      : count_(EstimateOfInteger(spec.count)),
        freedom_({Freedom(count_.value(), spec.correction), 0, 0}),
        correction_(spec.correction),
        root_(spec.op == Op::kStd) {}

  // These two hold if no element was skipped.
  TR_HOST_DEVICE const Denominator& count() const { return count_; }
  TR_HOST_DEVICE const Denominator& freedom() const { return freedom_; }
  TR_HOST_DEVICE bool root() const { return root_; }

  // Rounding can leave a zero slightly negative. A NaN passes through.
  TR_HOST_DEVICE double Variance(const ShiftedSums& p) const {
    if (p.count != count_.value()) [[unlikely]]
      return VarianceOfFewer(p, correction_);
    const double deviations = p.squares - p.sum * count_.Quotient(p.sum);
    return freedom_.Quotient(deviations < 0 ? 0 : deviations);
  }
  template <typename Real>
  TR_HOST_DEVICE Real Of(double variance) const {
    return root_ ? RootAs<Real>(variance) : static_cast<Real>(variance);
  }

 private:
  TR_HOST_DEVICE static double Freedom(double count, double correction) {
    return count > 0 && count > correction ? count - correction : NAN;
  }
  static TR_HOST_DEVICE_OUTLINED double VarianceOfFewer(ShiftedSums p, double correction) {
    const double deviations = p.Deviations();
    return (deviations < 0 ? 0 : deviations) / Freedom(p.count, correction);
  }

  Denominator count_;
  Denominator freedom_;
  double correction_;
  bool root_;
};

class MomentsOptions : public ReducerDefaults {
 public:
  explicit MomentsOptions(const ReducerSpec& spec) : skip_nan_(spec.skip_nan), spread_(spec) {}

  const Spread& spread() const { return spread_; }

 protected:
  bool skip_nan_;
  Spread spread_;
};

template <typename Real>
struct ShiftedAlgebra : MomentsOptions {
  using Algebra = ShiftedAlgebra;
  using Partial = ShiftedSums;
  using Result = Real;
  using MomentsOptions::MomentsOptions;

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return Partial::Combine(a, b); }
  TR_HOST_DEVICE Result Finish(Partial p) const { return spread_.Of<Real>(spread_.Variance(p)); }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const { use(p.ToCell(0)); }
};

// Above this, squares that underflowed in float32 are too small to matter.
inline constexpr float kSafeFloatSquares = 0x1p-90F;

// float32 and narrower. A run is summed in float32 about its own first element, and then moved to
// the partial's shift in float64. Should a shift be an outlier, cancellation multiplies the error
// by at most the number of elements behind it: 8 in float32, and kMaxChain in float64.
template <typename T>
struct FloatMoments : ShiftedAlgebra<float> {
  using Element = T;
  using ShiftedAlgebra::ShiftedAlgebra;

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position at) const {
    if constexpr (N > 8) {
      Fold(p, run.template Part<N / 2>(0), at);
      Fold(p, run.template Part<N / 2>(N / 2), at);
    } else if (N == 1 || !FoldInFloat(p, run)) [[unlikely]] {
      TR_UNROLL
      for (int i = 0; i < N; ++i) {
        if (!Skips(skip_nan_, run[i])) p.Add(run[i]);
      }
    }
  }

 private:
  // Declines a run that is not finite, or whose squares leave float32's range.
  template <int N>
  TR_HOST_DEVICE static bool FoldInFloat(Partial& p, const Run<T, N>& run) {
    const auto distance = [&](int i) { return i == 0 ? -0.0F : run[i] - run[0]; };
    float squares = 0;
    TR_UNROLL
    for (int i = 1; i < N; ++i) squares = MulAdd(distance(i), distance(i), squares);
    if (!std::isfinite(squares)) return false;
    if (squares < kSafeFloatSquares &&
        TreeMax<N>([&](int i) { return std::fabs(distance(i)); }) != 0) {
      return false;
    }
    const Partial own = {N, run[0], TreeSum<N>(distance), squares};
    const Partial moved = own.About(p.count == 0 ? own.shift : p.shift);
    p = {p.count + N, moved.shift, p.sum + moved.sum, p.squares + moved.squares};
    return true;
  }
};

// 32-bit integers, which float64 holds exactly.
template <typename T>
struct WordMoments : ShiftedAlgebra<double> {
  using Element = T;
  using ShiftedAlgebra::ShiftedAlgebra;

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    p = p.With<N>([&](int i) { return static_cast<double>(run[i]); }).Centred();
  }
};

// float64 has no range to spare. Very large or very small data is scaled by 2^-600 or 2^600, so
// that its squares fit.
class DoubleMoments : public MomentsOptions {
 public:
  using Algebra = DoubleMoments;
  using Element = double;
  using Result = double;
  struct Partial {
    ShiftedSums sums;
    int64_t exponent;
  };
  using MomentsOptions::MomentsOptions;

  // Squares between this and its reciprocal need no scale.
  static constexpr double kUnscaled = 0x1p798;
  TR_HOST_DEVICE static bool NeedsNoScale(const ShiftedSums& sums) {
    const double size = MulAdd(sums.shift, sums.shift, sums.squares);
    return size > 1 / kUnscaled && size < kUnscaled;
  }

  TR_HOST_DEVICE Partial Identity() const { return {{}, -kStep}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return Join(a, b); }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    return double(Unscaled(spread_.Variance(p.sums), p.exponent, spread_.root()));
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const { use(p.sums.ToCell(p.exponent)); }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<double, N>& run, Position) const {
    const ShiftedSums sums = p.sums.With<N>([&](int i) { return run[i]; });
    if ((p.exponent == 0 || p.sums.count == 0) && NeedsNoScale(sums)) [[likely]] {
      p = {sums.Centred(), 0};
    } else if (sums.squares == 0 && sums.shift == 0 && AllZero(run)) {
      p.sums.count = sums.count;
    } else {
      TR_UNROLL
      for (int i = 0; i < N; ++i) {
        if (!Skips(skip_nan_, run[i])) p = AddOne(p, run[i]);
      }
    }
  }

 private:
  static constexpr int64_t kStep = 600;

  template <int N>
  TR_HOST_DEVICE static bool AllZero(const Run<double, N>& run) {
    return TreeMax<N>([&](int i) { return run.words[i] << 1; }) == 0;
  }
  TR_HOST_DEVICE static int64_t ExponentFor(double magnitude) {
    return magnitude < 0x1p-400 ? -kStep : magnitude < 0x1p400 ? 0 : kStep;
  }
  TR_HOST_DEVICE static double Scale(int64_t exponent) {
    return exponent == 0 ? 1 : exponent > 0 ? 0x1p-600 : 0x1p600;
  }

  TR_HOST_DEVICE static Partial Raised(Partial p, int64_t exponent) {
    constexpr double kDown = 0x1p-600;
    for (; p.exponent < exponent; p.exponent += kStep) {
      p.sums = {p.sums.count, p.sums.shift * kDown, p.sums.sum * kDown,
                p.sums.squares * kDown * kDown};
    }
    return p;
  }
  TR_HOST_DEVICE static Partial Join(Partial a, Partial b) {
    a = Raised(a, b.exponent);
    return {ShiftedSums::Combine(a.sums, Raised(b, a.exponent).sums), a.exponent};
  }
  static TR_HOST_DEVICE_OUTLINED Partial AddOne(Partial p, double x) {
    Partial one = {{}, ExponentFor(std::fabs(x))};
    one.sums.Add(x * Scale(one.exponent));
    return Join(p, one);
  }
};

// Integers of up to 16 bits sum exactly.
class IntegerMomentsAlgebra : public MomentsOptions {
 public:
  using Algebra = IntegerMomentsAlgebra;
  using Result = double;
  struct Partial {
    int64_t sum;
    // The sum of squares is high * 2^32 + low.
    uint64_t high;
    uint64_t low;
  };

  explicit IntegerMomentsAlgebra(const ReducerSpec& spec)
      : MomentsOptions(spec), count_(spec.count) {}

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const {
    const uint64_t low = a.low + b.low;
    return {a.sum + b.sum, a.high + b.high + (low >> 32), low & 0xffffffff};
  }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    return spread_.Of<double>(spread_.freedom().Quotient(Deviations(p)));
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    const auto count = static_cast<double>(count_);
    const int64_t whole = p.sum / count_;
    const Pair mean =
        ExactSum(static_cast<double>(whole), static_cast<double>(p.sum % count_) / count);
    use(MomentsCell{count, mean, Deviations(p) / count, 0});
  }

 private:
  TR_HOST_DEVICE double Deviations(Partial p) const {
    if (count_ >= 1 << 15) return DeviationsOfMany(p, count_);
    const auto squares = static_cast<int64_t>((p.high << 32) + p.low);
    return spread_.count().Quotient(static_cast<double>(squares * count_ - p.sum * p.sum));
  }
  static TR_HOST_DEVICE_OUTLINED double DeviationsOfMany(Partial p, int64_t count) {
    const Int128 squares = (Int128{p.high} << 32) + p.low;
    return static_cast<double>(squares * count - Int128{p.sum} * p.sum) /
           static_cast<double>(count);
  }

  int64_t count_;
};

// The exact sum of squares of a run of integers of up to 16 bits.
template <typename T, int N>
TR_HOST_DEVICE auto SumOfSquares(const Run<T, N>& run) {
  using Sum = std::conditional_t<sizeof(T) == 1, uint32_t, uint64_t>;
  return TreeSum<N>([&](int i) { return Sum{static_cast<uint32_t>(run[i]) * run[i]}; });
}

template <typename T>
struct IntegerMoments : IntegerMomentsAlgebra {
  using Element = T;
  using IntegerMomentsAlgebra::IntegerMomentsAlgebra;

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    p.sum += TreeSum<N>([&](int i) { return int32_t{run[i]}; });
    p.low += SumOfSquares(run);
  }
};

// A float64 can't hold every 64-bit integer, but does well enough for its distance from another.
template <typename T>
class LongMoments : public MomentsOptions {
 public:
  using Algebra = LongMoments;
  using Element = T;
  using Result = double;
  struct Partial {
    // Of the distances from `origin`, which is one of the elements.
    ShiftedSums sums;
    T origin;
  };
  using MomentsOptions::MomentsOptions;

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const {
    if (a.sums.count == 0) return b;
    b.sums.shift += Distance(b.origin, a.origin);
    return {ShiftedSums::Combine(a.sums, b.sums), a.origin};
  }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    return spread_.Of<double>(spread_.Variance(p.sums));
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    MomentsCell cell = p.sums.ToCell(0);
    const T low = p.origin & 0xffffffff;
    cell.mean = ExactSum(static_cast<double>(p.origin - low), static_cast<double>(low)) + cell.mean;
    use(cell);
  }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    if (p.sums.count == 0) p.origin = run[0];
    p.sums = p.sums.template With<N>([&](int i) { return Distance(run[i], p.origin); }).Centred();
  }

 private:
  TR_HOST_DEVICE static double Distance(T to, T from) {
    const uint64_t up = static_cast<uint64_t>(to) - static_cast<uint64_t>(from);
    const auto length = static_cast<double>(to < from ? -up : up);
    return to < from ? -length : length;
  }
};

template <typename T>
inline constexpr bool kIsShortInteger = !kIsFloat<T> && sizeof(T) <= 2;

struct MomentsFamily {
  template <typename T>
  using Reducer = std::conditional_t<
      std::is_same_v<T, double>, DoubleMoments,
      std::conditional_t<
          kIsFloat<T>, FloatMoments<T>,
          std::conditional_t<kIsShortInteger<T>, IntegerMoments<T>,
                             std::conditional_t<sizeof(T) == 8, LongMoments<T>, WordMoments<T>>>>>;
  template <typename T>
  using Cell = MomentsCell;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_MOMENTS_H_
