// The vector forms of the reducers that compute on an element's bits.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_INTEGER_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_INTEGER_LANES_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_INTEGER_LANES_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_INTEGER_LANES_INL_H_
#endif

#include <optional>

#include "kernels/cpu/lanes-inl.h"
#include "kernels/ops/families.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

template <typename T>
concept FitsALane = sizeof(T) <= 4;

HWY_INLINE Words Splat(uint32_t word) { return hn::Set(kWords, word); }
HWY_INLINE Words Magnitudes(Words words) {
  return hn::BitCast(kWords, hn::Abs(hn::BitCast(kInts, words)));
}

template <typename Raw>
HWY_INLINE Words Keys(const FloatKey<Raw>& key, Words words) {
  const Words x = hn::Xor(hn::And(words, Splat(key.keep)), Splat(key.flip));
  const Words sign = hn::BitCast(kWords, hn::BroadcastSignBit(hn::BitCast(kInts, x)));
  return hn::Add(hn::Xor(x, hn::And(sign, Splat(key.kMagnitude))), Splat(key.bias));
}
template <typename Raw>
HWY_INLINE Words Keys(const IntegerKey<Raw>& key, Words words) {
  if constexpr (std::is_same_v<Raw, Bool>) words = hn::Min(words, Splat(key.Top()));
  return key.abs ? Magnitudes(words) : hn::Xor(words, Splat(key.flip));
}

template <typename Raw>
HWY_INLINE Words Canonical(const FloatKey<Raw>& key, Words keys) {
  const auto is_nan = hn::Gt(hn::Sub(keys, Splat(key.least)), Splat(key.span));
  const auto is_lesser_zero = hn::Eq(keys, Splat(key.bias - key.kUnit));
  return hn::IfThenElse(is_nan, Splat(key.nan),
                        hn::IfThenElse(is_lesser_zero, Splat(key.bias), keys));
}
template <typename Raw>
HWY_INLINE Words Canonical(const IntegerKey<Raw>&, Words keys) {
  return keys;
}

// The two halves of each value are summed apart; kMaxChain of either fit 32 bits.
template <FitsALane T>
struct Lanes<IntegerSum<T>> {
  const IntegerSum<T>& reducer;
  struct Acc {
    Words low, high;
  };

  HWY_INLINE Acc Start(Words) const { return {hn::Zero(kWords), hn::Zero(kWords)}; }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Words (&run)[N], uint32_t, int64_t) const {
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) {
      Words x = hn::BitCast(kWords, ToInts<T>(run[i]));
      // A signed value is offset to an unsigned one.
      if (std::is_signed_v<T>) x = reducer.abs() ? Magnitudes(x) : hn::Add(x, Splat(kOffset));
      acc.low = hn::Add(acc.low, sizeof(T) == 4 ? hn::And(x, Splat(0xffff)) : x);
      if (sizeof(T) == 4) acc.high = hn::Add(acc.high, hn::ShiftRight<16>(x));
    }
  }
  HWY_INLINE std::optional<typename IntegerSum<T>::Partial> Take(const Acc& acc, auto lanes,
                                                                 Taken taken) const {
    const int64_t offset = std::is_signed_v<T> && !reducer.abs() ? taken.count * kOffset : 0;
    return (int64_t{lanes.Sum(acc.high)} << 16) + lanes.Sum(acc.low) - offset;
  }

  static constexpr uint32_t kOffset = 1U << (8 * sizeof(T) - 1);
};

template <typename Key>
  requires FitsALane<typename Key::Element>
struct Lanes<Extreme<Key>> {
  const Extreme<Key>& reducer;
  using Acc = Words;

  HWY_INLINE Acc Start(Words) const { return hn::Zero(kWords); }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Words (&run)[N], uint32_t, int64_t) const {
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) acc = hn::Max(acc, Keys(reducer.key(), run[i]));
  }
  HWY_INLINE std::optional<uint32_t> Take(const Acc& acc, auto lanes, Taken) const {
    return lanes.Max(acc);
  }
};

template <typename Key>
  requires FitsALane<typename Key::Element>
struct Lanes<Arg<Key>> {
  const Arg<Key>& reducer;
  struct Acc {
    Words key, number;
  };

  HWY_INLINE Acc Start(Words) const { return {hn::Zero(kWords), hn::Zero(kWords)}; }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Words (&run)[N], uint32_t number, int64_t step) const {
    const bool earlier = reducer.PrefersEarlier(step);
    // Far into a long row, most runs hold no candidate for any lane.
    if (N > 1 && number >= 32 * kLanes) {
      Words top = Keys(reducer.key(), run[0]);
#pragma GCC unroll 8
      for (int i = 1; i < N; ++i) top = hn::Max(top, Keys(reducer.key(), run[i]));
      if (hn::AllTrue(kWords, hn::Lt(Canonical(reducer.key(), top), acc.key))) return;
    }
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) {
      const Words key = Canonical(reducer.key(), Keys(reducer.key(), run[i]));
      acc.number = hn::IfThenElse(earlier ? hn::Gt(key, acc.key) : hn::Ge(key, acc.key),
                                  Splat(number + i), acc.number);
      acc.key = hn::Max(acc.key, key);
    }
  }
  HWY_INLINE std::optional<typename Arg<Key>::Partial> Take(const Acc& acc, auto lanes,
                                                            Taken taken) const {
    const uint32_t best = lanes.Max(acc.key);
    auto partial = reducer.Identity();
    for (int i = 0; i < lanes.count(); ++i) {
      if (LaneOf<uint32_t>(acc.key, lanes.first() + i) != best) continue;
      const auto number = LaneOf<uint32_t>(acc.number, lanes.first() + i);
      partial = reducer.Combine(
          partial,
          reducer.Candidate(best, taken.index + number * taken.vector_step + i * taken.lane_step));
    }
    return partial;
  }
};

template <FitsALane Raw>
struct Lanes<Bits<Raw>> {
  const Bits<Raw>& reducer;
  using Acc = Words;

  HWY_INLINE Acc Start(Words) const { return Splat(reducer.Identity()); }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Words (&run)[N], uint32_t, int64_t) const {
    const Op op = reducer.op();
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) {
      const Words x = std::is_same_v<Raw, Bool> ? hn::Min(run[i], Splat(ToWord(Bool{1}))) : run[i];
      acc = op == Op::kBitAnd  ? hn::And(acc, x)
            : op == Op::kBitOr ? hn::Or(acc, x)
                               : hn::Xor(acc, x);
    }
  }
  HWY_INLINE std::optional<uint32_t> Take(const Acc& acc, auto lanes, Taken) const {
    uint32_t bits = reducer.Identity();
    for (int i = 0; i < lanes.count(); ++i)
      bits = reducer.Combine(bits, LaneOf<uint32_t>(acc, lanes.first() + i));
    return bits;
  }
};

template <typename Raw>
HWY_INLINE Words Distances(const MagnitudeRange<Raw>& range, Words words) {
  return hn::Sub(hn::And(words, Splat(range.mask)), Splat(range.low));
}

template <FitsALane Raw>
struct Lanes<Count<Raw>> {
  const Count<Raw>& reducer;
  using Acc = Words;

  HWY_INLINE Acc Start(Words) const { return hn::Zero(kWords); }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Words (&run)[N], uint32_t, int64_t) const {
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) {
      acc = hn::MaskedAddOr(
          acc, hn::Le(Distances(reducer.range, run[i]), Splat(reducer.range.width)), acc, Splat(1));
    }
  }
  HWY_INLINE std::optional<uint64_t> Take(const Acc& acc, auto lanes, Taken) const {
    return lanes.Sum(acc);
  }
};

template <FitsALane Raw>
struct Lanes<Truth<Raw>> {
  const Truth<Raw>& reducer;
  using Acc = Words;

  HWY_INLINE Acc Start(Words) const { return Splat(reducer.Identity()); }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Words (&run)[N], uint32_t, int64_t) const {
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) acc = hn::Min(acc, Distances(reducer.range, run[i]));
  }
  HWY_INLINE std::optional<uint32_t> Take(const Acc& acc, auto lanes, Taken) const {
    return lanes.Min(acc);
  }
};

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
