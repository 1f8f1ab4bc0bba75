// Keys: elements mapped to unsigned words whose maximum is the element wanted.
//
// The direction, abs, the float format and the treatment of NaN are all run-time constants, so one
// kernel for each width serves every min, max, absmax, argmin and argmax. A key lies in the top
// bits of its word, above zeros, and 0 is the identity.

#ifndef TENSORREDUCE_KERNELS_OPS_ORDER_KEY_H_
#define TENSORREDUCE_KERNELS_OPS_ORDER_KEY_H_

#include <cstdint>
#include <type_traits>

#include "kernels/ops/reducer.h"

namespace tensorreduce {

constexpr bool WantsLeast(Op op) { return op == Op::kMin || op == Op::kArgMin; }

// The greatest magnitude of a float dtype that is not a NaN, in the top bits of a word.
template <typename Word>
constexpr Word GreatestMagnitude(DType dtype) {
  const uint64_t bits = VisitDType(dtype, []<typename T>(TypeTag<T>) -> uint64_t {
    if constexpr (kIsNarrowFloat<T>) {
      return uint64_t{T::kGreatest} << (64 - 8 * sizeof(T));
    } else {
      return sizeof(T) == 4 ? uint64_t{0x7f800000} << 32 : uint64_t{0x7ff} << 52;
    }
  });
  return static_cast<Word>(bits >> (64 - 8 * sizeof(Word)));
}

// All ones if the top bit is set.
template <typename Word>
TR_HOST_DEVICE Word SignFill(Word word) {
  return static_cast<Word>(static_cast<std::make_signed_t<Word>>(word) >> (8 * sizeof(Word) - 1));
}

// Sign and magnitude become a two's complement order, -NaN < -inf < ... < +inf < +NaN. A bias then
// rotates that ring until all NaNs lie at the top, to propagate, or at the bottom, to be skipped.
template <typename Raw>
struct FloatKey {
  using Element = Raw;
  using Word = WordOf<Raw>;
  static constexpr Word kUnit = Word{1} << kSpareBits<Raw>;
  static constexpr Word kMagnitude = kElementMask<Raw> & ~kSignBit<Raw>;

  explicit FloatKey(const ReducerSpec& spec)
      : keep(spec.op == Op::kAbsMax ? kMagnitude : kElementMask<Raw>),
        flip(WantsLeast(spec.op) ? kSignBit<Raw> : 0),
        greatest(GreatestMagnitude<Word>(spec.dtype)),
        bias(spec.skip_nan ? -(greatest + kUnit) : greatest + kUnit),
        nan(spec.skip_nan ? 0 : kElementMask<Raw>),
        direction(flip != 0 ? ~Word{0} : 1),
        directed_bias(flip != 0 ? bias - kUnit : bias),
        least(bias - greatest - kUnit),
        span(2 * greatest + kUnit) {}

  TR_HOST_DEVICE Word operator()(Word word) const { return Order((word & keep) ^ flip) + bias; }
  // The key plus `tag`, for ops without abs. It turns the order round by multiplying, as a GPU's
  // logic unit is the busier one.
  TR_HOST_DEVICE Word Tagged(Word word, Word tag) const {
    return Order(word & kElementMask<Raw>) * direction + (directed_bias + tag);
  }
  TR_HOST_DEVICE Word Decode(Word key) const { return Order(key - bias) ^ flip; }

  TR_HOST_DEVICE bool IsNan(Word key) const { return key - least > span; }
  // One key for both zeros and one for all NaNs, which tie in argmin and argmax.
  TR_HOST_DEVICE Word Canonical(Word key) const {
    return IsNan(key) ? nan : key == bias - kUnit ? bias : key;
  }
  // Whether another key ties with this one.
  TR_HOST_DEVICE bool HasTwin(Word key) const { return bias - key <= kUnit || IsNan(key); }
  TR_HOST_DEVICE bool IsSkipped(Word canonical) const { return (canonical | nan) == 0; }

  // Its own inverse.
  TR_HOST_DEVICE static Word Order(Word word) { return word ^ (SignFill(word) & kMagnitude); }

  Word keep, flip, greatest, bias, nan;
  Word direction, directed_bias;
  // The keys of numbers are least ... least + span.
  Word least, span;
};

// Raw is an unsigned type of the element's width, or Bool.
template <typename Raw>
struct IntegerKey {
  using Element = Raw;
  using Word = WordOf<Raw>;

  explicit IntegerKey(const ReducerSpec& spec)
      : abs(spec.op == Op::kAbsMax && IsSignedInteger(spec.dtype)),
        flip((IsSignedInteger(spec.dtype) && !abs ? kSignBit<Raw> : 0) ^
             (WantsLeast(spec.op) ? Top() : 0)) {}

  // Requires !abs.
  TR_HOST_DEVICE Word operator()(Word word) const { return Tagged(word, 0); }
  TR_HOST_DEVICE Word Tagged(Word word, Word tag) const {
    word &= kElementMask<Raw>;
    if constexpr (std::is_same_v<Raw, Bool>) word = word != 0 ? Top() : 0;
    return word ^ (flip | tag);
  }
  TR_HOST_DEVICE static Word Magnitude(Word word) {
    word &= kElementMask<Raw>;
    return SignFill(word) != 0 ? -word : word;
  }
  TR_HOST_DEVICE Word Decode(Word key) const { return key ^ flip; }

  TR_HOST_DEVICE Word Canonical(Word key) const { return key; }
  TR_HOST_DEVICE bool HasTwin(Word) const { return false; }
  TR_HOST_DEVICE bool IsSkipped(Word) const { return false; }

  TR_HOST_DEVICE static constexpr Word Top() {
    return std::is_same_v<Raw, Bool> ? Word{1} << kSpareBits<Raw> : kElementMask<Raw>;
  }

  bool abs;
  Word flip;
};

// The type that stands for T where only its bits matter.
template <typename T>
using RawOf = std::conditional_t<std::is_same_v<T, Bool>, Bool, UnsignedOfSize<sizeof(T)>>;

template <typename T>
using KeyOf = std::conditional_t<kIsFloat<T>, FloatKey<RawOf<T>>, IntegerKey<RawOf<T>>>;

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_ORDER_KEY_H_
