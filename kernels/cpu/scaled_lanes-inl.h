// The vector forms of prod and logsumexp, whose partials carry a scale.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_SCALED_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_SCALED_LANES_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_SCALED_LANES_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_SCALED_LANES_INL_H_
#endif

#include <cmath>
#include <limits>
#include <numbers>
#include <optional>

#include "hwy/contrib/math/math-inl.h"
#include "kernels/cpu/lanes-inl.h"
#include "kernels/ops/logsumexp.h"
#include "kernels/ops/prod.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

template <typename T>
struct Lanes<FloatProd<T>> : ByValue<T> {
  using Loaded = Vector<ValueLane<T>>;
  using Factors = DoublesFor<T>;
  struct Acc {
    Factors factor, exponent;
  };

  explicit Lanes(const FloatProd<T>&) {}

  HWY_INLINE Acc Start(Loaded) const { return {Factors::All(1), Factors::All(0)}; }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Loaded (&run)[N], uint32_t, int64_t) const {
    // As in FloatProd. A lane that has met a NaN is declined in the end.
    constexpr int kGroup = std::min(N, sizeof(T) == 8 ? 1 : 4);
    const auto in_range = [](auto product, auto a, auto b) HWY_ATTR {
      const auto small =
          hn::And(hn::Abs(product) < Splat(0x1p-1000), hn::And(a != Splat(0.0), b != Splat(0.0)));
      return hn::Not(hn::Or(small, hn::Abs(product) > Splat(0x1p1000)));
    };
#pragma GCC unroll 8
    for (int first = 0; first < N; first += kGroup) {
      const Factors x = LaneTree<kGroup>([&](int i) HWY_ATTR { return ToDoubles(run[first + i]); },
                                         [](auto a, auto b) HWY_ATTR { return a * b; });
      const Factors product = acc.factor * x;
      if (Every(in_range, product, acc.factor, x)) [[likely]] {
        acc.factor = product;
      } else {
        acc = Rescaled(acc, x);
      }
    }
  }
  HWY_INLINE std::optional<Product> Take(const Acc& acc, auto lanes, Taken) const {
    Product product = ProductOf(acc, lanes.first());
    for (int i = 1; i < lanes.count(kLanes<T>); ++i) product = product * ProductOf(acc, i);
    if (std::isnan(product.factor)) return std::nullopt;
    return product;
  }
  HWY_INLINE bool Finish(const Acc& acc, Taken, ValueLane<T>* results) const {
    if (!AllZero(acc.exponent) || !AllBetween(acc.factor, -INFINITY, INFINITY)) return false;
    StoreDoubles(acc.factor, results);
    return true;
  }

  HWY_INLINE static Product ProductOf(const Acc& acc, int lane) {
    return {LaneOf<double>(acc.factor, lane),
            static_cast<int64_t>(LaneOf<double>(acc.exponent, lane))};
  }
  HWY_NOINLINE static Acc Rescaled(Acc acc, Factors x) {
    double words[2][kLanes<T>];
    for (int i = 0; i < kLanes<T>; ++i) {
      const Product product = MultiplyRescaled(ProductOf(acc, i), {LaneOf<double>(x, i), 0});
      words[0][i] = product.factor;
      words[1][i] = static_cast<double>(product.exponent);
    }
    return std::bit_cast<Acc>(words);
  }
};

template <typename T>
struct Lanes<LogSumExp<T>> : ByValue<T> {
  using Real = ValueLane<T>;
  using Loaded = Vector<Real>;
  using Sums = DoublesFor<T>;
  struct Acc {
    Sums hi, lo;
    // Never -inf, so that -inf elements, as in masked logits, stay everyday values.
    Loaded reference;
  };

  explicit Lanes(const LogSumExp<T>&) {}

  // For x of at most kSlack. What is too small to matter beside 1 need not become 0.
  HWY_INLINE static Loaded Exp(Loaded x) {
    if constexpr (sizeof(T) == 8) {
      // Highway's gives 0 for a NaN.
      return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(kTag<double>, x));
    } else {
      // Adding this leaves the nearest whole number, biased as an exponent, in the last bits.
      const Loaded rounder = Splat(0x1.8p23F + 127);
      x = hn::IfThenElse(x < Splat(-80.0F), Splat(-80.0F), x);
      const Loaded power = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), rounder);
      const Loaded rest = hn::NegMulAdd(power - rounder, Splat(std::numbers::ln2_v<float>), x);
      Loaded series = Splat(1.0F / 720);
      for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
        series = hn::MulAdd(series, rest, Splat(term));
      return series * As<float>(hn::ShiftLeft<23>(As<uint32_t>(power)));
    }
  }

  HWY_INLINE static void MoveTo(Acc& acc, Loaded reference) {
    const Sums scale = ToDoubles(Exp(acc.reference - reference));
    acc = {acc.hi * scale, acc.lo * scale, reference};
  }

  HWY_INLINE Acc Start(Loaded first) const {
    const Loaded least = Splat(std::numeric_limits<Real>::lowest());
    return {Sums::All(0), Sums::All(0), hn::IfThenElse(first > least, first, least)};
  }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Loaded (&run)[N], uint32_t, int64_t) const {
    const Loaded greatest = MaxTree<N>([&](int i) HWY_ATTR { return run[i]; });
    const auto above = greatest > acc.reference + Splat(ScaledSum<Real>::kSlack);
    if (!hn::AllFalse(kTag<Real>, above))
      MoveTo(acc, hn::IfThenElse(above, greatest, acc.reference));
    const Sums terms =
        ToDoubles(AddTree<N>([&](int i) HWY_ATTR { return Exp(run[i] - acc.reference); }));
    if constexpr (sizeof(T) == 8) {
      acc.lo = acc.lo + AddExactly(acc.hi, terms);
    } else {
      acc.hi = acc.hi + terms;
    }
  }

  // A sum under 1 has no term for its reference: every element was -inf.
  HWY_INLINE std::optional<ScaledSum<Real>> Take(Acc acc, auto lanes, Taken) const {
    if (lanes.count(kLanes<T>) > 1) MoveTo(acc, hn::MaxOfLanes(kTag<Real>, acc.reference));
    ScaledSum<Real> total = {{}, LaneOf<Real>(acc.reference, lanes.first())};
    const double sum = lanes.Sum(acc.hi) + lanes.Sum(acc.lo);
    if (!(sum > 0.5 && sum < INFINITY)) return std::nullopt;
    total.sum = total.sum + sum;
    return total;
  }
  HWY_INLINE bool Finish(const Acc& acc, Taken, Real* results) const {
    const Sums sums = acc.hi + acc.lo;
    if (!AllBetween(sums, 0.5, INFINITY)) return false;
    Real rounded[kLanes<T>];
    StoreDoubles(sums, rounded);
    StoreLow(acc.reference + hn::Log(kTag<Real>, hn::LoadU(kTag<Real>, rounded)), results);
    return true;
  }
};

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
