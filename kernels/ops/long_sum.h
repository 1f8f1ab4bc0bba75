// A sum of binary fractions with no rounding at all: a fixed-point number as long as their range
// needs. It is many times slower than an Estimate.

#ifndef TENSORREDUCE_KERNELS_OPS_LONG_SUM_H_
#define TENSORREDUCE_KERNELS_OPS_LONG_SUM_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "kernels/ops/wide.h"
#include "tensor/scalar.h"

namespace tensorreduce {

using Uint128 = unsigned __int128;

// magnitude * 2^exponent, with a sign.
struct Dyadic {
  uint64_t magnitude;
  int exponent;
  bool negative;

  // `x` is finite.
  TR_HOST_DEVICE static Dyadic Of(double x) {
    constexpr uint64_t kOne = uint64_t{1} << 52;
    const auto bits = std::bit_cast<uint64_t>(x);
    const auto biased = static_cast<int>(bits >> 52 & 0x7ff);
    return {(bits & (kOne - 1)) | (biased > 0 ? kOne : 0), std::max(biased, 1) - 1075,
            bits >> 63 != 0};
  }
  // `x` is a finite element of some dtype.
  TR_HOST_DEVICE static Dyadic Of(Scalar x) {
    if (x.is_float()) return Of(x.ToDouble());
    return {static_cast<uint64_t>(x.integer() < 0 ? -x.integer() : x.integer()), 0,
            x.integer() < 0};
  }
  TR_HOST_DEVICE Dyadic operator-() const { return {magnitude, exponent, !negative}; }
};

TR_HOST_DEVICE int BitWidth(Uint128 x) {
  const auto high = static_cast<uint64_t>(x >> 64);
  const uint64_t word = high != 0 ? high : static_cast<uint64_t>(x);
#ifdef __CUDA_ARCH__
  return (high != 0 ? 128 : 64) - __clzll(static_cast<int64_t>(word));
#else
  return (high != 0 ? 128 : 64) - std::countl_zero(word);
#endif
}

// The first bits of a number, at least 55 unless it is zero: enough to round it.
struct Leading {
  Uint128 magnitude;
  int exponent;
  bool negative;
  // The number's magnitude is greater, by less than 2^exponent.
  bool inexact;

  TR_HOST_DEVICE Leading DividedBy(uint64_t divisor) const {
    const Uint128 quotient = magnitude / divisor;
    return {quotient, exponent, negative, inexact || quotient * divisor != magnitude};
  }

  // Rounded to 53 bits, but not to float64's range.
  TR_HOST_DEVICE Wide ToWide() const {
    const int shift = BitWidth(magnitude) - 55;
    return magnitude == 0 ? Wide{} : Wide{{Signed(OddAbove(shift)), 0}, exponent + shift};
  }

  // As Rounded in wide.h.
  TR_HOST_DEVICE double ToDouble(bool narrow) const {
    const int shift = BitWidth(magnitude) - 53;
    if (magnitude == 0) return 0;
    if (narrow) return Wide::Scaled(Signed(OddAbove(shift)), exponent + shift);
    if (exponent + shift >= -1074) return double(ToWide());
    // A subnormal has fewer bits.
    const int64_t quarters = OddAbove(-1076 - exponent);
    return Signed((quarters + 1 + (quarters >> 2 & 1)) >> 2) * 0x1p-1074;
  }

 private:
  // The magnitude without its last `shift` bits, rounded to odd.
  TR_HOST_DEVICE int64_t OddAbove(int shift) const {
    if (shift >= 128) return 1;
    const Uint128 kept = magnitude >> shift;
    return static_cast<int64_t>(kept) | (inexact || kept << shift != magnitude ? 1 : 0);
  }
  TR_HOST_DEVICE double Signed(int64_t x) const {
    return negative ? -static_cast<double>(x) : static_cast<double>(x);
  }
};

// The sum of digit[place] * 2^(32 * place). Digits have 64 bits, so carrying can wait.
class LongSum {
 public:
  // The digit of `place` is digits[(place - lowest) * stride]. All start as zeros, and they must
  // reach two places beyond anything that is added.
  TR_HOST_DEVICE LongSum(int64_t* digits, int stride, int lowest)
      : digits_(digits), stride_(stride), lowest_(lowest) {}

  // The places outside these are zero.
  TR_HOST_DEVICE int begin() const { return begin_; }
  TR_HOST_DEVICE int end() const { return end_; }
  TR_HOST_DEVICE int64_t& operator[](int place) const {
    return digits_[(place - lowest_) * stride_];
  }
  // For a caller that has changed those places itself.
  TR_HOST_DEVICE void Cover(int begin, int end) {
    begin_ = std::min(begin_, begin);
    end_ = std::max(end_, end);
  }

  // The carried digits of the places [begin, end) as a sum of their own, whose first is `lowest`.
  TR_HOST_DEVICE LongSum Part(int begin, int end, int lowest) const {
    LongSum part(&(*this)[begin], stride_, lowest);
    part.Cover(lowest, lowest + end - begin);
    return part;
  }

  TR_HOST_DEVICE void Clear() {
    for (int place = begin_; place < end_; ++place) (*this)[place] = 0;
    *this = {digits_, stride_, lowest_};
  }

  TR_HOST_DEVICE void Add(Dyadic x) {
    if (x.magnitude == 0) return;
    const int place = x.exponent >> 5;
    const int shift = x.exponent & 31;
    const uint64_t upper = x.magnitude >> (32 - shift);
    const auto add = [&](int i, uint32_t digit) {
      (*this)[place + i] += x.negative ? -int64_t{digit} : int64_t{digit};
    };
    add(0, static_cast<uint32_t>(x.magnitude << shift));
    add(1, static_cast<uint32_t>(upper));
    add(2, static_cast<uint32_t>(upper >> 32));
    Cover(place, place + 3);
    if (++uncarried_ == kMostUncarried) Carry();
  }

  TR_HOST_DEVICE void AddProduct(Dyadic a, Dyadic b) {
    const Uint128 product = Uint128{a.magnitude} * b.magnitude;
    const int exponent = a.exponent + b.exponent;
    Add({static_cast<uint64_t>(product), exponent, a.negative != b.negative});
    Add({static_cast<uint64_t>(product >> 64), exponent + 64, a.negative != b.negative});
  }

  // Makes each digit an int32. The highest that is not zero then has the sign of the sum.
  TR_HOST_DEVICE void Carry() {
    int64_t carry = 0;
    for (int place = begin_; place < end_ || carry != 0; ++place) {
      const int64_t total = (*this)[place] + carry;
      const int64_t digit = static_cast<int32_t>(total);
      (*this)[place] = digit;
      carry = (total - digit) >> 32;
      end_ = std::max(end_, place + 1);
    }
    uncarried_ = 0;
  }

  // Its magnitude is about 2^126.
  TR_HOST_DEVICE Leading Lead() {
    Carry();
    int place = end_ - 1;
    while (place >= begin_ && (*this)[place] == 0) --place;
    if (place < begin_) return {};
    const bool negative = (*this)[place] < 0;
    const auto digit = [&](int at) {
      return at < begin_ ? 0 : negative ? -(*this)[at] : (*this)[at];
    };
    Uint128 top = 0;
    for (; top >> 95 == 0; --place) top = (top << 32) + static_cast<Uint128>(Int128{digit(place)});
    const int left_out = std::min(BitWidth(top) - 95, 32);
    top = (top << (32 - left_out)) + static_cast<Uint128>(Int128{digit(place) >> left_out});
    const int exponent = 32 * place + left_out;
    int64_t rest = digit(place) & ((int64_t{1} << left_out) - 1);
    while (rest == 0 && --place >= begin_) rest = digit(place);
    return {rest < 0 ? top - 1 : top, exponent, negative, rest != 0};
  }

  // Leaves a remainder, which reaches below this sum by the positive divisor's length and 4 places.
  TR_HOST_DEVICE Leading DivideBy(LongSum& divisor) {
    const Leading dividend = Lead();
    if (dividend.magnitude == 0) return {};
    const Leading top = divisor.Lead();
    // It has at least 56 bits, and is too small by less than two.
    Leading quotient = {(dividend.magnitude >> 6) / ((top.magnitude >> 64) + 1),
                        dividend.exponent + 6 - top.exponent - 64, dividend.negative, false};
    for (auto times = static_cast<uint64_t>(quotient.magnitude);; times = 1, ++quotient.magnitude) {
      for (int place = divisor.begin(); place < divisor.end(); ++place) {
        const int64_t digit = divisor[place];
        AddProduct({static_cast<uint64_t>(digit < 0 ? -digit : digit), 32 * place, digit < 0},
                   {times, quotient.exponent, !dividend.negative});
      }
      const Leading rest = Lead();
      if (rest.magnitude == 0) return quotient;
      if (rest.negative != dividend.negative)
        return {quotient.magnitude - 1, quotient.exponent, quotient.negative, true};
    }
  }

  // A whole sum modulo 2^64.
  TR_HOST_DEVICE uint64_t LowBits() const {
    const auto digit = [&](int at) {
      return static_cast<uint64_t>(at >= begin_ && at < end_ ? (*this)[at] : 0);
    };
    return digit(0) + (digit(1) << 32);
  }

 private:
  // So that the digits of a thousand sums can be added together.
  static constexpr int kMostUncarried = 1 << 20;
  static constexpr int kNoPlace = 1 << 20;

  int64_t* digits_;
  int stride_;
  int lowest_;
  int begin_ = kNoPlace;
  int end_ = -kNoPlace;
  int uncarried_ = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_LONG_SUM_H_
