// Sums of float32 and narrower, added once rounding down and once rounding up. The exact sum lies
// between the two, which nearly always round to the same float32. On a GPU this takes half the
// registers and the arithmetic of an Estimate, but it is seldom exact enough for a cell.

#ifndef TENSORREDUCE_KERNELS_OPS_BRACKET_H_
#define TENSORREDUCE_KERNELS_OPS_BRACKET_H_

#include <cmath>
#include <type_traits>

#include "kernels/ops/estimate.h"
#include "kernels/ops/sum.h"

namespace tensorreduce {

template <typename Real>
TR_HOST_DEVICE Real AddUp(Real a, Real b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    return __fadd_ru(a, b);
  } else {
    return __dadd_ru(a, b);
  }
#else
  const Pair exact = ExactSum(a, b);
  const auto near = static_cast<Real>(exact.hi);
  return near < exact.hi || (near == exact.hi && exact.lo > 0)
             ? std::nextafter(near, Real{INFINITY})
             : near;
#endif
}
template <typename Real>
TR_HOST_DEVICE Real AddDown(Real a, Real b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    return __fadd_rd(a, b);
  } else {
    return __dadd_rd(a, b);
  }
#else
  return -AddUp(-a, -b);
#endif
}

struct alignas(16) Bracket {
  double down;
  double up;

  TR_HOST_DEVICE Bracket operator+(Bracket other) const {
    return {AddDown(down, other.down), AddUp(up, other.up)};
  }
  TR_HOST_DEVICE Estimate ToEstimate() const {
    if (down == up) [[likely]]
      return {up, 0, 0};
    if (std::isnan(down) && std::isnan(up)) return {NAN, 0, 0};
    return up - down < INFINITY ? Estimate{up, 0, up - down} : Estimate::Unknown();
  }
};

struct BracketAlgebra : FloatSumOptions<float> {
  using Algebra = BracketAlgebra;
  using Partial = Bracket;
  using FloatSumOptions::FloatSumOptions;

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a + b; }
  TR_HOST_DEVICE bool Settle(Partial p, float& result) const {
    const Bracket ends = mean() ? Bracket{divisor().Quotient(p.down), divisor().Quotient(p.up)} : p;
    result = static_cast<float>(ends.up);
    // Equal zeros may differ in sign.
    const bool agree = static_cast<float>(ends.down) == result && (result != 0 || p.down == p.up);
    if (agree && (!mean() || divisor().is_short())) [[likely]]
      return true;
    return Round(p.ToEstimate(), 0, result);
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    use(SumCell{p.ToEstimate(), count_});
  }
  TR_HOST_DEVICE void Loosen(Partial& p, double slack) const { p = p + Bracket{-slack, slack}; }
};

// It skips no NaNs.
template <typename T>
struct BracketedSum : BracketAlgebra {
  using Element = T;
  using BracketAlgebra::BracketAlgebra;

  template <int N>
  TR_HOST_DEVICE void Fold(Bracket& p, const Run<T, N>& run, Position) const {
    const auto narrow = [&](int i) { return Map(run[i]); };
    const auto wide = [&](int i) { return double{narrow(i)}; };
    const auto down = [](auto a, auto b) { return AddDown(a, b); };
    const auto up = [](auto a, auto b) { return AddUp(a, b); };
    // Elements of 8 bits' precision or less mostly add exactly in float32.
    if constexpr (N > 2 && (sizeof(T) == 1 || std::is_same_v<T, BFloat16>)) {
      const float sum = Tree<N>(narrow, up);
      if (sum == Tree<N>(narrow, down)) [[likely]] {
        p = p + Bracket{sum, sum};
        return;
      }
    }
    if constexpr (kHasWideRange<T>) {
      p = p + Bracket{Tree<N>(wide, down), Tree<N>(wide, up)};
    } else {
      const double sum = TreeSum<N>(wide);
      p = p + Bracket{sum, sum};
    }
  }
};

struct BracketFamily {
  static constexpr bool kNarrowFloatsOnly = true;
  template <typename T>
  using Reducer = BracketedSum<std::conditional_t<kIsNarrowFloat<T>, T, float>>;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_BRACKET_H_
