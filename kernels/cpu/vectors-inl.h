// Vectors of elements and of float64s: their types, and loading and storing them.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_VECTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_VECTORS_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_VECTORS_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_VECTORS_INL_H_
#endif

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "hwy/highway.h"
#include "kernels/ops/reducer.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Lane>
inline constexpr hn::ScalableTag<Lane> kTag;
template <typename Lane>
using Vector = hn::Vec<hn::ScalableTag<Lane>>;
template <typename Lane>
HWY_INLINE Vector<Lane> Splat(Lane x) {
  return hn::Set(kTag<Lane>, x);
}
template <typename Lane, typename V>
HWY_INLINE Vector<Lane> As(V x) {
  return hn::BitCast(kTag<Lane>, x);
}

// An element gets a lane as wide as its word.
template <typename T>
inline constexpr int kLanes = hn::MaxLanes(kTag<WordOf<T>>);
// Elements in the top bits, above zeros.
template <typename T>
using Words = Vector<WordOf<T>>;

template <typename Lane, typename V>
HWY_INLINE Lane LaneOf(const V& vector, int lane) {
  Lane value;
  std::memcpy(&value, reinterpret_cast<const char*>(&vector) + lane * sizeof(Lane), sizeof value);
  return value;
}

// As many elements as `d` has lanes, each widened to one.
template <typename Stored, typename D>
HWY_INLINE hn::Vec<D> LoadWidened(D d, const void* elements) {
  const auto stored = hn::LoadU(hn::Rebind<Stored, D>(), static_cast<const Stored*>(elements));
  if constexpr (sizeof(Stored) == sizeof(hn::TFromD<D>)) {
    return hn::BitCast(d, stored);
  } else {
    return hn::PromoteTo(d, stored);
  }
}

template <typename T>
HWY_INLINE Words<T> LoadWords(const T* elements) {
  return hn::ShiftLeft<kSpareBits<T>>(
      LoadWidened<UnsignedOfSize<sizeof(T)>>(kTag<WordOf<T>>, elements));
}

// Stores the low bits of each lane.
template <typename T, typename V>
HWY_INLINE void StoreLow(V lanes, T* elements) {
  using Raw = UnsignedOfSize<sizeof(T)>;
  constexpr hn::Rebind<Raw, hn::DFromV<V>> kRaw;
  if constexpr (sizeof(T) == sizeof(hn::TFromV<V>)) {
    hn::StoreU(hn::BitCast(kRaw, lanes), kRaw, reinterpret_cast<Raw*>(elements));
  } else {
    hn::StoreU(hn::TruncateTo(kRaw, lanes), kRaw, reinterpret_cast<Raw*>(elements));
  }
}
template <typename T>
HWY_INLINE void StoreWords(Words<T> words, T* elements) {
  StoreLow(hn::ShiftRight<kSpareBits<T>>(words), elements);
}

// Calls `use(64-bit lanes, first lane)` for each half of 32-bit lanes, or once for 64-bit ones.
template <typename V>
HWY_INLINE void InLongs(V lanes, const auto& use) {
  if constexpr (sizeof(hn::TFromV<V>) == 8) {
    use(lanes, 0);
  } else {
    use(hn::PromoteLowerTo(kTag<uint64_t>, lanes), 0);
    use(hn::PromoteUpperTo(kTag<uint64_t>, lanes), kLanes<uint64_t>);
  }
}

// The float32 values of as many narrow floats as `d` has lanes.
template <typename T, typename D>
HWY_INLINE hn::Vec<D> LoadFloats(D d, const T* elements) {
  constexpr hn::Rebind<uint16_t, D> kShorts;
  const auto of_halves = [&](auto bits) HWY_ATTR {
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
  };
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(d, elements);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::BitCast(
        d, hn::ShiftLeft<16>(LoadWidened<uint16_t>(hn::RebindToUnsigned<D>(), elements)));
  } else if constexpr (std::is_same_v<T, Float16>) {
    return of_halves(LoadWidened<uint16_t>(kShorts, elements));
  } else if constexpr (std::is_same_v<T, Float8E5M2>) {
    return of_halves(hn::ShiftLeft<8>(LoadWidened<uint8_t>(kShorts, elements)));
  } else {
    // As a float16 it is 2^8 times too small. Adding one to its magnitude carries into the
    // exponent's top bit only for a NaN.
    const auto spread = hn::ShiftLeft<7>(hn::BitCast(
        kShorts, LoadWidened<int8_t>(hn::RebindToSigned<decltype(kShorts)>(), elements)));
    const auto carried = hn::And(spread, hn::Set(kShorts, 0x3f80)) + hn::Set(kShorts, 0x80);
    return of_halves(hn::BitwiseIfThenElse(hn::Set(kShorts, 0x4000), carried, spread)) *
           hn::Set(d, 256.0F);
  }
}

// The values of elements, in lanes of `Lane`: floats as float32 or float64, and integers extended.
template <typename Lane, typename T>
HWY_INLINE Vector<Lane> LoadAs(const T* elements) {
  if constexpr (std::is_same_v<T, Bool>) {
    return hn::Min(LoadWidened<uint8_t>(kTag<Lane>, elements), Splat<Lane>(1));
  } else if constexpr (kIsFloat<T> && sizeof(T) < 8) {
    const auto floats = LoadFloats(hn::Rebind<float, hn::ScalableTag<Lane>>(), elements);
    if constexpr (sizeof(Lane) == 4) {
      return floats;
    } else {
      return hn::PromoteTo(kTag<double>, floats);
    }
  } else {
    return LoadWidened<T>(kTag<Lane>, elements);
  }
}

// The lane that holds the value of a T.
template <typename T>
using ValueLane =
    std::conditional_t<(kIsFloat<T> || sizeof(T) >= 4), decltype(ValueOf(T{})), int32_t>;

// A float64 for each lane: in two vectors for 32-bit lanes, and one for 64-bit lanes.
template <int N>
struct Doubles {
  HWY_INLINE static Doubles All(double x) {
    if constexpr (N == 1) return {{Splat(x)}};
    if constexpr (N == 2) return {{Splat(x), Splat(x)}};
  }

  Vector<double> parts[N];
};
template <typename T>
using DoublesFor = Doubles<sizeof(T) == 8 ? 1 : 2>;

template <typename V>
HWY_INLINE DoublesFor<hn::TFromV<V>> ToDoubles(V x) {
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    return {{hn::PromoteLowerTo(kTag<double>, x), hn::PromoteUpperTo(kTag<double>, x)}};
  } else if constexpr (std::is_same_v<hn::TFromV<V>, double>) {
    return {{x}};
  } else {
    return {{hn::ConvertTo(kTag<double>, x)}};
  }
}

// `function` of the vectors that are in the same place.
template <int N>
HWY_INLINE Doubles<N> Each(const auto& function, Doubles<N> x, auto... more) {
  if constexpr (N == 1) {
    return {{function(x.parts[0], more.parts[0]...)}};
  } else {
    return {{function(x.parts[0], more.parts[0]...), function(x.parts[1], more.parts[1]...)}};
  }
}
// Whether `test` holds in every lane.
template <int N>
HWY_INLINE bool Every(const auto& test, Doubles<N> x, auto... more) {
  return hn::AllTrue(kTag<double>, hn::And(test(x.parts[0], more.parts[0]...),
                                           test(x.parts[N - 1], more.parts[N - 1]...)));
}

#define TR_LANEWISE(name, function)                                                \
  template <int N>                                                                 \
  HWY_INLINE Doubles<N> name(Doubles<N> a, Doubles<N> b) {                         \
    return Each([](auto x, auto y) HWY_ATTR { return hn::function(x, y); }, a, b); \
  }
TR_LANEWISE(operator+, Add)
TR_LANEWISE(operator-, Sub)
TR_LANEWISE(operator*, Mul)
TR_LANEWISE(operator/, Div)
TR_LANEWISE(operator&, And)
TR_LANEWISE(operator|, Or)
#undef TR_LANEWISE

template <int N>
HWY_INLINE Doubles<N> Fused(Doubles<N> a, Doubles<N> b, Doubles<N> c) {
  return Each([](auto x, auto y, auto z) HWY_ATTR { return hn::MulAdd(x, y, z); }, a, b, c);
}
template <int N>
HWY_INLINE Doubles<N> Magnitude(Doubles<N> a) {
  return Each([](auto x) HWY_ATTR { return hn::Abs(x); }, a);
}
template <int N>
HWY_INLINE Doubles<N> Root(Doubles<N> a) {
  return Each([](auto x) HWY_ATTR { return hn::Sqrt(x); }, a);
}
template <int N>
HWY_INLINE bool AllZero(Doubles<N> a) {
  return hn::AllTrue(kTag<double>, hn::Or(a.parts[0], a.parts[N - 1]) == Splat(0.0));
}
// False for a NaN.
template <int N>
HWY_INLINE bool AllBetween(Doubles<N> a, double low, double high) {
  return Every([&](auto x) HWY_ATTR { return hn::And(x > Splat(low), x < Splat(high)); }, a);
}

// Rounded to float32 or float64, or whole numbers as 64-bit integers.
template <int N, typename Result>
HWY_INLINE void StoreDoubles(Doubles<N> values, Result* results) {
  const auto store = [&](Vector<double> x, Result* to) HWY_ATTR {
    if constexpr (std::is_same_v<Result, float>) {
      StoreLow(hn::DemoteTo(hn::Rebind<float, hn::ScalableTag<double>>(), x), to);
    } else if constexpr (std::is_same_v<Result, double>) {
      StoreLow(x, to);
    } else {
      StoreLow(hn::ConvertInRangeTo(kTag<int64_t>, x), to);
    }
  };
  store(values.parts[0], results);
  if constexpr (N == 2) store(values.parts[1], results + kLanes<double>);
}

// Adds `x` to `sum`, and returns the rounding error.
template <typename V>
HWY_INLINE V AddExactly(V& sum, V x) {
  const V before = sum;
  sum = before + x;
  const V part = sum - before;
  return (before - (sum - part)) + (x - part);
}

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
