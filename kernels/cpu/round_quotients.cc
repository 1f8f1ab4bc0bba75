// Highway includes this file again for each instruction set.

#include "kernels/cpu/round_quotients.h"

#include <bit>

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_EMU128 | HWY_SCALAR))
#define HWY_TARGET_INCLUDE "kernels/cpu/round_quotients.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The sum, the divisor and their quotient are each rounded, so the quotient is off by fewer than
// this many units in its last place.
constexpr int64_t kMargin = 8;

template <typename Lane>
int Round(const double* pairs, int count, Divisor divisor, Lane* results, uint16_t* unsettled) {
  constexpr hn::ScalableTag<double> kDoubles;
  constexpr hn::RebindToSigned<decltype(kDoubles)> kBits;
  constexpr hn::Rebind<float, decltype(kDoubles)> kFloats;
  constexpr hn::Rebind<Lane, decltype(kDoubles)> kResults;
  constexpr int kLanes = hn::MaxLanes(kDoubles);
  constexpr int kDropped = 52 - hwy::MantissaBits<Lane>();
  constexpr int64_t kHalf = int64_t{1} << (kDropped - 1);
  constexpr bool kIsHalf = hwy::IsSame<Lane, hwy::float16_t>();
  const auto dropped = hn::Set(kBits, 2 * kHalf - 1);

  int left = 0;
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    __builtin_prefetch(pairs + 2 * i + 512, 0, 2);
    hn::Vec<decltype(kDoubles)> hi, lo;
    hn::LoadInterleaved2(kDoubles, pairs + 2 * i, hi, lo);
    const auto sum = hi + lo;
    const auto quotient = sum / hn::Set(kDoubles, divisor.value);
    const auto bits = hn::BitCast(kBits, quotient);
    const auto magnitude = hn::Abs(quotient);

    const auto normal = hn::And(magnitude >= hn::Set(kDoubles, kIsHalf ? 0x1p-14 : 0x1p-126),
                                magnitude < hn::Set(kDoubles, kIsHalf ? 65504 : 0x1p127));
    auto decided = hn::RebindMask(kDoubles, hn::And(bits + hn::Set(kBits, kMargin - kHalf),
                                                    dropped) > hn::Set(kBits, 2 * kMargin));
    if (divisor.is_short) decided = hn::Or(decided, hn::And(sum - hi == lo, sum - lo == hi));
    const auto zero = hn::And(sum == hn::Zero(kDoubles), quotient == hn::Zero(kDoubles));

    // To nearest even, after which narrowing is exact.
    const auto odd = hn::And(hn::ShiftRight<kDropped>(bits), hn::Set(kBits, 1));
    const auto rounded = hn::AndNot(dropped, bits + hn::Set(kBits, kHalf - 1) + odd);
    const auto floats = hn::DemoteTo(kFloats, hn::BitCast(kDoubles, rounded));
    if constexpr (sizeof(Lane) == 4) {
      hn::StoreU(floats, kResults, results + i);
    } else {
      hn::StoreU(hn::DemoteTo(kResults, floats), kResults, results + i);
    }
    for (uint64_t rest =
             hn::BitsFromMask(kDoubles, hn::Not(hn::Or(zero, hn::And(normal, decided))));
         rest != 0; rest &= rest - 1) {
      unsettled[left++] = i + std::countr_zero(rest);
    }
  }
  while (i < count) unsettled[left++] = i++;
  return left;
}

int RoundAs(const std::byte* bytes, int count, Divisor divisor, DType dtype, std::byte* results,
            uint16_t* unsettled) {
  const auto* const pairs = reinterpret_cast<const double*>(bytes);
  if (dtype == DType::kFloat32)
    return Round(pairs, count, divisor, reinterpret_cast<float*>(results), unsettled);
  if (dtype == DType::kFloat16)
    return Round(pairs, count, divisor, reinterpret_cast<hwy::float16_t*>(results), unsettled);
  return Round(pairs, count, divisor, reinterpret_cast<hwy::bfloat16_t*>(results), unsettled);
}

}  // namespace
}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

namespace tensorreduce::cpu {

HWY_EXPORT(RoundAs);

int RoundQuotients(const std::byte* pairs, int count, Divisor divisor, DType dtype,
                   std::byte* results, uint16_t* unsettled) {
  return HWY_DYNAMIC_DISPATCH(RoundAs)(pairs, count, divisor, dtype, results, unsettled);
}

}  // namespace tensorreduce::cpu

#endif  // HWY_ONCE
