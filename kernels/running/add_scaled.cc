// Highway includes this file again for each instruction set.

#include "kernels/running/add_scaled.h"

#include <type_traits>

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

// Lane is Highway's name for T.
template <typename T, typename Lane>
void Add(const std::byte* bytes, double weight, int64_t count, double* sums) {
  int64_t i = 0;
  // Where Highway emulates float16, it takes infinities and NaNs for numbers.
  if constexpr (!std::is_same_v<T, Float16> || HWY_TARGET <= HWY_AVX2) {
    constexpr hn::ScalableTag<double> kDoubles;
    constexpr hn::Rebind<float, decltype(kDoubles)> kFloats;
    constexpr hn::Rebind<Lane, decltype(kDoubles)> kElements;
    constexpr int kLanes = hn::MaxLanes(kDoubles);
    const auto weights = hn::Set(kDoubles, weight);
    for (; i + kLanes <= count; i += kLanes) {
      __builtin_prefetch(bytes + (i + kAhead) * sizeof(T), 0, 2);
      __builtin_prefetch(sums + i + kAhead, 1, 2);
      const auto elements = hn::LoadU(kElements, reinterpret_cast<const Lane*>(bytes) + i);
      hn::Vec<decltype(kDoubles)> values;
      if constexpr (std::is_same_v<T, float>) {
        values = hn::PromoteTo(kDoubles, elements);
      } else {
        values = hn::PromoteTo(kDoubles, hn::PromoteTo(kFloats, elements));
      }
      hn::StoreU(hn::Add(hn::LoadU(kDoubles, sums + i), hn::Mul(weights, values)), kDoubles,
                 sums + i);
    }
  }
  for (; i < count; ++i) sums[i] += weight * ValueOf(reinterpret_cast<const T*>(bytes)[i]);
}

void AddOf(DType dtype, const std::byte* elements, double weight, int64_t count, double* sums) {
  if (dtype == DType::kFloat32) return Add<float, float>(elements, weight, count, sums);
  if (dtype == DType::kFloat16) return Add<Float16, hwy::float16_t>(elements, weight, count, sums);
  Add<BFloat16, hwy::bfloat16_t>(elements, weight, count, sums);
}

}  // namespace
}  // namespace tensorreduce::running::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

namespace tensorreduce::running {

HWY_EXPORT(AddOf);

void AddScaled(DType dtype, const std::byte* elements, double weight, int64_t count, double* sums) {
  HWY_DYNAMIC_DISPATCH(AddOf)(dtype, elements, weight, count, sums);
}

}  // namespace tensorreduce::running

#endif  // HWY_ONCE
