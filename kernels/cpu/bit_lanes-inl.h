// The vector forms of the reducers that compute on an element's bits.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_BIT_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_BIT_LANES_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_BIT_LANES_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_BIT_LANES_INL_H_
#endif

#include <optional>

#include "kernels/cpu/lanes-inl.h"
#include "kernels/ops/families.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

template <typename Raw>
HWY_INLINE Words<Raw> Order(const FloatKey<Raw>& key, Words<Raw> x) {
  using Word = WordOf<Raw>;
  const auto sign = As<Word>(hn::BroadcastSignBit(As<std::make_signed_t<Word>>(x)));
  return hn::Xor(x, hn::And(sign, Splat(key.kMagnitude)));
}

template <typename Raw>
HWY_INLINE Words<Raw> Keys(const FloatKey<Raw>& key, Words<Raw> words) {
  return Order(key, hn::Xor(hn::And(words, Splat(key.keep)), Splat(key.flip))) + Splat(key.bias);
}
template <typename Raw>
HWY_INLINE Words<Raw> Keys(const IntegerKey<Raw>& key, Words<Raw> words) {
  using Word = WordOf<Raw>;
  if constexpr (std::is_same_v<Raw, Bool>) words = hn::Min(words, Splat(key.Top()));
  return key.abs ? As<Word>(hn::Abs(As<std::make_signed_t<Word>>(words)))
                 : hn::Xor(words, Splat(key.flip));
}

template <typename Raw>
HWY_INLINE Words<Raw> Decoded(const FloatKey<Raw>& key, Words<Raw> keys) {
  return hn::Xor(Order(key, keys - Splat(key.bias)), Splat(key.flip));
}
template <typename Raw>
HWY_INLINE Words<Raw> Decoded(const IntegerKey<Raw>& key, Words<Raw> keys) {
  return hn::Xor(keys, Splat(key.flip));
}

template <typename Raw>
HWY_INLINE Words<Raw> Canonical(const FloatKey<Raw>& key, Words<Raw> keys) {
  return hn::IfThenElse(keys - Splat(key.least) > Splat(key.span), Splat(key.nan),
                        hn::IfThenElse(keys == Splat(key.bias - key.kUnit), Splat(key.bias), keys));
}
template <typename Raw>
HWY_INLINE Words<Raw> Canonical(const IntegerKey<Raw>&, Words<Raw> keys) {
  return keys;
}

template <typename Key>
struct Lanes<Extreme<Key>> : ByWord<typename Key::Element> {
  using Acc = Words<typename Key::Element>;

  explicit Lanes(const Extreme<Key>& reducer) : key(reducer.key()) {}

  HWY_INLINE Acc Start(Acc) const { return Splat<typename Key::Word>(0); }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Acc (&run)[N], uint32_t, int64_t) const {
    acc = hn::Max(acc, MaxTree<N>([&](int i) HWY_ATTR { return Keys(key, run[i]); }));
  }
  HWY_INLINE std::optional<typename Key::Word> Take(const Acc& acc, auto lanes, Taken) const {
    return lanes.Max(acc);
  }
  HWY_INLINE bool Finish(const Acc& acc, Taken, typename Key::Element* results) const {
    StoreWords(Decoded(key, acc), results);
    return true;
  }

  Key key;
};

template <typename Key>
struct Lanes<Arg<Key>> : ByWord<typename Key::Element> {
  using Word = typename Key::Word;
  using Loaded = Vector<Word>;
  struct Acc {
    Loaded key, number;
  };

  explicit Lanes(const Arg<Key>& reducer) : reducer(reducer) {}

  HWY_INLINE Acc Start(Loaded) const { return {Splat<Word>(0), Splat<Word>(0)}; }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Loaded (&run)[N], uint32_t number, int64_t step) const {
    const auto key_of = [&](int i) HWY_ATTR { return Keys(reducer.key(), run[i]); };
    const bool earlier = reducer.PrefersEarlier(step);
    // Far into a long row, most runs hold no candidate for any lane.
    if (N > 2 && number >= 32 * kLanes<Word>) {
      const Loaded best = Canonical(reducer.key(), MaxTree<N>(key_of));
      if (hn::AllFalse(kTag<Word>, earlier ? best > acc.key : best >= acc.key)) return;
    }
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) {
      const Loaded key = Canonical(reducer.key(), key_of(i));
      acc.number = hn::IfThenElse(earlier ? key > acc.key : key >= acc.key, Splat<Word>(number + i),
                                  acc.number);
      acc.key = hn::Max(acc.key, key);
    }
  }
  HWY_INLINE std::optional<typename Arg<Key>::Partial> Take(const Acc& acc, auto lanes,
                                                            Taken taken) const {
    const Word best = lanes.Max(acc.key);
    auto partial = reducer.Identity();
    for (int i = 0; i < lanes.count(kLanes<Word>); ++i) {
      if (LaneOf<Word>(acc.key, lanes.first() + i) != best) continue;
      const auto number = static_cast<int64_t>(LaneOf<Word>(acc.number, lanes.first() + i));
      partial = reducer.Combine(
          partial,
          reducer.Candidate(best, taken.index + number * taken.row_step + i * taken.lane_step));
    }
    return partial;
  }
  HWY_INLINE bool Finish(const Acc& acc, Taken taken, int64_t* results) const {
    if (reducer.key().IsSkipped(0) && !hn::AllFalse(kTag<Word>, acc.key == Splat<Word>(0)))
      return false;
    InLongs(acc.number, [&](auto numbers, int first) HWY_ATTR {
      StoreLow(Splat<uint64_t>(taken.index) + numbers * Splat<uint64_t>(taken.row_step),
               results + first);
    });
    return true;
  }

  Arg<Key> reducer;
};

template <typename Raw>
struct Lanes<Bits<Raw>> : ByWord<Raw> {
  using Acc = Words<Raw>;

  explicit Lanes(const Bits<Raw>& reducer) : reducer(reducer) {}

  HWY_INLINE Acc Start(Acc) const { return Splat(reducer.Identity()); }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Acc (&run)[N], uint32_t, int64_t) const {
    const auto word = [&](int i) HWY_ATTR {
      if constexpr (std::is_same_v<Raw, Bool>) return hn::Min(run[i], Splat(ToWord(Bool{1})));
      return run[i];
    };
    const auto fold = [&](const auto& combine)
                          HWY_ATTR { acc = combine(acc, LaneTree<N>(word, combine)); };
    if (reducer.op() == Op::kBitAnd) return fold([](Acc a, Acc b) HWY_ATTR { return a & b; });
    if (reducer.op() == Op::kBitOr) return fold([](Acc a, Acc b) HWY_ATTR { return a | b; });
    fold([](Acc a, Acc b) HWY_ATTR { return a ^ b; });
  }
  HWY_INLINE std::optional<WordOf<Raw>> Take(const Acc& acc, auto lanes, Taken) const {
    WordOf<Raw> bits = reducer.Identity();
    for (int i = 0; i < lanes.count(kLanes<Raw>); ++i)
      bits = reducer.Combine(bits, LaneOf<WordOf<Raw>>(acc, lanes.first() + i));
    return bits;
  }
  HWY_INLINE bool Finish(const Acc& acc, Taken, Raw* results) const {
    StoreWords(acc, results);
    return true;
  }

  Bits<Raw> reducer;
};

template <typename Raw>
HWY_INLINE Words<Raw> Distances(const MagnitudeRange<Raw>& range, Words<Raw> words) {
  return hn::And(words, Splat(range.mask)) - Splat(range.low);
}

template <typename Raw>
struct Lanes<Count<Raw>> : ByWord<Raw> {
  using Acc = Words<Raw>;

  explicit Lanes(const Count<Raw>& reducer) : range(reducer.range) {}

  HWY_INLINE Acc Start(Acc) const { return Splat<WordOf<Raw>>(0); }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Acc (&run)[N], uint32_t, int64_t) const {
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) {
      acc = hn::MaskedAddOr(acc, Distances(range, run[i]) <= Splat(range.width), acc,
                            Splat<WordOf<Raw>>(1));
    }
  }
  HWY_INLINE std::optional<uint64_t> Take(const Acc& acc, auto lanes, Taken) const {
    return lanes.Sum(acc);
  }
  HWY_INLINE bool Finish(const Acc& acc, Taken, uint64_t* results) const {
    InLongs(acc, [&](auto counts, int first) HWY_ATTR { StoreLow(counts, results + first); });
    return true;
  }

  MagnitudeRange<Raw> range;
};

template <typename Raw>
struct Lanes<Truth<Raw>> : ByWord<Raw> {
  using Word = WordOf<Raw>;
  using Acc = Words<Raw>;

  explicit Lanes(const Truth<Raw>& reducer) : reducer(reducer) {}

  HWY_INLINE Acc Start(Acc) const { return Splat(reducer.Identity()); }
  template <int N>
  HWY_INLINE void Fold(Acc& acc, const Acc (&run)[N], uint32_t, int64_t) const {
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i) acc = hn::Min(acc, Distances(reducer.range, run[i]));
  }
  HWY_INLINE bool Settled(const Acc& acc) const {
    return !hn::AllTrue(kTag<Word>, acc > Splat(reducer.range.width));
  }
  HWY_INLINE std::optional<Word> Take(const Acc& acc, auto lanes, Taken) const {
    return lanes.Min(acc);
  }
  HWY_INLINE bool Finish(const Acc& acc, Taken, Bool* results) const {
    StoreLow(hn::IfThenElse(acc > Splat(reducer.range.width), Splat<Word>(reducer.negate),
                            Splat<Word>(!reducer.negate)),
             results);
    return true;
  }

  Truth<Raw> reducer;
};

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
