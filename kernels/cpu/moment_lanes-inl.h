// The vector forms of l2norm, var and std.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_MOMENT_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_MOMENT_LANES_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_MOMENT_LANES_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_MOMENT_LANES_INL_H_
#endif

#include <cmath>
#include <optional>

#include "kernels/cpu/lanes-inl.h"
#include "kernels/ops/moments.h"
#include "kernels/ops/norm.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

// A run's sum of squares. That of bytes is exact in float32.
template <typename T, int N, typename Loaded>
HWY_INLINE DoublesFor<T> SquaresOf(const Loaded (&run)[N]) {
  const auto square = [](auto x) HWY_ATTR { return x * x; };
  if constexpr (std::is_same_v<Loaded, Vector<float>>) {
    return ToDoubles(AddTree<N>([&](int i) HWY_ATTR { return square(run[i]); }));
  } else if constexpr (sizeof(T) == 1) {
    return ToDoubles(
        AddTree<N>([&](int i) HWY_ATTR { return square(hn::ConvertTo(kTag<float>, run[i])); }));
  } else {
    return AddTree<N>([&](int i) HWY_ATTR { return square(ToDoubles(run[i])); });
  }
}

template <typename R>
  requires std::is_same_v<R, NormFamily::Reducer<typename R::Element>>
struct Lanes<R> : ByValue<typename R::Element> {
  using T = typename R::Element;
  using Loaded = Vector<ValueLane<T>>;
  using Sums = DoublesFor<T>;
  struct Acc {
    Sums hi, lo;
  };
  // Other sums of squares are exact, or far finer than their results.
  static constexpr bool kCompensated = sizeof(T) >= 4 && !std::is_same_v<T, float>;
  // Below this, squares that underflowed might matter.
  static constexpr double kLeast = !kIsFloat<T> ? -1 : sizeof(T) < 8 ? kSafeFloatSquares : 0x1p-900;

  explicit Lanes(const R&) {}

  HWY_INLINE Acc Start(Loaded) const { return {Sums::All(0), Sums::All(0)}; }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Loaded (&run)[N], uint32_t, int64_t) const {
    if constexpr (kCompensated) {
      acc.lo = acc.lo + AddExactly(acc.hi, SquaresOf<T>(run));
    } else {
      acc.hi = acc.hi + SquaresOf<T>(run);
    }
  }
  HWY_INLINE std::optional<typename R::Partial> Take(const Acc& acc, auto lanes, Taken) const {
    const double squares = lanes.Sum(acc.hi) + lanes.Sum(acc.lo);
    if (!(squares > kLeast && squares < Wide::kLarge)) return std::nullopt;
    return typename R::Partial{squares};
  }
  HWY_INLINE bool Finish(const Acc& acc, Taken, typename R::Result* results) const {
    const Sums squares = kCompensated ? acc.hi + acc.lo : acc.hi;
    if (!AllBetween(squares, kLeast, Wide::kLarge)) return false;
    StoreDoubles(Root(squares), results);
    return true;
  }
};

// As Denominator::Quotient on a GPU.
template <int N>
HWY_INLINE Doubles<N> Quotients(Doubles<N> x, const Denominator& divisor) {
  const auto reciprocal = Doubles<N>::All(divisor.reciprocal());
  const Doubles<N> near = x * reciprocal;
  return Fused(Fused(near, Doubles<N>::All(-divisor.value()), x), reciprocal, near);
}

template <int N>
HWY_INLINE bool StoreSpreads(const Spread& spread, Doubles<N> deviations, auto* results) {
  const Doubles<N> variances = Quotients(
      Each([](auto x) HWY_ATTR { return hn::ZeroIfNegative(x); }, deviations), spread.freedom());
  StoreDoubles(spread.root() ? Root(variances) : variances, results);
  return true;
}

template <typename T>
struct Lanes<IntegerMoments<T>> : ByValue<T> {
  using Sums = Doubles<2>;
  struct Acc {
    Sums sum, squares;
  };

  explicit Lanes(const IntegerMoments<T>& reducer) : spread(reducer.spread()) {}

  HWY_INLINE Acc Start(Vector<int32_t>) const { return {Sums::All(0), Sums::All(0)}; }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Vector<int32_t> (&run)[N], uint32_t, int64_t) const {
    acc = {acc.sum + ToDoubles(AddTree<N>([&](int i) HWY_ATTR { return run[i]; })),
           acc.squares + SquaresOf<T>(run)};
  }
  HWY_INLINE std::optional<IntegerMomentsAlgebra::Partial> Take(const Acc& acc, auto lanes,
                                                                Taken) const {
    return {{static_cast<int64_t>(lanes.Sum(acc.sum)), 0,
             static_cast<uint64_t>(lanes.Sum(acc.squares))}};
  }
  HWY_INLINE bool Finish(const Acc& acc, Taken taken, double* results) const {
    // Beyond this the products are not exact.
    if (sizeof(T) == 2 && taken.count > 1024) return false;
    const Sums scaled = acc.squares * Sums::All(spread.count().value()) - acc.sum * acc.sum;
    return StoreSpreads(spread, Quotients(scaled, spread.count()), results);
  }

  Spread spread;
};

// ShiftedSums about each lane's first element.
template <typename R>
  requires(std::is_same_v<R, MomentsFamily::Reducer<typename R::Element>> &&
           !kIsShortInteger<typename R::Element>)
struct Lanes<R> : ByValue<typename R::Element> {
  using T = typename R::Element;
  using Loaded = Vector<ValueLane<T>>;
  using Sums = DoublesFor<T>;
  struct Acc {
    Loaded first;
    Sums sum, squares;
  };
  static constexpr bool kLong = sizeof(T) == 8 && !kIsFloat<T>;
  // The shift never moves, so for a float64 result `squares` may cancel by at most this factor.
  static constexpr double kMostCancelling = 256;

  explicit Lanes(const R& reducer) : spread(reducer.spread()) {}

  HWY_INLINE Acc Start(Loaded first) const { return {first, Sums::All(0), Sums::All(0)}; }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Loaded (&run)[N], uint32_t, int64_t) const {
    Sums sum = Distances(run[0], acc.first);
    Sums squares = sum * sum;
#pragma GCC unroll 8
    for (int i = 1; i < N; ++i) {
      const Sums d = Distances(run[i], acc.first);
      sum = sum + d;
      squares = Fused(d, d, squares);
    }
    acc.sum = acc.sum + sum;
    acc.squares = acc.squares + squares;
  }

  HWY_INLINE std::optional<typename R::Partial> Take(const Acc& acc, auto lanes,
                                                     Taken taken) const {
    const auto first = LaneOf<ValueLane<T>>(acc.first, lanes.first());
    const ShiftedSums sums = {static_cast<double>(taken.count),
                              kLong ? 0 : static_cast<double>(first), lanes.Sum(acc.sum),
                              lanes.Sum(acc.squares)};
    if (!std::isfinite(sums.squares)) return std::nullopt;
    if (std::is_same_v<typename R::Result, double> &&
        sums.squares > kMostCancelling * sums.Deviations()) {
      return std::nullopt;
    }
    if constexpr (std::is_same_v<T, double>) {
      if (!DoubleMoments::NeedsNoScale(sums)) return std::nullopt;
      return {{sums, 0}};
    } else if constexpr (kLong) {
      return {{sums, first}};
    } else {
      return sums;
    }
  }

  HWY_INLINE bool Finish(const Acc& acc, Taken, typename R::Result* results) const {
    const Sums deviations = acc.squares - acc.sum * Quotients(acc.sum, spread.count());
    if constexpr (std::is_same_v<T, double>) {
      const Sums shift = ToDoubles(acc.first);
      if (!AllBetween(Fused(shift, shift, acc.squares), 1 / DoubleMoments::kUnscaled,
                      DoubleMoments::kUnscaled)) {
        return false;
      }
    }
    const auto sound = [](auto squares, auto rest) HWY_ATTR {
      if constexpr (std::is_same_v<typename R::Result, float>) return hn::IsFinite(squares);
      return squares <= rest * Splat(kMostCancelling);
    };
    return Every(sound, acc.squares, deviations) && StoreSpreads(spread, deviations, results);
  }

  HWY_INLINE static Sums Distances(Loaded to, Loaded from) {
    if constexpr (kLong) {
      const auto length = ToDoubles(As<uint64_t>(hn::Max(to, from) - hn::Min(to, from))).parts[0];
      return {{hn::IfThenElse(hn::RebindMask(kTag<double>, to < from), hn::Neg(length), length)}};
    } else {
      return ToDoubles(to) - ToDoubles(from);
    }
  }

  Spread spread;
};

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
