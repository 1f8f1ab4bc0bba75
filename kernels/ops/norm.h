// l2norm.

#ifndef TENSORREDUCE_KERNELS_OPS_NORM_H_
#define TENSORREDUCE_KERNELS_OPS_NORM_H_

#include <cmath>
#include <type_traits>

#include "kernels/ops/moments.h"
#include "kernels/ops/reducer.h"
#include "kernels/ops/wide.h"
#include "tensor/scalar.h"

namespace tensorreduce {

struct NormCell {
  Wide squares;

  TR_HOST_DEVICE static NormCell Combine(NormCell a, NormCell b, const ReducerSpec&) {
    return {a.squares + b.squares};
  }
  TR_HOST_DEVICE static NormCell FromResult(double result) { return NormCell{Square(result)}; }
  TR_HOST_DEVICE Wide Unbounded(const ReducerSpec&) const { return Sqrt(squares); }
  TR_HOST_DEVICE Scalar Finish(const ReducerSpec&) const {
    return Scalar::Float(double(Sqrt(squares)));
  }
  TR_HOST_DEVICE bool Valid() const { return squares.Valid(); }
};

// Sum is double for results in float32, Pair for integers and Wide for float64.
template <typename Sum>
struct NormAlgebra : ReducerDefaults {
  using Algebra = NormAlgebra;
  using Partial = Sum;
  using Result = std::conditional_t<std::is_same_v<Sum, double>, float, double>;

  explicit NormAlgebra(const ReducerSpec& spec) : skip_nan(spec.skip_nan) {}

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a + b; }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    if constexpr (std::is_same_v<Sum, Wide>) {
      return double(Sqrt(p));
    } else {
      return RootAs<Result>(double(p));
    }
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const { use(NormCell{AsWide(p)}); }

  bool skip_nan;
};

template <typename T, int N>
TR_HOST_DEVICE auto SquaresInFloat(const Run<T, N>& run) {
  auto squares = run[0] * run[0];
  TR_UNROLL
  for (int i = 1; i < N; ++i) squares = MulAdd(run[i], run[i], squares);
  return squares;
}

template <typename T>
struct FloatNorm : NormAlgebra<double> {
  using Element = T;
  using NormAlgebra::NormAlgebra;

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    const float squares = SquaresInFloat(run);
    if (N > 1 && squares > kSafeFloatSquares && std::isfinite(squares)) [[likely]] {
      p += squares;
      return;
    }
    TR_UNROLL
    for (int i = 0; i < N; ++i) {
      const double x = OrIfSkipped(run[i], skip_nan, 0);
      p = MulAdd(x, x, p);
    }
  }
};

struct DoubleNorm : NormAlgebra<Wide> {
  using Element = double;
  using NormAlgebra::NormAlgebra;

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<double, N>& run, Position) const {
    const Pair sum = p.pair + TreeSum<N>([&](int i) { return run[i] * run[i]; });
    if (p.exponent == 0 && sum.hi > 0x1p-900 && sum.hi < Wide::kLarge) [[likely]] {
      p.pair = sum;
      return;
    }
    TR_UNROLL
    for (int i = 0; i < N; ++i) {
      if (run[i] != 0 && !Skips(skip_nan, run[i])) p = AddSquare(p, run[i]);
    }
  }

 private:
  static TR_HOST_DEVICE_OUTLINED Wide AddSquare(Wide sum, double x) {
    return AddRescaled(sum, Square(x));
  }
};

template <typename T>
struct IntegerNorm : NormAlgebra<Pair> {
  using Element = T;
  using NormAlgebra::NormAlgebra;

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    if constexpr (kIsShortInteger<T>) {
      p = p + static_cast<double>(SumOfSquares(run));
    } else {
      p = p + TreeSum<N>(
                  [&](int i) { return static_cast<double>(run[i]) * static_cast<double>(run[i]); });
    }
  }
};

struct NormFamily {
  template <typename T>
  using Reducer = std::conditional_t<std::is_same_v<T, double>, DoubleNorm,
                                     std::conditional_t<kIsFloat<T>, FloatNorm<T>, IntegerNorm<T>>>;
  template <typename T>
  using Cell = NormCell;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_NORM_H_
