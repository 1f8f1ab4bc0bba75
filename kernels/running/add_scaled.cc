// Highway includes this file again for each instruction set.

#include "kernels/running/add_scaled.h"

#include <algorithm>

#include "kernels/state/sums.h"
#include "tensor/elements.h"

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_EMU128 | HWY_SCALAR))
#define HWY_TARGET_INCLUDE "kernels/running/add_scaled.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::running::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The processor's own prefetching starts again at every 4 KiB, and so leaves memory idle.
constexpr int64_t kAhead = 4096;

constexpr hn::ScalableTag<double> kDoubles;
constexpr int kLanes = hn::MaxLanes(kDoubles);
using Doubles = hn::Vec<decltype(kDoubles)>;

// Adds `x` to `sum`, and returns the rounding error.
HWY_INLINE Doubles AddExactly(Doubles& sum, Doubles x) {
  const Doubles before = sum;
  sum = before + x;
  const Doubles part = sum - before;
  return (before - (sum - part)) + (x - part);
}

// Lane is Highway's name for an element.
template <typename Lane>
HWY_INLINE Doubles LoadDoubles(const Lane* elements) {
  const auto loaded = hn::LoadU(hn::Rebind<Lane, decltype(kDoubles)>(), elements);
  if constexpr (sizeof(Lane) == 8) {
    return loaded;
  } else if constexpr (sizeof(Lane) == 4) {
    return hn::PromoteTo(kDoubles, loaded);
  } else {
    return hn::PromoteTo(kDoubles, hn::PromoteTo(hn::Rebind<float, decltype(kDoubles)>(), loaded));
  }
}

// These two are false, with nothing changed, unless every sum is exact. The first is for products
// that are exact, as with a count of examples for a weight. The high words nearly always hold
// those.
HWY_INLINE bool AddToHighWords(Doubles product, double* pairs) {
  Doubles hi, lo;
  hn::LoadInterleaved2(kDoubles, pairs, hi, lo);
  const Doubles sum = hi + product;
  const auto exact = hn::And(sum - hi == product, sum - product == hi);
  // A sum that has spilled has a NaN for its low word.
  if (!hn::AllTrue(kDoubles, hn::AndNot(hn::IsNaN(lo), exact))) return false;
  hn::StoreInterleaved2(sum, lo, kDoubles, pairs);
  return true;
}

HWY_INLINE bool AddVector(Doubles x, double weight, double* pairs) {
  const Doubles zero = hn::Zero(kDoubles);
  const Doubles product = x * hn::Set(kDoubles, weight);
  Doubles hi, lo;
  hn::LoadInterleaved2(kDoubles, pairs, hi, lo);
  const Doubles lost = AddExactly(lo, hn::MulSub(x, hn::Set(kDoubles, weight), product));
  const auto exact = hn::Eq(hn::Or(lost, AddExactly(lo, AddExactly(hi, product))), zero);
  const auto underflows =
      hn::And(hn::Ne(x, zero), hn::Lt(hn::Abs(product), hn::Set(kDoubles, kLeastExact)));
  if (!hn::AllTrue(kDoubles, hn::AndNot(underflows, exact))) return false;
  hn::StoreInterleaved2(hi, lo, kDoubles, pairs);
  return true;
}

template <typename T, typename Lane>
void Add(const std::byte* bytes, double weight, int count, std::byte* pairs, Terms& terms) {
  const auto value = [&](int i) { return double{ValueOf(LoadAs<T>(bytes + i * sizeof(T)))}; };
  const bool exact_products = sizeof(T) <= 4 && Denominator({weight, 0, 0}).is_short();
  Slots doubts;
  for (int i = 0; i < count; i += kLanes) {
    __builtin_prefetch(bytes + i * sizeof(T) + kAhead, 0, 2);
    __builtin_prefetch(pairs + i * sizeof(Pair) + kAhead, 1, 2);
    // Where Highway has no FMA, it also widens a float16's infinity to a number.
    if (HWY_NATIVE_FMA && i + kLanes <= count) {
      const Doubles x = LoadDoubles(reinterpret_cast<const Lane*>(bytes) + i);
      auto* const sums = reinterpret_cast<double*>(pairs + i * sizeof(Pair));
      if (exact_products && AddToHighWords(x * hn::Set(kDoubles, weight), sums)) continue;
      if (AddVector(x, weight, sums)) continue;
    }
    for (int slot = i; slot < std::min(i + kLanes, count); ++slot)
      TryAdd(pairs, slot, Estimate{value(slot), 0, 0} * weight, doubts);
  }
  Amend(pairs, terms, doubts, [&](int slot, HostSum& sum) {
    sum.AddProduct(Dyadic::Of(value(slot)), Dyadic::Of(weight));
  });
}

void AddOf(DType dtype, const std::byte* elements, double weight, int count, std::byte* pairs,
           Terms& terms) {
  const auto add = dtype == DType::kFloat64   ? Add<double, double>
                   : dtype == DType::kFloat32 ? Add<float, float>
                   : dtype == DType::kFloat16 ? Add<Float16, hwy::float16_t>
                                              : Add<BFloat16, hwy::bfloat16_t>;
  add(elements, weight, count, pairs, terms);
}

}  // namespace
}  // namespace tensorreduce::running::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

namespace tensorreduce::running {

HWY_EXPORT(AddOf);

void AddScaled(DType dtype, const std::byte* elements, double weight, int count, std::byte* pairs,
               Terms& terms) {
  HWY_DYNAMIC_DISPATCH(AddOf)(dtype, elements, weight, count, pairs, terms);
}

}  // namespace tensorreduce::running

#endif  // HWY_ONCE
