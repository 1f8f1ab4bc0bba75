// The vector forms of the reducers that compute in floating point.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_FLOAT_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_FLOAT_LANES_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_FLOAT_LANES_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_FLOAT_LANES_INL_H_
#endif

#include <cfloat>
#include <cmath>
#include <optional>

#include "hwy/contrib/math/math-inl.h"
#include "kernels/cpu/lanes-inl.h"
#include "kernels/ops/families.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

template <typename T>
  requires kHasFloatLanes<T>
struct Lanes<FloatNorm<T>> {
  const FloatNorm<T>& reducer;
  using Acc = Doubles;

  HWY_INLINE Acc Start(Words) const { return Doubles::Zero(); }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Words (&run)[N], uint32_t, int64_t) const {
    acc = acc + Doubles::Of(AddTree<N>([&](int i) HWY_ATTR {
            const Floats x = ToFloats<T>(run[i]);
            return hn::Mul(x, x);
          }));
  }
  HWY_INLINE std::optional<double> Take(const Acc& acc, auto lanes, Taken) const {
    const double squares = lanes.Sum(acc);
    if (!std::isfinite(squares) || squares <= kSafeFloatSquares) return std::nullopt;
    return squares;
  }
};

template <typename T>
struct ShiftedLanes {
  struct Acc {
    Doubles shift, sum, squares;
  };

  // Short integers need no shift: their sums are exact.
  HWY_INLINE Acc Start(Words first) const {
    return {kIsFloat<T> ? Doubles::Of(ToFloats<T>(first)) : Doubles::Zero(), Doubles::Zero(),
            Doubles::Zero()};
  }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Words (&run)[N], uint32_t, int64_t) const {
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) {
      const Doubles d = Doubles::Of(ToFloats<T>(run[i])) - acc.shift;
      acc.sum = acc.sum + d;
      acc.squares = acc.squares.PlusSquare(d);
    }
  }
};

template <typename T>
  requires kHasFloatLanes<T>
struct Lanes<FloatMoments<T>> : ShiftedLanes<T> {
  explicit Lanes(const FloatMoments<T>&) {}

  HWY_INLINE std::optional<ShiftedSums> Take(const auto& acc, auto lanes, Taken taken) const {
    const double squares = lanes.Sum(acc.squares);
    if (!std::isfinite(squares)) return std::nullopt;
    return {{static_cast<double>(taken.count), LaneOf<double>(acc.shift, lanes.first()),
             lanes.Sum(acc.sum), squares}};
  }
};

template <typename T>
struct Lanes<IntegerMoments<T>> : ShiftedLanes<T> {
  explicit Lanes(const IntegerMoments<T>&) {}

  HWY_INLINE std::optional<IntegerMomentsAlgebra::Partial> Take(const auto& acc, auto lanes,
                                                                Taken) const {
    return {{static_cast<int64_t>(lanes.Sum(acc.sum)), 0,
             static_cast<uint64_t>(lanes.Sum(acc.squares))}};
  }
};

template <typename T>
struct Lanes<IntegerNorm<T>> : ShiftedLanes<T> {
  explicit Lanes(const IntegerNorm<T>&) {}

  HWY_INLINE std::optional<Pair> Take(const auto& acc, auto lanes, Taken) const {
    return {{lanes.Sum(acc.squares), 0}};
  }
};

template <typename T>
  requires kHasFloatLanes<T>
struct Lanes<LogSumExp<T>> {
  const LogSumExp<T>& reducer;
  struct Acc {
    Doubles sum;
    // Never -inf, so that -inf elements, as in masked logits, stay everyday values.
    Floats reference;
  };

  // Highway's Exp gives 0 for a NaN.
  HWY_INLINE static Floats Exp(Floats x) {
    return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(kFloats, x));
  }

  HWY_INLINE static void MoveTo(Acc& acc, Floats reference) {
    acc = {acc.sum * Doubles::Of(Exp(hn::Sub(acc.reference, reference))), reference};
  }

  HWY_INLINE Acc Start(Words) const { return {Doubles::Zero(), hn::Set(kFloats, -FLT_MAX)}; }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Words (&run)[N], uint32_t, int64_t) const {
    Floats greatest = ToFloats<T>(run[0]);
#pragma GCC unroll 8
    for (int i = 1; i < N; ++i) greatest = hn::Max(greatest, ToFloats<T>(run[i]));
    const auto above =
        hn::Gt(greatest, hn::Add(acc.reference, hn::Set(kFloats, ScaledSum<float>::kSlack)));
    if (!hn::AllFalse(kFloats, above)) MoveTo(acc, hn::IfThenElse(above, greatest, acc.reference));
    acc.sum = acc.sum + Doubles::Of(AddTree<N>([&](int i) HWY_ATTR {
                return Exp(hn::Sub(ToFloats<T>(run[i]), acc.reference));
              }));
  }
  HWY_INLINE std::optional<ScaledSum<float>> Take(const Acc& acc, OneLane lane, Taken) const {
    return Checked(lane.Sum(acc.sum), LaneOf<float>(acc.reference, lane.first()));
  }
  HWY_INLINE std::optional<ScaledSum<float>> Take(Acc acc, AllLanes lanes, Taken) const {
    MoveTo(acc, hn::MaxOfLanes(kFloats, acc.reference));
    return Checked(lanes.Sum(acc.sum), hn::GetLane(acc.reference));
  }
  HWY_INLINE static std::optional<ScaledSum<float>> Checked(double sum, float reference) {
    if (!std::isfinite(sum) || sum == 0) return std::nullopt;
    return {{sum, reference}};
  }
};

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
