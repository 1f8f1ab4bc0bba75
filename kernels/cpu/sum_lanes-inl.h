// The vector forms of the sums.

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

// Stores (hi + lo) / divisor as Denominator::MeanOf rounds it, or returns false.
HWY_INLINE bool StoreMeans(Doubles<1> hi, Doubles<1> lo, const Denominator& divisor,
                           double* results) {
  const auto moderate = [](auto x) HWY_ATTR {
    return hn::Or(x == Splat(0.0),
                  hn::And(hn::Abs(x) > Splat(0x1p-800), hn::Abs(x) < Splat(0x1p800)));
  };
  const Doubles<1> count = Doubles<1>::All(divisor.value());
  lo = AddExactly(hi, lo);
  const Doubles<1> near = hi / count;
  Doubles<1> rest = Fused(near, Doubles<1>::All(-divisor.value()), hi);
  if (!AllZero(AddExactly(rest, lo)) || !divisor.is_short() || !Every(moderate, hi) ||
      !Every(moderate, rest)) {
    return false;
  }
  StoreDoubles(near + rest / count, results);
  return true;
}

// An Estimate in each lane.
template <int N>
struct Estimates {
  Doubles<N> hi, lo, slack;

  HWY_INLINE void AddError(Doubles<N> error) { slack = slack + Magnitude(AddExactly(lo, error)); }
  // For terms that seldom leave an error.
  HWY_INLINE void Add(Doubles<N> x) {
    const Doubles<N> error = AddExactly(hi, x);
    if (!AllZero(error)) [[unlikely]]
      AddError(error);
  }
  HWY_INLINE bool AreDoubles() const { return AllZero(lo | slack); }

  // Unbounded if a lane met an infinity or a NaN, or overflowed.
  HWY_INLINE Estimate Total(OneLane lane) const {
    return {lane.Sum(hi), lane.Sum(lo), lane.Sum(slack)};
  }
  HWY_INLINE Estimate Total(AllLanes) const {
    Estimates<1> all = {{hi.parts[0]}, {lo.parts[0]}, {slack.parts[0]}};
    const auto add = [&](auto other_hi, auto other_lo, auto other_slack) HWY_ATTR {
      all.slack = all.slack + Doubles<1>{other_slack};
      all.AddError(AddExactly(all.hi, {other_hi}));
      all.AddError({other_lo});
    };
    const auto halve = [&](const auto& swap) HWY_ATTR {
      add(swap(all.hi.parts[0]), swap(all.lo.parts[0]), swap(all.slack.parts[0]));
    };
    if constexpr (N == 2) add(hi.parts[1], lo.parts[1], slack.parts[1]);
    halve([](auto x) HWY_ATTR { return hn::Reverse2(kTag<double>, x); });
    if constexpr (kLanes<double> >= 4)
      halve([](auto x) HWY_ATTR { return hn::Reverse4(kTag<double>, x); });
    if constexpr (kLanes<double> >= 8)
      halve([](auto x) HWY_ATTR { return hn::Reverse8(kTag<double>, x); });
    return all.Total(OneLane{0});
  }
};

template <typename T>
struct Lanes<FloatSum<T>> : ByValue<T> {
  using Real = ValueLane<T>;
  using Loaded = Vector<Real>;
  using Sums = DoublesFor<T>;
  using Acc = Estimates<sizeof(Sums) / sizeof(Loaded)>;

  explicit Lanes(const FloatSum<T>& reducer) : reducer(reducer) {}

  HWY_INLINE Acc Start(Loaded) const { return {Sums::All(0), Sums::All(0), Sums::All(0)}; }

  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Loaded (&run)[N], uint32_t, int64_t) const {
    const auto narrow = [&](int i) HWY_ATTR { return run[i] & As<Real>(Splat(reducer.keep())); };
    const auto wide = [&](int i) HWY_ATTR { return ToDoubles(narrow(i)); };
    // Its whole range is 18 bits, so a float32 holds the sum of a run.
    if constexpr (std::is_same_v<T, Float8E4M3FN>) {
      return acc.Add(ToDoubles(AddTree<N>(narrow)));
    } else if constexpr (N > 1 && kHasWideRange<T>) {
      const auto spread = Spread(run);
      const auto within = [&](int most)
                              HWY_ATTR { return hn::AllFalse(kTag<int>, spread > Splat(most)); };
      // An overflow leaves an infinity, which Take declines.
      if (sizeof(T) == 2 && within(ExactSpread<T>(N, 24))) [[likely]]
        return acc.Add(ToDoubles(AddTree<N>(narrow)));
      if (within(ExactSpread<T>(N))) [[likely]]
        return acc.Add(AddTree<N>(wide));
    } else if constexpr (sizeof(T) < 8) {
      return acc.Add(AddTree<N>(wide));
    }
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) acc.AddError(AddExactly(acc.hi, wide(i)));
  }

  HWY_INLINE std::optional<FloatSumPartial> Take(const Acc& acc, auto lanes, Taken) const {
    const Estimate sum = acc.Total(lanes);
    if (!sum.IsBounded()) return std::nullopt;
    return {{sum, 0}};
  }

  HWY_INLINE bool Finish(const Acc& acc, Taken, Real* results) const {
    const Denominator& divisor = reducer.divisor();
    if constexpr (sizeof(T) == 8) {
      if (!AllZero(acc.slack)) return false;
      if (reducer.mean()) return StoreMeans(acc.hi, acc.lo, divisor, results);
      StoreDoubles(acc.hi + acc.lo, results);
    } else {
      if (!acc.AreDoubles() || (reducer.mean() && !divisor.is_short())) return false;
      StoreDoubles(reducer.mean() ? acc.hi / Sums::All(divisor.value()) : acc.hi, results);
    }
    return true;
  }

  HWY_INLINE bool Join(const Acc& acc, Taken taken, const Joining& joining, int64_t at) const {
    if (!acc.AreDoubles()) return false;
    const DType dtype = joining.spec.out_dtype;
    const bool as_they_are = !reducer.mean() && joining.weight == 1 && joining.cells == nullptr;
    double sums[kLanes<T>];
    StoreDoubles(acc.hi, sums);
    if (as_they_are && joining.prior.data == nullptr) {
      Apply(joining.post, sums);
      VisitDType(dtype, [&]<typename Out>(TypeTag<Out>) {
        if constexpr (kIsFloat<Out>) {
          for (int i = 0; i < kLanes<T>; ++i)
            StoreAs(joining.results + (at + i) * sizeof(Out), RoundTo<Out>(sums[i]));
        }
      });
      return true;
    }
    const PriorResults& prior = joining.prior;
    if (as_they_are && IsFloat(dtype) && SizeOf(dtype) == sizeof(Real) && prior.rank == 1 &&
        prior.dims[0].stride == 1) {
      Acc joined = acc;
      joined.Add(ToDoubles(hn::LoadU(kTag<Real>, reinterpret_cast<const Real*>(prior.data) + at)));
      if (Finish(joined, taken, reinterpret_cast<Real*>(joining.results) + at)) return true;
    }
    for (int i = 0; i < kLanes<T>; ++i)
      tensorreduce::Join(joining, SumCell{{sums[i], 0, 0}, taken.count}, at + i);
    return true;
  }

  // How far the exponents in each lane lie apart, as in FloatSum.
  template <int N>
  HWY_INLINE static Vector<int> Spread(const Loaded (&run)[N]) {
    const auto magnitude = [&](int i) HWY_ATTR { return hn::ShiftLeft<1>(As<uint32_t>(run[i])); };
    const auto bottom = LaneTree<N>([&](int i) HWY_ATTR { return magnitude(i) - Splat(1U); },
                                    [](auto a, auto b) HWY_ATTR { return hn::Min(a, b); });
    return As<int>(hn::ShiftRight<24>(MaxTree<N>(magnitude)) - hn::ShiftRight<24>(bottom));
  }

  FloatSum<T> reducer;
};

// Integers that fill their lanes are summed in two halves, so that kMaxChain of either fit.
template <typename T>
struct IntegerSumLanes : ByValue<T> {
  using Word = WordOf<T>;
  using Loaded = Vector<ValueLane<T>>;
  struct Acc {
    Words<T> low, high;
  };
  static constexpr int kHalf = 4 * sizeof(Word);
  static constexpr Word kLow = ~Word{0} >> kHalf;

  // A signed value is offset to an unsigned one.
  explicit IntegerSumLanes(bool abs)
      : abs(abs), offset(std::is_signed_v<T> && !abs ? kSignBit<T> >> kSpareBits<T> : 0) {}

  HWY_INLINE Acc Start(Loaded) const { return {Splat<Word>(0), Splat<Word>(0)}; }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Loaded (&run)[N], uint32_t, int64_t) const {
    const auto add = [&](const auto& term) HWY_ATTR {
      if constexpr (sizeof(T) < 4) {
        acc.low += AddTree<N>(term);
      } else {
        acc.low += AddTree<N>([&](int i) HWY_ATTR { return term(i) & Splat(kLow); });
        acc.high += AddTree<N>([&](int i) HWY_ATTR { return hn::ShiftRight<kHalf>(term(i)); });
      }
    };
    if constexpr (std::is_signed_v<T>) {
      if (abs) return add([&](int i) HWY_ATTR { return As<Word>(hn::Abs(run[i])); });
      add([&](int i) HWY_ATTR { return As<Word>(run[i]) + Splat(offset); });
    } else {
      add([&](int i) HWY_ATTR { return As<Word>(run[i]); });
    }
  }
  HWY_INLINE std::optional<Int128> Take(const Acc& acc, auto lanes, Taken taken) const {
    return (Int128{lanes.Sum(acc.high)} << kHalf) + lanes.Sum(acc.low) -
           Int128{taken.count} * offset;
  }

  bool abs;
  Word offset;
};

template <typename T>
struct Lanes<IntegerSum<T>> : IntegerSumLanes<T> {
  using Sums = DoublesFor<T>;

  explicit Lanes(const IntegerSum<T>& reducer)
      : IntegerSumLanes<T>(reducer.abs()), reducer(reducer) {}

  HWY_INLINE bool Finish(const auto& acc, Taken taken, uint64_t* results) const {
    auto* const means = reinterpret_cast<double*>(results);
    if constexpr (sizeof(T) < 8) {
      Sums sums = ToDoubles(acc.low) - Sums::All(static_cast<double>(taken.count * this->offset));
      if (sizeof(T) == 4) sums = Fused(ToDoubles(acc.high), Sums::All(0x1p16), sums);
      if (reducer.mean()) {
        StoreDoubles(sums / Sums::All(reducer.divisor().value()), means);
      } else {
        StoreDoubles(sums, results);
      }
    } else {
      const auto low = acc.low & Splat(this->kLow);
      const auto high = As<int64_t>(acc.high + hn::ShiftRight<32>(acc.low) -
                                    Splat<uint64_t>(taken.count * (this->offset >> 32)));
      if (reducer.mean()) {
        return StoreMeans(ToDoubles(high) * Sums::All(0x1p32), ToDoubles(As<int64_t>(low)),
                          reducer.divisor(), means);
      }
      const auto sums = As<T>(hn::ShiftLeft<32>(As<uint64_t>(high)) | low);
      if (!reducer.wraps() &&
          !hn::AllTrue(kTag<int64_t>, As<int64_t>(hn::ShiftRight<32>(sums)) == high)) {
        return false;
      }
      StoreLow(sums, results);
    }
    return true;
  }

  IntegerSum<T> reducer;
};

// The totals of a scan's chunks.
template <typename T>
  requires(!kIsFloat<T>)
struct Lanes<RunningSum<T>> : IntegerSumLanes<T> {
  explicit Lanes(const RunningSum<T>&) : IntegerSumLanes<T>(/*abs=*/false) {}
};

template <typename T>
  requires kIsFloat<T>
struct Lanes<RunningSum<T>> : ByValue<T> {
  using Acc = Doubles<2>;

  explicit Lanes(const RunningSum<T>&) {}

  HWY_INLINE Acc Start(Vector<float>) const { return Acc::All(0); }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Vector<float> (&run)[N], uint32_t, int64_t) const {
    acc = acc + AddTree<N>([&](int i) HWY_ATTR { return ToDoubles(run[i]); });
  }
  HWY_INLINE std::optional<double> Take(const Acc& acc, auto lanes, Taken) const {
    const double sum = lanes.Sum(acc);
    if (std::isnan(sum)) return std::nullopt;
    return sum;
  }
};

template <>
struct Lanes<RunningDoubleSum> : ByValue<double> {
  using Acc = Estimates<1>;

  explicit Lanes(const RunningDoubleSum&) {}

  HWY_INLINE Acc Start(Loaded) const { return {}; }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Loaded (&run)[N], uint32_t, int64_t) const {
    acc.lo =
        acc.lo + AddExactly(acc.hi, AddTree<N>([&](int i) HWY_ATTR { return ToDoubles(run[i]); }));
  }
  HWY_INLINE std::optional<Wide> Take(const Acc& acc, auto lanes, Taken) const {
    const Estimate sum = acc.Total(lanes);
    if (std::fabs(sum.hi) + std::fabs(sum.lo) < Wide::kLarge) return AsWide(Pair{sum.hi, sum.lo});
    return std::nullopt;
  }
};

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
