// The VectorKernel of a reducer that has Lanes.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_VECTOR_KERNEL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_VECTOR_KERNEL_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_VECTOR_KERNEL_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_VECTOR_KERNEL_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <memory>

#include "kernels/cpu/bit_lanes-inl.h"
#include "kernels/cpu/kernel.h"
#include "kernels/cpu/moment_lanes-inl.h"
#include "kernels/cpu/scaled_lanes-inl.h"
#include "kernels/cpu/sum_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

template <typename R>
class TypedVectors final : public VectorKernel {
 public:
  using T = typename R::Element;
  using Acc = typename Lanes<R>::Acc;
  using Partial = typename R::Partial;
  static constexpr int kWidth = kLanes<T>;
  static constexpr int kRun = 8;
  static_assert(sizeof(Acc) <= size_t{kMaxAccBytes} * kWidth);

  explicit TypedVectors(const R& reducer)
      : VectorKernel(kWidth), reducer_(reducer), lanes_(reducer) {}

  [[gnu::flatten]] void Fold(const Band& given, std::byte* accs,
                             const Ending* ending) const override {
    // These copies tell the compiler that stores can't change them.
    const Lanes<R> lanes = lanes_;
    const Band band = given;
    const int64_t vectors = CeilDiv(band.width, kWidth);
    for (int64_t v = 0; v < vectors; ++v) {
      const int64_t start = std::min(v * kWidth, band.width - kWidth);
      const T* next = reinterpret_cast<const T*>(band.top) + start;
      Acc acc;
      if (band.before > 0) {
        acc = reinterpret_cast<const Acc*>(accs)[v];
      } else {
        const auto first = lanes.Load(next);
        acc = lanes.Start(band.along ? Splat(hn::GetLane(first)) : first);
      }
      Ahead ahead = AheadOf(band, v, vectors);
      int64_t row = 0;
      for (; row + kRun <= band.rows.size; row += kRun) {
        FoldRun<kRun>(lanes, band, row, acc, next, ahead);
        if constexpr (requires { lanes.Settled(acc); }) {
          if (band.along && lanes.Settled(acc)) row = band.rows.size;
        }
      }
      for (; row + 2 <= band.rows.size; row += 2) FoldRun<2>(lanes, band, row, acc, next, ahead);
      if (row < band.rows.size) FoldRun<1>(lanes, band, row, acc, next, ahead);
      if (ending != nullptr) {
        ending->open[v] = !End(lanes, acc, *ending, start, start < v * kWidth);
        if (!ending->open[v]) continue;
      }
      reinterpret_cast<Acc*>(accs)[v] = acc;
    }
  }

  uint32_t Take(const std::byte* accs, int64_t vector, int first, const Taken& taken,
                std::byte* partials) const override {
    uint32_t declined = 0;
    for (int lane = first; lane < kWidth; ++lane) {
      if (!TakeInto(reinterpret_cast<const Acc*>(accs)[vector], OneLane{lane}, taken,
                    partials + lane * sizeof(Partial))) {
        declined |= 1U << lane;
      }
    }
    return declined;
  }

  bool TakeAll(const std::byte* accs, const Taken& taken, std::byte* partial) const override {
    return TakeInto(*reinterpret_cast<const Acc*>(accs), AllLanes{}, taken, partial);
  }

 private:
  // Where a fold prefetches, a vector for each that it loads. The processor's own prefetcher stops
  // at each page, and the longer a fold takes, the fewer loads it keeps in flight.
  struct Ahead {
    const T* next;
    int64_t stride;
  };

  // In the order of the addresses, where that is easy to follow.
  HWY_INLINE static Ahead AheadOf(const Band& band, int64_t v, int64_t vectors) {
    const T* const later = reinterpret_cast<const T*>(band.later);
    if (band.rows.stride == band.width) return {later + v * band.rows.size * kWidth, kWidth};
    if (vectors < kRun * kRun || band.rows.size != kRun)
      return {later + v * kWidth, band.rows.stride};
    const auto turn = static_cast<uint32_t>(v);
    const auto turns = static_cast<uint32_t>(CeilDiv(vectors, kRun));
    return {later + turn / turns * band.rows.stride + turn % turns * kRun * kWidth, kWidth};
  }

  template <int N>
  HWY_INLINE static void FoldRun(const Lanes<R>& lanes, const Band& band, int64_t row, Acc& acc,
                                 const T*& next, Ahead& ahead) {
    typename Lanes<R>::Loaded run[N];
#pragma GCC unroll 8
    for (int i = 0; i < N; ++i, next += band.rows.stride, ahead.next += ahead.stride) {
      run[i] = lanes.Load(next);
      __builtin_prefetch(ahead.next);
    }
    lanes.Fold(acc, run, static_cast<uint32_t>(band.before + row), band.rows.step);
  }

  // No output may join twice, so a vector that overlaps is left open.
  HWY_INLINE static bool End(const Lanes<R>& lanes, const Acc& acc, const Ending& ending,
                             int64_t start, bool overlaps) {
    auto* const results = reinterpret_cast<typename R::Result*>(ending.results);
    if constexpr (requires { lanes.Finish(acc, ending.taken, results); }) {
      if (results != nullptr) return lanes.Finish(acc, ending.taken, results + start);
    }
    if constexpr (requires { lanes.Join(acc, ending.taken, *ending.joining, start); })
      return !overlaps && Join(lanes, acc, ending, start);
    return false;
  }
  [[gnu::noinline, gnu::flatten]] static bool Join(const Lanes<R>& lanes, Acc acc,
                                                   const Ending& ending, int64_t start) {
    return lanes.Join(acc, ending.taken, *ending.joining, ending.at + start);
  }

  HWY_INLINE bool TakeInto(const Acc& acc, auto which, const Taken& taken, std::byte* to) const {
    const auto own = lanes_.Take(acc, which, taken);
    Partial& partial = *reinterpret_cast<Partial*>(to);
    if (own) partial = reducer_.Combine(partial, static_cast<Partial>(*own));
    return own.has_value();
  }

  R reducer_;
  Lanes<R> lanes_;
};

template <typename R>
std::unique_ptr<VectorKernel> MakeVectors(const R& reducer) {
  if constexpr (requires { typename Lanes<R>::Acc; })
    return std::make_unique<TypedVectors<R>>(reducer);
  return nullptr;
}

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
