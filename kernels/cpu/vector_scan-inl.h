// The vector loops of the scans whose partials fit a lane: across contiguous sequences, and along
// a few that are interleaved.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_VECTOR_SCAN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_VECTOR_SCAN_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_VECTOR_SCAN_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_VECTOR_SCAN_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/cpu/bit_lanes-inl.h"
#include "kernels/cpu/kernel.h"
#include "kernels/cpu/scalar_loops.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

// Each lane is a Partial, and all zeros are the identity.
template <typename R>
struct Running;

template <typename Key>
struct Running<Extreme<Key>> {
  using Partials = Vector<typename Key::Word>;

  HWY_INLINE Partials Load(const typename Key::Element* elements) const {
    return Keys(reducer.key(), LoadWords(elements));
  }
  HWY_INLINE static Partials Combine(Partials a, Partials b) { return hn::Max(a, b); }
  HWY_INLINE void Store(Partials keys, typename Key::Element* results) const {
    StoreWords(Decoded(reducer.key(), keys), results);
  }

  const Extreme<Key>& reducer;
};

template <typename T>
struct Running<RunningSum<T>> {
  using Partials = Vector<typename RunningSum<T>::Partial>;

  HWY_INLINE Partials Load(const T* elements) const {
    if constexpr (kIsFloat<T>) {
      const Partials x = LoadAs<double>(elements);
      return reducer.skip_nan ? hn::IfThenZeroElse(hn::IsNaN(x), x) : x;
    } else {
      return As<uint64_t>(
          LoadAs<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(elements));
    }
  }
  HWY_INLINE static Partials Combine(Partials a, Partials b) { return a + b; }
  HWY_INLINE void Store(Partials sums, typename RunningSum<T>::Result* results) const {
    if constexpr (kIsFloat<T>) {
      StoreDoubles(Doubles<1>{sums}, results);
    } else {
      StoreLow(sums, results);
    }
  }

  const RunningSum<T>& reducer;
};

template <typename R>
class VectorScan {
 public:
  using T = typename R::Element;
  using Partial = typename R::Partial;
  using Result = typename R::Result;
  using Partials = Vector<Partial>;
  static constexpr int kWidth = kLanes<Partial>;

  // Requires outputs that are contiguous on both sides, and at least kWidth of them.
  static void Across(const R reducer, const Block block, Partial* partials, Result* output) {
    const Running<R> running{reducer};
    const int64_t last = block.outputs.size - kWidth;
    const int64_t rows_ahead = CeilDiv(kPrefetchBytes, block.outputs.size * sizeof(Result));
    // The last vector overlaps the one before it, and so has partials of its own.
    Partials tail = hn::LoadU(kTag<Partial>, partials + last);
    for (int64_t row = 0; row < block.run.size; ++row) {
      const T* const from = First(block) + row * block.run.stride;
      Result* const to = output + block.index + row * block.run.step;
      // After the last row come the next sequences.
      const int64_t ahead = row + rows_ahead < block.run.size ? rows_ahead : -row;
      const int64_t beside = ahead > 0 ? 0 : block.outputs.size;
      const auto step = [&](Partials earlier, int64_t i) HWY_ATTR {
        __builtin_prefetch(from + ahead * block.run.stride + beside + i);
        __builtin_prefetch(to + ahead * block.run.step + beside + i, 1);
        const Partials total = running.Combine(earlier, running.Load(from + i));
        running.Store(total, to + i);
        return total;
      };
      for (int64_t i = 0; i < last; i += kWidth)
        hn::StoreU(step(hn::LoadU(kTag<Partial>, partials + i), i), kTag<Partial>, partials + i);
      tail = step(tail, last);
    }
    hn::StoreU(tail, kTag<Partial>, partials + last);
  }

  // Requires fewer than kWidth outputs, which fill a stretch on both sides. A vector holds whole
  // rows of them, and the results of its other lanes are overwritten.
  static void Along(const R reducer, const Block block, Partial* partials, Result* output) {
    using Index = UnsignedOfSize<sizeof(Partial)>;
    constexpr int kSteps = std::countr_zero(unsigned{kWidth});
    const Running<R> running{reducer};
    const auto count = static_cast<uint32_t>(block.outputs.size);
    const uint32_t rows = kWidth / count;
    const auto lane = hn::Iota(kTag<Index>, 0);
    const auto pick = [](Partials x, Vector<Index> lanes) HWY_ATTR {
      return hn::TableLookupLanes(
          x, hn::IndicesFromVec(kTag<Partial>, lanes & Splat<Index>(kWidth - 1)));
    };
    auto column = lane;
    for (int s = kSteps - 1; s >= 0; --s)
      column = hn::Min(column, column - Splat<Index>(count << s));
    const auto last_row = column + Splat<Index>((rows - 1) * count);

    Partials carry = pick(hn::LoadN(kTag<Partial>, partials, count), column);
    const T* from = First(block);
    Result* to = output + block.index;
    int64_t row = 0;
    for (; (block.run.size - row) * count >= kWidth; row += rows) {
      __builtin_prefetch(from + kPrefetchBytes / sizeof(T));
      __builtin_prefetch(to + kPrefetchBytes / sizeof(Result), 1);
      Partials x = running.Load(from);
#pragma GCC unroll 4
      for (int s = 0; s < kSteps; ++s) {
        const auto distance = Splat<Index>(count << s);
        x = running.Combine(hn::IfThenZeroElse(hn::RebindMask(kTag<Partial>, lane < distance),
                                               pick(x, lane - distance)),
                            x);
      }
      running.Store(running.Combine(carry, x), to);
      carry = running.Combine(carry, pick(x, last_row));
      from += rows * count;
      to += rows * count;
    }
    hn::StoreN(carry, kTag<Partial>, partials, count);
    ScanScalar(reducer, block.Part(0, count, row), /*exclusive=*/false, partials, output);
  }

 private:
  static const T* First(const Block& block) {
    return reinterpret_cast<const T*>(block.input) + block.offset;
  }
};

// An inclusive scan. False, with nothing done, if the reducer or the block has no vector loop.
template <typename R>
bool ScanVectors(const R& reducer, const Block& block, typename R::Partial* partials,
                 typename R::Result* output) {
  if constexpr (requires { typename Running<R>::Partials; }) {
    const Dim& outputs = block.outputs;
    const bool contiguous = outputs.stride == 1 && outputs.step == 1;
    if (contiguous && outputs.size >= VectorScan<R>::kWidth) {
      VectorScan<R>::Across(reducer, block, partials, output);
      return true;
    }
    const int64_t together = contiguous ? outputs.size : 1;
    if (block.run.stride != together || block.run.step != together) return false;
    for (int64_t first = 0; first < outputs.size; first += together) {
      Block part = block.Part(first, together);
      part.index += first * outputs.step;
      VectorScan<R>::Along(reducer, part, partials + first, output);
    }
    return true;
  }
  return false;
}

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
