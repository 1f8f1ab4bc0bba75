// Order statistics work on keys: unsigned words that sort as their elements do. The dtype and the
// direction are run-time constants, so one kernel serves every dtype of a width. As in a Run, a key
// lies in the top bits of its word, above zeros.

#ifndef TENSORREDUCE_KERNELS_ORDER_KEYS_H_
#define TENSORREDUCE_KERNELS_ORDER_KEYS_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/converted.h"
#include "kernels/ops/order_key.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// What an input holds, and how it is to be ordered.
struct Elements {
  static Elements Of(const ReducerSpec& spec) {
    Elements elements = {spec.dtype, spec.pre, spec.mapped_dtype(), spec.skip_nan};
    if (elements.abs()) elements.key_dtype = spec.dtype;
    return elements;
  }
  // The keys of these elements, once they are stored.
  Elements AsKeys() const {
    Elements keys = *this;
    keys.dtype = key_bytes() == 1   ? DType::kUint8
                 : key_bytes() == 2 ? DType::kUint16
                 : key_bytes() == 4 ? DType::kUint32
                                    : DType::kUint64;
    keys.pre = Function::kNone;
    keys.are_keys = true;
    return keys;
  }

  // Elements that are stored as these are after `pre`. They have the same keys.
  Elements Unmapped() const { return {key_dtype, Function::kNone, key_dtype, skip_nan}; }

  // A float's magnitude is a mask. Any other `pre` converts each element.
  constexpr bool abs() const { return pre == Function::kAbs && IsFloat(dtype); }
  constexpr bool converts() const { return pre != Function::kNone && !abs(); }
  constexpr int key_bytes() const { return SizeOf(key_dtype); }

  DType dtype;
  Function pre;
  // That of the values behind the keys.
  DType key_dtype;
  bool skip_nan;
  // For top-k: the best element has the least key, and elements that tie have the same one.
  bool ranked = false;
  bool descending = false;
  bool are_keys = false;
};

// Numbers have the keys from 0 to `span`, with -0 before +0, and NaNs have those above.
template <typename Word>
struct Ordering {
  static constexpr int kBits = 8 * sizeof(Word);
  static constexpr Word kSign = Word{1} << (kBits - 1);

  explicit Ordering(const Elements& elements)
      : spare(kBits - 8 * elements.key_bytes()),
        all(~Word{0} << spare),
        keep(all),
        span(all),
        nan(all) {
    const DType dtype = elements.key_dtype;
    if (elements.are_keys && elements.ranked) return;
    if (IsFloat(dtype)) span = 2 * GreatestMagnitude<Word>(dtype) + unit();
    if (elements.are_keys) return;
    if (!IsFloat(dtype)) {
      flip = (IsSignedInteger(dtype) ? kSign : 0) ^ (elements.descending ? all : 0);
      return;
    }
    magnitude = all & ~kSign;
    if (elements.abs()) keep = magnitude;
    flip = elements.descending ? kSign : 0;
    bias = GreatestMagnitude<Word>(dtype) + unit();
    if (!elements.ranked) return;
    twin = bias;
    zero = bias - unit();
    if (elements.skip_nan) return;
    nan = 0;
    lift = unit();
  }

  TR_HOST_DEVICE Word Key(Word word) const { return Turn((word & keep) ^ flip) + bias; }
  TR_HOST_DEVICE Word Decode(Word key) const { return Turn(key - bias) ^ flip; }
  TR_HOST_DEVICE bool IsNan(Word key) const { return key > span; }
  // All NaNs get one key. If the elements are ranked, so do both zeros, and NaNs come first unless
  // they are skipped.
  TR_HOST_DEVICE Word Ranked(Word key) const {
    return IsNan(key) ? nan : (key == twin ? zero : key) + lift;
  }
  TR_HOST_DEVICE Word unit() const { return Word{1} << spare; }
  TR_HOST_DEVICE Word Turn(Word word) const { return word ^ (SignFill(word) & magnitude); }

  // The bits below a key, and those of a key.
  int spare;
  Word all;
  Word keep;
  Word span;
  Word nan;
  Word flip = 0, magnitude = 0, bias = 0, twin = 0, zero = 0, lift = 0;
};

// A word's value as a float64. That is exact, but for 64-bit integers, and for the infinities and
// NaNs of narrow floats, which only their keys can tell.
template <typename Word>
class Valuer {
 public:
  using Signed = std::make_signed_t<Word>;
  using Real = std::conditional_t<sizeof(Word) == 4, float, double>;

  explicit Valuer(const Elements& elements)
      : is_float_(IsFloat(elements.key_dtype)), is_signed_(IsSignedInteger(elements.key_dtype)) {
    const Ordering<Word> order(elements);
    mask_ = order.keep;
    if (!is_float_) {
      scale_ = 1 / static_cast<Real>(order.unit());
      return;
    }
    // A float with fewer bits of exponent is moved to float32's places.
    const DType dtype = elements.key_dtype;
    shift_ = dtype == DType::kFloat8E4M3FN                             ? 4
             : dtype == DType::kFloat16 || dtype == DType::kFloat8E5M2 ? 3
                                                                       : 0;
    mask_ = (order.keep & order.kSign) | order.magnitude >> shift_;
    scale_ = shift_ == 4 ? 0x1p120F : shift_ == 3 ? 0x1p112F : 1;
  }

  TR_HOST_DEVICE double operator()(Word word) const {
    if (is_float_) return OfFloat(word);
    word &= mask_;
    return (is_signed_ ? static_cast<double>(static_cast<Signed>(word))
                       : static_cast<double>(word)) *
           scale_;
  }
  TR_HOST_DEVICE Real OfFloat(Word word) const {
    return std::bit_cast<Real>(static_cast<Word>(static_cast<Signed>(word) >> shift_) & mask_) *
           scale_;
  }
  TR_HOST_DEVICE bool is_float() const { return is_float_; }
  TR_HOST_DEVICE bool is_signed() const { return is_signed_; }
  // Calls `visit` with one or two float64s, whose sum is exactly the value.
  TR_HOST_DEVICE void ForEachPart(Word word, const auto& visit) const {
    if (sizeof(Word) == 8 && !is_float_) {
      visit((*this)(static_cast<uint32_t>(word)));
      word -= static_cast<uint32_t>(word);
    }
    visit((*this)(word));
  }

 private:
  bool is_float_;
  bool is_signed_;
  int shift_ = 0;
  Word mask_;
  Real scale_;
};

// Loads elements as words. `RawType` is the unsigned type of a key's width.
template <typename RawType, bool kConverts = false>
struct WordReader {
  using Raw = RawType;
  using Word = WordOf<Raw>;
  // The buffer holds Raws, and so can be read in vectors.
  static constexpr bool kPlain = !kConverts;

  explicit WordReader(const Elements& elements)
      : order(elements),
        dtype(elements.dtype),
        pre(elements.pre),
        most(dtype == DType::kBool ? order.unit() : order.all) {}

  TR_HOST_DEVICE Word Load(const std::byte* buffer, int64_t offset) const {
    if constexpr (kConverts) {
      using Real = std::conditional_t<sizeof(Raw) == 4, float, double>;
      const Run<uint64_t, 1> element = {LoadAny(buffer, offset, SizeOf(dtype))};
      return ConvertRun<Real>(element, dtype, pre).run.words[0];
    } else {
      return Clean(ToWord(reinterpret_cast<const Raw*>(buffer)[offset]));
    }
  }
  // A bool may be any byte.
  TR_HOST_DEVICE Word Clean(Word word) const {
    return sizeof(Raw) == 1 ? std::min<Word>(word & kElementMask<Raw>, +most) : word;
  }

  Ordering<Word> order;
  DType dtype;
  Function pre;
  Word most;
};

// Calls `visit(reader)`. The elements must not convert.
template <typename Visitor>
auto VisitPlainReader(const Elements& elements, const Visitor& visit) {
  if (elements.key_bytes() == 1) return visit(WordReader<uint8_t>(elements));
  if (elements.key_bytes() == 2) return visit(WordReader<uint16_t>(elements));
  if (elements.key_bytes() == 4) return visit(WordReader<uint32_t>(elements));
  return visit(WordReader<uint64_t>(elements));
}
template <typename Visitor>
auto VisitReader(const Elements& elements, const Visitor& visit) {
  if (!elements.converts()) return VisitPlainReader(elements, visit);
  if (elements.key_bytes() == 4) return visit(WordReader<uint32_t, true>(elements));
  return visit(WordReader<uint64_t, true>(elements));
}

// Code that serves every width holds its keys in the top bits of 64.
template <typename Word>
TR_HOST_DEVICE uint64_t WideKey(Word key) {
  return uint64_t{key} << (64 - 8 * sizeof(Word));
}
template <typename Word>
TR_HOST_DEVICE Word NarrowKey(uint64_t key) {
  return static_cast<Word>(key >> (64 - 8 * sizeof(Word)));
}

// Between such keys and their values.
class KeyValues {
 public:
  explicit KeyValues(const Elements& elements) : order(elements), dtype(elements.key_dtype) {}

  TR_HOST_DEVICE Scalar operator()(uint64_t key) const { return OfWord(order.Decode(key)); }
  TR_HOST_DEVICE Scalar OfWord(uint64_t word) const {
    word = (word & order.keep) >> order.spare;
    return Scalar::Load(dtype, &word);
  }
  // Those of two keys in order, and so all between.
  TR_HOST_DEVICE bool AreFinite(uint64_t least, uint64_t greatest) const {
    const bool has_infinity = order.bias != 0 && dtype != DType::kFloat8E4M3FN;
    return !order.IsNan(greatest) && (!has_infinity || (least != 0 && greatest != order.span));
  }

  Ordering<uint64_t> order;
  DType dtype;
};

// Keys in memory, each of `bytes`.
struct KeyArray {
  TR_HOST_DEVICE uint64_t operator[](int64_t i) const { return LoadAny(data, i, bytes); }
  TR_HOST_DEVICE void Set(int64_t i, uint64_t key) const {
    if (bytes == 1) as<uint8_t>()[i] = FromWord<uint8_t>(NarrowKey<uint32_t>(key));
    if (bytes == 2) as<uint16_t>()[i] = FromWord<uint16_t>(NarrowKey<uint32_t>(key));
    if (bytes == 4) as<uint32_t>()[i] = NarrowKey<uint32_t>(key);
    if (bytes == 8) as<uint64_t>()[i] = key;
  }
  template <typename Raw>
  TR_HOST_DEVICE Raw* as() const {
    return reinterpret_cast<Raw*>(data);
  }

  std::byte* data = nullptr;
  int bytes = 8;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_KEYS_H_
