// The buckets of approx_quantile: a value rounded to 8 significant bits, which is within 0.4% of
// it. Their codes sort as the values do.

#ifndef TENSORREDUCE_KERNELS_ORDER_SKETCH_H_
#define TENSORREDUCE_KERNELS_ORDER_SKETCH_H_

#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernels/order/keys.h"

namespace tensorreduce::sketch {

inline constexpr int kPerOctave = 128;
// Subnormals are scaled by 2^64 first, so the codes of normal numbers start that much higher.
inline constexpr int kNormalOffset = 64 * kPerOctave;
inline constexpr int kInfinity = 2047 * kPerOctave + kNormalOffset + 1;
inline constexpr int kNan = kInfinity + 1;

// `x` is finite. Zero has the code 0, and a negative number the negative of its magnitude's.
TR_HOST_DEVICE int CodeOfFinite(double x) {
  const bool tiny = std::fabs(x) < DBL_MIN;
  const auto top = static_cast<uint32_t>(std::bit_cast<uint64_t>(x * (tiny ? 0x1p64 : 1)) >> 32);
  const int code =
      static_cast<int>(((top & 0x7fffffff) + 0x1000) >> 13) + (tiny ? 0 : kNormalOffset);
  return top >> 31 != 0 ? -code : code;
}
TR_HOST_DEVICE int CodeOf(double x) {
  return std::isfinite(x) ? CodeOfFinite(x) : std::isnan(x) ? kNan : x < 0 ? -kInfinity : kInfinity;
}

// The greatest numbers of a dtype would round up to its infinity, and are kept from that.
TR_HOST_DEVICE double ValueOf(int code, DType dtype) {
  const auto magnitude = static_cast<uint64_t>(code < 0 ? -code : code);
  if (magnitude == kNan) return NAN;
  double x = magnitude >= kNormalOffset + kPerOctave
                 ? std::bit_cast<double>((magnitude - kNormalOffset) << 45)
                 : std::bit_cast<double>(magnitude << 45) * 0x1p-64;
  if (magnitude == kInfinity - 1) x = DBL_MAX;
  if (magnitude == kInfinity) x = INFINITY;
  if (dtype == DType::kFloat32 && x == 0x1p128) x = FLT_MAX;
  if (dtype == DType::kFloat16 && x == 0x1p16) x = 65504;
  return code < 0 ? -x : x;
}

// A bin for every code that the values of a dtype can have, in order, and then one for NaNs.
class Bins {
 public:
  explicit Bins(const Elements& elements) {
    const KeyValues values(elements);
    const Ordering<uint64_t>& order = values.order;
    if (!IsFloat(elements.key_dtype)) {
      least_ = CodeOf(1);
      greatest_ = CodeOf(std::ldexp(1, 8 * elements.key_bytes()));
      return;
    }
    const bool has_infinity = std::isinf(values(order.span).ToDouble());
    least_ = CodeOf(values(order.bias + order.unit()).ToDouble());
    greatest_ = CodeOf(values(order.span - (has_infinity ? order.unit() : 0)).ToDouble());
    first_finite_ = has_infinity ? order.unit() : 0;
  }

  TR_HOST_DEVICE int size() const { return 2 * middle() + 2; }
  TR_HOST_DEVICE int greatest() const { return greatest_; }
  // The magnitude of `code` is 0, or at least that of the dtype's least number.
  TR_HOST_DEVICE int BinOf(int code) const {
    const int magnitude = std::min(std::max((code < 0 ? -code : code) - least_ + 1, 0), middle());
    return code == kNan ? size() - 1 : middle() + (code < 0 ? -magnitude : magnitude);
  }
  TR_HOST_DEVICE int CodeOfBin(int bin) const {
    const int magnitude = bin < middle() ? middle() - bin : bin - middle();
    const int code = magnitude > middle()    ? kNan
                     : magnitude == middle() ? kInfinity
                     : magnitude == 0        ? 0
                                             : magnitude + least_ - 1;
    return bin < middle() ? -code : code;
  }

  template <typename Word>
  TR_HOST_DEVICE int CodeOfWord(const Ordering<Word>& order, const Valuer<Word>& value,
                                Word word) const {
    const Word key = order.Key(word);
    const auto first = NarrowKey<Word>(first_finite_);
    const int special = order.IsNan(key) ? kNan : key == 0 ? -kInfinity : kInfinity;
    return key - first <= order.span - 2 * first ? CodeOfFinite(value(word)) : special;
  }

 private:
  // Zero's bin.
  TR_HOST_DEVICE int middle() const { return greatest_ - least_ + 2; }

  // Codes of finite magnitudes.
  int least_;
  int greatest_;
  uint64_t first_finite_ = 0;
};

}  // namespace tensorreduce::sketch

#endif  // TENSORREDUCE_KERNELS_ORDER_SKETCH_H_
