// Interpolation and trimmed sums, with no error before the one rounding of their results. A result
// that is `narrow` will be rounded again, and is rounded to odd.

#ifndef TENSORREDUCE_KERNELS_ORDER_EXACT_MEANS_H_
#define TENSORREDUCE_KERNELS_ORDER_EXACT_MEANS_H_

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernels/ops/long_sum.h"
#include "kernels/order/keys.h"

namespace tensorreduce {

TR_HOST_DEVICE_OUTLINED double InterpolateSlowly(Scalar a, Scalar b, double fraction, bool narrow) {
  // From the product of two subnormals to the greatest float64.
  int64_t digits[108] = {};
  LongSum sum(digits, 1, -68);
  sum.Add(Dyadic::Of(a));
  sum.AddProduct(Dyadic::Of(fraction), Dyadic::Of(b));
  sum.AddProduct(Dyadic::Of(fraction), -Dyadic::Of(a));
  return sum.Lead().ToDouble(narrow);
}

// a + fraction * (b - a), where a <= b and 0 < fraction < 1.
TR_HOST_DEVICE double Interpolate(Scalar a, Scalar b, double fraction, bool narrow) {
  const double x = a.ToDouble();
  const double y = b.ToDouble();
  if (!std::isfinite(x) || !std::isfinite(y)) return x + y;
  if (!a.is_float() && std::fmax(-x, y) >= 0x1p53) return InterpolateSlowly(a, b, fraction, narrow);
  if (fraction == 0.5 && std::isfinite(x + y) && std::fabs(x + y) >= 0x1p-1000)
    return Rounded({x, y}, narrow) / 2;
  const Pair gap = ExactSum(y, -x);
  const double fused = std::fma(fraction, gap.hi, x);
  // Only a float64 that ends in zeros can be a tie between two narrower floats.
  if (gap.lo == 0 && (!narrow || std::bit_cast<uint64_t>(fused) << 36 != 0)) return fused;
  const Pair part = ExactProduct(fraction, gap.hi);
  if (gap.lo == 0 && part.lo == 0 && part.hi >= 0x1p-900) return Rounded({x, part.hi}, narrow);
  return InterpolateSlowly(a, b, fraction, narrow);
}

// A trimmed sum is that of all elements, each clamped to the least and the greatest that stay, less
// those two for each element that is trimmed. The clamped sum is kept in the digits of a LongSum.
struct TrimPlaces {
  static constexpr int kMost = 72;

  explicit TrimPlaces(DType key_dtype)
      : lowest(key_dtype == DType::kFloat64 ? -34 : -7),
        count(key_dtype == DType::kFloat64 ? kMost : 18) {}

  int lowest;
  int count;
};

// One thread's share of a clamped sum. It has two float64s, and digits for what those would round.
class TrimSum {
 public:
  // `digits` has room for TrimPlaces::kMost, and is left alone until it is needed.
  TR_HOST_DEVICE TrimSum(TrimPlaces places, int64_t* digits) : places_(places), digits_(digits) {}

  // `x` is finite.
  TR_HOST_DEVICE void Add(double x) {
    const Pair high = ExactSum(pair_.hi, x);
    const Pair low = ExactSum(pair_.lo, high.lo);
    if (low.lo == 0) [[likely]] {
      pair_ = {high.hi, low.hi};
    } else {
      spills_ = Spill(places_, digits_, spills_, x);
    }
  }
  template <typename Word>
  TR_HOST_DEVICE void Add(const Valuer<Word>& value, Word word) {
    value.ForEachPart(word, [&](double x) { Add(x); });
  }

  // If not, the pair is the sum.
  TR_HOST_DEVICE bool spilled() const { return spills_ != 0; }
  TR_HOST_DEVICE Pair pair() const { return pair_; }
  // For a pair that has been added to another sum.
  TR_HOST_DEVICE void DropPair() { pair_ = {}; }

  // Calls `add(i, digit)` for digits of at most 32 bits, which together are the sum.
  template <typename Adder>
  TR_HOST_DEVICE void Flush(const Adder& add) const {
    for (const double x : {pair_.hi, pair_.lo}) {
      if (x == 0) continue;
      const Dyadic term = Dyadic::Of(x);
      const Uint128 bits = Uint128{term.magnitude} << (term.exponent & 31);
      for (int i = 0; i < 3; ++i) {
        const int64_t digit = static_cast<uint32_t>(bits >> 32 * i);
        if (digit != 0)
          add((term.exponent >> 5) - places_.lowest + i, term.negative ? -digit : digit);
      }
    }
    if (spills_ == 0) return;
    Carry(places_, digits_);
    for (int i = 0; i < places_.count; ++i) {
      if (digits_[i] != 0) add(i, digits_[i]);
    }
  }

 private:
  TR_HOST_DEVICE static void Carry(TrimPlaces places, int64_t* digits) {
    LongSum sum(digits, 1, places.lowest);
    sum.Cover(places.lowest, places.lowest + places.count - 1);
    sum.Carry();
  }
  static TR_HOST_DEVICE_OUTLINED int Spill(TrimPlaces places, int64_t* digits, int spills,
                                           double x) {
    for (int i = 0; spills == 0 && i < places.count; ++i) digits[i] = 0;
    LongSum(digits, 1, places.lowest).Add(Dyadic::Of(x));
    if (spills < 1 << 20) return spills + 1;
    Carry(places, digits);
    return 1;
  }

  Pair pair_ = {};
  int spills_ = 0;
  TrimPlaces places_;
  int64_t* digits_;
};

// The mean of `staying` elements, from their sum with `cut` more copies of each end. The digits are
// overwritten, and not read unless both ends are finite.
TR_HOST_DEVICE_OUTLINED double TrimmedMean(TrimPlaces places, int64_t* digits, Scalar least,
                                           Scalar greatest, int64_t staying, int64_t cut,
                                           bool narrow) {
  if (!std::isfinite(least.ToDouble()) || !std::isfinite(greatest.ToDouble()))
    return least.ToDouble() + greatest.ToDouble();
  LongSum sum(digits, 1, places.lowest);
  int begin = 0;
  int end = places.count;
  while (begin < end && digits[begin] == 0) ++begin;
  while (begin < end && digits[end - 1] == 0) --end;
  if (begin < end) sum.Cover(places.lowest + begin, places.lowest + end);
  const Dyadic times = {static_cast<uint64_t>(cut), 0, true};
  sum.AddProduct(times, Dyadic::Of(least));
  sum.AddProduct(times, Dyadic::Of(greatest));
  return sum.Lead().DividedBy(staying).ToDouble(narrow);
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_EXACT_MEANS_H_
