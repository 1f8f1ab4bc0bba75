// The vector form of the sums of floats: an Estimate in each lane.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_SUM_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_SUM_LANES_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_SUM_LANES_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_SUM_LANES_INL_H_
#endif

#include <optional>
#include <type_traits>

#include "kernels/cpu/lanes-inl.h"
#include "kernels/ops/sum.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

// Adds `x` to `sum`, and returns the rounding error.
template <typename Vector>
HWY_INLINE Vector AddExactly(Vector& sum, Vector x) {
  const Vector before = sum;
  sum = before + x;
  const Vector part = sum - before;
  return (before - (sum - part)) + (x - part);
}

HWY_INLINE bool AllZero(hn::Vec<decltype(kDoubles)> x) {
  return hn::AllTrue(kDoubles, hn::Eq(x, hn::Zero(kDoubles)));
}

struct EstimateLanes {
  Doubles hi, lo, slack;

  HWY_INLINE void AddError(Doubles error) {
    const Doubles lost = AddExactly(lo, error);
    slack = slack + Doubles{hn::Abs(lost.lower), hn::Abs(lost.upper)};
  }
  // For terms that seldom leave an error.
  HWY_INLINE void Add(Doubles x) {
    const Doubles error = AddExactly(hi, x);
    if (!AllZero(hn::Or(error.lower, error.upper))) [[unlikely]]
      AddError(error);
  }

  // Zero in each lane where both sums are their `hi`.
  HWY_INLINE auto Errors() const {
    return hn::Or(hn::Or3(lo.lower, lo.upper, slack.lower), slack.upper);
  }

  // Unbounded if a lane met an infinity or a NaN, or overflowed.
  HWY_INLINE Estimate Total(OneLane lane) const {
    return {lane.Sum(hi), lane.Sum(lo), lane.Sum(slack)};
  }
  HWY_INLINE Estimate Total(AllLanes) const {
    auto sum = hi.lower;
    auto errors = hn::Or(Errors(), AddExactly(sum, hi.upper));
    errors = hn::Or(errors, AddExactly(sum, hn::Reverse2(kDoubles, sum)));
#if HWY_TARGET <= HWY_AVX2
    errors = hn::Or(errors, AddExactly(sum, hn::Reverse4(kDoubles, sum)));
#endif
#if HWY_TARGET <= HWY_AVX3
    errors = hn::Or(errors, AddExactly(sum, hn::Reverse8(kDoubles, sum)));
#endif
    if (AllZero(errors)) [[likely]]
      return {hn::GetLane(sum), 0, 0};
    Estimate total = {};
    for (int lane = 0; lane < kLanes; ++lane) {
      const Estimate one = Total(OneLane{lane});
      if (!one.IsBounded()) return one;
      total = total + one;
    }
    return total;
  }
};

template <typename T>
  requires(kHasFloatLanes<T> || std::is_same_v<T, double>)
struct Lanes<FloatSum<T>> {
  const FloatSum<T>& reducer;
  using Acc = EstimateLanes;

  HWY_INLINE Acc Start(const auto&) const {
    return {Doubles::Zero(), Doubles::Zero(), Doubles::Zero()};
  }

  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Doubles (&run)[N], uint32_t, int64_t) const {
    const auto keep = hn::Set(kDoubles, FromWord<double>(reducer.keep()));
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i)
      acc.AddError(
          AddExactly(acc.hi, Doubles{hn::And(run[i].lower, keep), hn::And(run[i].upper, keep)}));
  }

  // The bits of float32s.
  HWY_INLINE Words Load(const T* elements) const
    requires(sizeof(T) < 8)
  {
    if constexpr (std::is_same_v<T, Float16> && HWY_TARGET <= HWY_AVX2) {
      constexpr hn::Rebind<hwy::float16_t, decltype(kFloats)> kHalves;
      return hn::BitCast(
          kWords,
          hn::PromoteTo(kFloats,
                        hn::LoadU(kHalves, reinterpret_cast<const hwy::float16_t*>(elements))));
    } else {
      return hn::BitCast(kWords, ToFloats<T>(LoadWords(elements)));
    }
  }

  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Words (&run)[N], uint32_t, int64_t) const {
    const Words keep = hn::Set(kWords, reducer.keep());
    const auto narrow = [&](int i) HWY_ATTR { return hn::BitCast(kFloats, hn::And(run[i], keep)); };
    const auto wide = [&](int i) HWY_ATTR { return Doubles::Of(narrow(i)); };
    if constexpr (N > 1 && kHasWideRange<T>) {
      const auto spread = Spread(run);
      const auto within = [&](int most) HWY_ATTR {
        return hn::AllFalse(kInts, hn::Gt(spread, hn::Set(kInts, most)));
      };
      // An overflow leaves an infinity, which Take declines.
      if (sizeof(T) == 2 && within(ExactSpread<T>(N, 24))) [[likely]]
        return acc.Add(Doubles::Of(AddTree<N>(narrow)));
      if (!within(ExactSpread<T>(N))) [[unlikely]] {
#pragma GCC unroll 8
        for (int i = 0; i < N; ++i) acc.AddError(AddExactly(acc.hi, wide(i)));
        return;
      }
    }
    acc.Add(AddTree<N>(wide));
  }

  HWY_INLINE std::optional<FloatSumPartial> Take(const Acc& acc, auto lanes, Taken) const {
    const Estimate sum = acc.Total(lanes);
    if (!sum.IsBounded()) return std::nullopt;
    return {{sum, 0}};
  }

  HWY_INLINE bool Finish(const Acc& acc, float* results) const
    requires(sizeof(T) < 8)
  {
    if (!AllZero(acc.Errors()) || (reducer.mean() && !reducer.divisor().is_short())) return false;
    constexpr hn::Rebind<float, decltype(kDoubles)> kHalf;
    const auto count = hn::Set(kDoubles, reducer.divisor().value());
    const Doubles values =
        reducer.mean() ? Doubles{acc.hi.lower / count, acc.hi.upper / count} : acc.hi;
    hn::StoreU(hn::DemoteTo(kHalf, values.lower), kHalf, results);
    hn::StoreU(hn::DemoteTo(kHalf, values.upper), kHalf, results + kLanes / 2);
    return true;
  }

  // The same by a joining, for sums of `count` elements from position `at` on.
  HWY_INLINE bool Join(const Acc& acc, const Joining& joining, int64_t count, int64_t at) const {
    if (!AllZero(acc.Errors())) return false;
    const DType dtype = joining.spec.out_dtype;
    const bool as_they_are = !reducer.mean() && joining.weight == 1 && joining.cells == nullptr;
    double sums[kLanes];
    hn::StoreU(acc.hi.lower, kDoubles, sums);
    hn::StoreU(acc.hi.upper, kDoubles, sums + kLanes / 2);
    if (as_they_are && joining.prior.data == nullptr) {
      Apply(joining.post, sums);
      VisitDType(dtype, [&]<typename Out>(TypeTag<Out>) {
        if constexpr (kIsFloat<Out>) {
          for (int i = 0; i < kLanes; ++i)
            StoreAs(joining.results + (at + i) * sizeof(Out), RoundTo<Out>(sums[i]));
        }
      });
      return true;
    }
    const PriorResults& prior = joining.prior;
    if (as_they_are && dtype == DType::kFloat32 && prior.rank == 1 && prior.dims[0].stride == 1) {
      Acc joined = acc;
      joined.Add(Doubles::Of(hn::LoadU(kFloats, reinterpret_cast<const float*>(prior.data) + at)));
      if (Finish(joined, reinterpret_cast<float*>(joining.results) + at)) return true;
    }
    for (int i = 0; i < kLanes; ++i)
      tensorreduce::Join(joining, SumCell{{sums[i], 0, 0}, count}, at + i);
    return true;
  }

  // How far the exponents in each lane lie apart, as in FloatSum.
  template <int N>
  HWY_INLINE static hn::Vec<decltype(kInts)> Spread(const Words (&run)[N]) {
    Words top = hn::Zero(kWords);
    Words bottom = hn::Not(top);
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) {
      const Words magnitude = hn::Add(run[i], run[i]);
      top = hn::Max(top, magnitude);
      bottom = hn::Min(bottom, hn::Sub(magnitude, hn::Set(kWords, 1)));
    }
    return hn::BitCast(kInts, hn::Sub(hn::ShiftRight<24>(top), hn::ShiftRight<24>(bottom)));
  }
};

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
