// Vectors of 32-bit lanes, and the contract of a reducer's vector form.
//
// A reducer of elements up to 32 bits may specialize Lanes to fold one run in each lane:
//
//   template <> struct Lanes<MyReducer> {
//     const MyReducer& reducer;
//     struct Acc { ... };
//     // `first` is not yet folded; it is there to pick a shift or a reference from.
//     Acc Start(Words first) const;
//     // Vectors `number` to `number + N - 1` of the runs.
//     template <int N> void Fold(Acc&, const Words (&run)[N], uint32_t number, int64_t step) const;
//     // The partial of one lane, or of all.
//     std::optional<Partial> Take(const Acc&, OneLane or AllLanes, Taken) const;
//     // Optional: in place of LoadWords.
//     Words Load(const Element*) const;
//     // Optional, for sums: these write the result of each lane's whole reduction, or return
//     false. bool Finish(const Acc&, Result*) const; bool Join(const Acc&, const Joining&, int64_t
//     count, int64_t at) const;
//   };
//
// The vector form handles everyday values only. When it meets others (a NaN, an overflow), Take
// returns nothing, and the reducer itself folds those elements again.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_LANES_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_LANES_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_LANES_INL_H_
#endif

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "hwy/highway.h"
#include "kernels/ops/reducer.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<uint32_t> kWords;
inline constexpr hn::ScalableTag<int32_t> kInts;
inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<double> kDoubles;
inline constexpr int kLanes = hn::MaxLanes(kWords);

// Elements in the top bits, above zeros.
using Words = hn::Vec<decltype(kWords)>;
using Floats = hn::Vec<decltype(kFloats)>;

template <typename R>
struct Lanes;

template <typename R>
inline constexpr bool kHasLanes = requires { typename Lanes<R>::Acc; };

template <typename T>
HWY_INLINE Words LoadWords(const T* elements) {
  using Raw = UnsignedOfSize<sizeof(T)>;
  const auto raw =
      hn::LoadU(hn::Rebind<Raw, decltype(kWords)>(), reinterpret_cast<const Raw*>(elements));
  if constexpr (sizeof(T) == 4) {
    return raw;
  } else {
    return hn::ShiftLeft<kSpareBits<T>>(hn::PromoteTo(kWords, raw));
  }
}

template <typename T>
inline constexpr bool kHasFloatLanes = std::is_same_v<T, float> || std::is_same_v<T, BFloat16> ||
                                       std::is_same_v<T, Float16> || std::is_same_v<T, Float8E5M2>;

// The values of integer elements, sign-extended.
template <typename T>
HWY_INLINE hn::Vec<decltype(kInts)> ToInts(Words words) {
  if constexpr (std::is_same_v<T, Bool>) {
    return hn::BitCast(kInts, hn::Min(words, hn::Set(kWords, 1)));
  } else if constexpr (std::is_signed_v<T>) {
    return hn::ShiftRight<kSpareBits<T>>(hn::BitCast(kInts, words));
  } else {
    return hn::BitCast(kInts, hn::ShiftRight<kSpareBits<T>>(words));
  }
}

template <typename T>
HWY_INLINE Floats ToFloats(Words words) {
  if constexpr (std::is_integral_v<T>) {
    return hn::ConvertTo(kFloats, ToInts<T>(words));
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, BFloat16>) {
    return hn::BitCast(kFloats, words);
  } else {
    // E5M2 is the top half of a float16.
    const auto halves =
        hn::TruncateTo(hn::Rebind<uint16_t, decltype(kWords)>(), hn::ShiftRight<16>(words));
    const Floats floats =
        hn::PromoteTo(kFloats, hn::BitCast(hn::Rebind<hwy::float16_t, decltype(kWords)>(), halves));
    if constexpr (HWY_TARGET <= HWY_AVX2) return floats;
    // Without F16C, Highway reads an infinity or a NaN as a large number.
    const Words exponent = hn::Set(kWords, 0x7c000000);
    const auto special = hn::RebindMask(kFloats, hn::Eq(hn::And(words, exponent), exponent));
    return hn::Or(floats, hn::IfThenElseZero(special, hn::Inf(kFloats)));
  }
}

// A float64 for each lane.
struct Doubles {
  hn::Vec<decltype(kDoubles)> lower, upper;

  HWY_INLINE static Doubles Zero() { return {hn::Zero(kDoubles), hn::Zero(kDoubles)}; }
  HWY_INLINE static Doubles Of(Floats x) {
    return {hn::PromoteLowerTo(kDoubles, x), hn::PromoteUpperTo(kDoubles, x)};
  }
  HWY_INLINE Doubles operator+(Doubles x) const {
    return {hn::Add(lower, x.lower), hn::Add(upper, x.upper)};
  }
  HWY_INLINE Doubles operator-(Doubles x) const {
    return {hn::Sub(lower, x.lower), hn::Sub(upper, x.upper)};
  }
  HWY_INLINE Doubles operator*(Doubles x) const {
    return {hn::Mul(lower, x.lower), hn::Mul(upper, x.upper)};
  }
  HWY_INLINE Doubles PlusSquare(Doubles x) const {
    return {hn::MulAdd(x.lower, x.lower, lower), hn::MulAdd(x.upper, x.upper, upper)};
  }
};

// A reducer of float64 gets these in place of Words.
HWY_INLINE Doubles LoadWords(const double* elements) {
  return {hn::LoadU(kDoubles, elements), hn::LoadU(kDoubles, elements + kLanes / 2)};
}

// Adds term(First) ... term(First + N - 1) as a balanced tree. TreeSum can't serve: it is not
// compiled for this instruction set.
template <int N, int First = 0, typename Term>
HWY_INLINE auto AddTree(const Term& term) {
  if constexpr (N == 1) {
    return term(First);
  } else {
    return AddTree<N / 2, First>(term) + AddTree<N / 2, First + N / 2>(term);
  }
}

template <typename Lane, typename Vector>
HWY_INLINE Lane LaneOf(const Vector& vector, int lane) {
  Lane value;
  std::memcpy(&value, reinterpret_cast<const char*>(&vector) + lane * sizeof(Lane), sizeof value);
  return value;
}

struct OneLane {
  int lane;

  HWY_INLINE int first() const { return lane; }
  HWY_INLINE int count() const { return 1; }
  HWY_INLINE double Sum(const Doubles& x) const { return LaneOf<double>(x, lane); }
  HWY_INLINE uint32_t Sum(const Words& x) const { return LaneOf<uint32_t>(x, lane); }
  HWY_INLINE uint32_t Max(const Words& x) const { return LaneOf<uint32_t>(x, lane); }
  HWY_INLINE uint32_t Min(const Words& x) const { return LaneOf<uint32_t>(x, lane); }
};

// The lanes took turns along one run, and Start saw its first element in every lane.
struct AllLanes {
  HWY_INLINE int first() const { return 0; }
  HWY_INLINE int count() const { return kLanes; }
  HWY_INLINE double Sum(const Doubles& x) const {
    return hn::ReduceSum(kDoubles, hn::Add(x.lower, x.upper));
  }
  HWY_INLINE uint32_t Sum(const Words& x) const { return hn::ReduceSum(kWords, x); }
  HWY_INLINE uint32_t Max(const Words& x) const { return hn::ReduceMax(kWords, x); }
  HWY_INLINE uint32_t Min(const Words& x) const { return hn::ReduceMin(kWords, x); }
};

// What a Take covers: `count` elements, at most kMaxChain. Vector v of the i-th lane taken stood at
// `index + v * vector_step + i * lane_step`.
struct Taken {
  int64_t count;
  int64_t index;
  int64_t vector_step;
  int64_t lane_step;
};

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
