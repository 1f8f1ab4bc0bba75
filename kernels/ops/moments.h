// var and std, in one pass.
//
// Floats accumulate the sums of d and d^2, where d is the distance from a shift that lies within
// the data, so that no element costs a division. Combining moves the shift to the joint mean.

#ifndef TENSORREDUCE_KERNELS_OPS_MOMENTS_H_
#define TENSORREDUCE_KERNELS_OPS_MOMENTS_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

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

  TR_HOST_DEVICE static ShiftedSums Combine(ShiftedSums a, ShiftedSums b) {
    if (a.count == 0) return b;
    if (b.count == 0) return a;
    const double count = a.count + b.count;
    const double step = (a.sum + b.sum + b.count * (b.shift - a.shift)) / count;
    const double shift = std::isfinite(step) ? a.shift + step : a.shift;
    a = a.About(shift);
    b = b.About(shift);
    return {count, shift, a.sum + b.sum, a.squares + b.squares};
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

class FloatMomentsAlgebra : public ReducerDefaults {
 public:
  using Algebra = FloatMomentsAlgebra;
  using Partial = ShiftedSums;
  using Result = float;

  explicit FloatMomentsAlgebra(const ReducerSpec& spec) : skip_nan_(spec.skip_nan), spread_(spec) {}

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return Partial::Combine(a, b); }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    return static_cast<float>(spread_(p.Deviations(), p.count));
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const { use(p.ToCell(0)); }

 protected:
  bool skip_nan_;

 private:
  Spread spread_;
};

// Above this, squares that underflowed in float32 are too small to matter.
inline constexpr float kSafeFloatSquares = 0x1p-90F;

// float32 and narrower. A run is summed in float32 about its own first element, and then moved to
// the partial's shift in float64. Should a shift be an outlier, cancellation multiplies the error
// by at most the number of elements behind it: 8 in float32, and kMaxChain in float64.
template <typename T>
struct FloatMoments : FloatMomentsAlgebra {
  using Element = T;
  using FloatMomentsAlgebra::FloatMomentsAlgebra;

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

// float64 has no precision or range to spare. Every run is combined, which re-centres the shift,
// and very large or very small data is scaled by 2^-600 or 2^600 so that its squares fit.
class DoubleMoments : public ReducerDefaults {
 public:
  using Algebra = DoubleMoments;
  using Element = double;
  using Result = double;
  struct Partial {
    ShiftedSums sums;
    int64_t exponent;
  };

  explicit DoubleMoments(const ReducerSpec& spec) : skip_nan_(spec.skip_nan), spread_(spec) {}

  TR_HOST_DEVICE Partial Identity() const { return {{}, -kStep}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return Join(a, b); }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    return spread_(p.sums.Deviations(), p.sums.count, p.exponent);
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const { use(p.sums.ToCell(p.exponent)); }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<double, N>& run, Position) const {
    const int64_t exponent = ExponentFor(TreeMax<N>([&](int i) { return std::fabs(run[i]); }));
    const auto value = [&](int i) { return run[i] * Scale(exponent); };
    const ShiftedSums sums = ShiftedSums::Of<N>(value, value(0));
    if (std::isfinite(sums.squares)) [[likely]] {
      p = Join(p, {sums, exponent});
      return;
    }
    TR_UNROLL
    for (int i = 0; i < N; ++i) {
      if (!Skips(skip_nan_, run[i])) p = AddOne(p, run[i]);
    }
  }

 private:
  static constexpr int64_t kStep = 600;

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

  bool skip_nan_;
  Spread spread_;
};

// Integers of up to 16 bits sum exactly.
class IntegerMomentsAlgebra : public ReducerDefaults {
 public:
  using Algebra = IntegerMomentsAlgebra;
  using Result = double;
  struct Partial {
    int64_t sum;
    // The sum of squares is high * 2^32 + low.
    uint64_t high;
    uint64_t low;
  };

  explicit IntegerMomentsAlgebra(const ReducerSpec& spec) : count_(spec.count), spread_(spec) {}

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const {
    const uint64_t low = a.low + b.low;
    return {a.sum + b.sum, a.high + b.high + (low >> 32), low & 0xffffffff};
  }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    return spread_(Deviations(p), static_cast<double>(count_));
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
    const Int128 squares = (Int128{p.high} << 32) + p.low;
    return static_cast<double>(squares * count_ - Int128{p.sum} * p.sum) /
           static_cast<double>(count_);
  }

  int64_t count_;
  Spread spread_;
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
class LongMoments : public ReducerDefaults {
 public:
  using Algebra = LongMoments;
  using Element = T;
  using Result = double;
  struct Partial {
    // Of the distances from `origin`, which is one of the elements.
    ShiftedSums sums;
    T origin;
  };
  static constexpr bool kVectorized = false;

  explicit LongMoments(const ReducerSpec& spec) : spread_(spec) {}

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const {
    if (a.sums.count == 0) return b;
    b.sums.shift += Distance(b.origin, a.origin);
    return {ShiftedSums::Combine(a.sums, b.sums), a.origin};
  }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    return spread_(p.sums.Deviations(), p.sums.count);
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    MomentsCell cell = p.sums.ToCell(0);
    const T low = p.origin & 0xffffffff;
    cell.mean = ExactSum(static_cast<double>(p.origin - low), static_cast<double>(low)) + cell.mean;
    use(cell);
  }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    p = Combine(p,
                {ShiftedSums::Of<N>([&](int i) { return Distance(run[i], run[0]); }, 0), run[0]});
  }

 private:
  TR_HOST_DEVICE static double Distance(T to, T from) {
    const uint64_t up = static_cast<uint64_t>(to) - static_cast<uint64_t>(from);
    return to < from ? -static_cast<double>(-up) : static_cast<double>(up);
  }

  Spread spread_;
};

template <typename T>
inline constexpr bool kIsShortInteger = std::is_integral_v<T> && sizeof(T) <= 2;

struct MomentsFamily {
  template <typename T>
  using Reducer = std::conditional_t<
      std::is_same_v<T, double>, DoubleMoments,
      std::conditional_t<
          kIsFloat<T>, FloatMoments<T>,
          std::conditional_t<kIsShortInteger<T>, IntegerMoments<T>,
                             std::conditional_t<sizeof(T) == 8, LongMoments<T>, void>>>>;
  template <typename T>
  using Cell = MomentsCell;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_MOMENTS_H_
