// The vector loops of scans: across contiguous sequences, and along a few that are interleaved.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_VECTOR_SCAN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_VECTOR_SCAN_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_VECTOR_SCAN_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_VECTOR_SCAN_INL_H_
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/cpu/bit_lanes-inl.h"
#include "kernels/cpu/kernel.h"
#include "kernels/cpu/scalar_loops.h"
#include "kernels/plan/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

// Each lane is a partial, and all zeros are the identity.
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

// Its lanes are plain float64s, whose rounding errors VectorScan keeps beside them. The reducer
// itself takes a block that gives a NaN or comes near overflow.
template <>
struct Running<RunningDoubleSum> {
  using Partials = Vector<double>;

  HWY_INLINE Partials Load(const double* elements) const {
    const Partials x = hn::LoadU(kTag<double>, elements);
    return reducer.skip_nan ? hn::IfThenZeroElse(hn::IsNaN(x), x) : x;
  }
  HWY_INLINE static Partials Combine(Partials a, Partials b) { return a + b; }
  HWY_INLINE void Store(Partials sums, double* results) const { StoreLow(sums, results); }

  const RunningDoubleSum& reducer;
};

template <typename R>
class VectorScan {
 public:
  using T = typename R::Element;
  using Result = typename R::Result;
  using Partials = typename Running<R>::Partials;
  using Lane = hn::TFromV<Partials>;
  static constexpr int kWidth = kLanes<Lane>;

  // kAcross requires at least kWidth outputs that are contiguous on both sides. Otherwise there are
  // fewer, which fill a stretch on both sides.
  template <bool kAcross>
  HWY_INLINE static void Run(const R& reducer, const Block& block, typename R::Partial* partials,
                             Result* output) {
    const int64_t count = block.outputs.size;
    const auto loop = [&](Lane* lanes) HWY_ATTR {
      return kAcross ? Across(reducer, block, lanes, output) : Along(reducer, block, lanes, output);
    };
    int64_t done = 0;
    if constexpr (kKeepsErrors) {
      std::array<double, 2 * kCpuTaskOutputs> lanes;
      const auto moderate = [](double x) { return std::fabs(x) < Wide::kLarge; };
      bool everyday = true;
      for (int64_t i = 0; i < count; ++i) {
        everyday &= partials[i].exponent == 0 && moderate(partials[i].pair.hi);
        lanes[i] = partials[i].pair.hi;
        lanes[count + i] = partials[i].pair.lo;
      }
      if (everyday) done = loop(lanes.data());
      if (!std::all_of(lanes.begin(), lanes.begin() + 2 * count, moderate)) done = 0;
      for (int64_t i = 0; done > 0 && i < count; ++i)
        partials[i].pair = {lanes[i], lanes[count + i]};
    } else {
      done = loop(partials);
    }
    ScanScalar(reducer, block.Part(0, count, done), /*exclusive=*/false, partials, output);
  }

 private:
  // The loops' `partials` are then followed by as many errors.
  static constexpr bool kKeepsErrors = std::is_same_v<R, RunningDoubleSum>;

  struct Total {
    HWY_INLINE void Add(Partials x) {
      if constexpr (kKeepsErrors) {
        error += AddExactly(value, x);
      } else {
        value = Running<R>::Combine(value, x);
      }
    }
    HWY_INLINE Partials Rounded() const { return kKeepsErrors ? value + error : value; }

    Partials value;
    Partials error;
  };

  // Both loops return the rows that they have done.
  static int64_t Across(const R reducer, const Block block, Lane* partials, Result* output) {
    const Running<R> running{reducer};
    const int64_t last = block.outputs.size - kWidth;
    const int64_t rows_ahead = CeilDiv(kPrefetchBytes, block.outputs.size * sizeof(Result));
    const int64_t errors = kKeepsErrors ? block.outputs.size : 0;
    const auto load = [&](int64_t i) HWY_ATTR {
      return Total{hn::LoadU(kTag<Lane>, partials + i),
                   hn::LoadU(kTag<Lane>, partials + errors + i)};
    };
    const auto store = [&](Total total, int64_t i) HWY_ATTR {
      hn::StoreU(total.value, kTag<Lane>, partials + i);
      if (kKeepsErrors) hn::StoreU(total.error, kTag<Lane>, partials + errors + i);
    };
    // The last vector overlaps the one before it, and so has partials of its own.
    Total tail = load(last);
    for (int64_t row = 0; row < block.run.size; ++row) {
      const T* const from = First(block) + row * block.run.stride;
      Result* const to = output + block.index + row * block.run.step;
      // After the last row come the next sequences.
      const int64_t ahead = row + rows_ahead < block.run.size ? rows_ahead : -row;
      const int64_t beside = ahead > 0 ? 0 : block.outputs.size;
      const auto step = [&](Total total, int64_t i) HWY_ATTR {
        __builtin_prefetch(from + ahead * block.run.stride + beside + i);
        __builtin_prefetch(to + ahead * block.run.step + beside + i, 1);
        total.Add(running.Load(from + i));
        running.Store(total.Rounded(), to + i);
        return total;
      };
      for (int64_t i = 0; i < last; i += kWidth) store(step(load(i), i), i);
      tail = step(tail, last);
    }
    store(tail, last);
    return block.run.size;
  }

  // A vector holds whole rows of the outputs, and the results of its other lanes are overwritten.
  HWY_INLINE static int64_t Along(const R reducer, const Block block, Lane* partials,
                                  Result* output) {
    using Index = UnsignedOfSize<sizeof(Lane)>;
    constexpr int kSteps = std::countr_zero(unsigned{kWidth});
    const Running<R> running{reducer};
    const auto count = static_cast<uint32_t>(block.outputs.size);
    const uint32_t rows = kWidth / count;
    const auto lane = hn::Iota(kTag<Index>, 0);
    const auto pick = [](Partials x, Vector<Index> lanes) HWY_ATTR {
      return hn::TableLookupLanes(x,
                                  hn::IndicesFromVec(kTag<Lane>, lanes & Splat<Index>(kWidth - 1)));
    };
    auto column = lane;
    for (int s = kSteps - 1; s >= 0; --s)
      column = hn::Min(column, column - Splat<Index>(count << s));
    const auto last_row = column + Splat<Index>((rows - 1) * count);

    Lane* const errors = partials + (kKeepsErrors ? count : 0);
    Total carry = {pick(hn::LoadN(kTag<Lane>, partials, count), column),
                   pick(hn::LoadN(kTag<Lane>, errors, count), column)};
    // A sum of neighbours can overflow where no total does, which makes this NaN.
    Partials zeros = hn::Zero(kTag<Lane>);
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
        x = running.Combine(hn::IfThenZeroElse(hn::RebindMask(kTag<Lane>, lane < distance),
                                               pick(x, lane - distance)),
                            x);
      }
      Partials results = running.Combine(carry.value, x);
      if constexpr (kKeepsErrors) {
        results += carry.error;
        zeros = hn::MulAdd(results, Splat(0.0), zeros);
      }
      running.Store(results, to);
      carry.Add(pick(x, last_row));
      from += rows * count;
      to += rows * count;
    }
    hn::StoreN(carry.value, kTag<Lane>, partials, count);
    if (kKeepsErrors) hn::StoreN(carry.error, kTag<Lane>, errors, count);
    return hn::AllTrue(kTag<Lane>, zeros == hn::Zero(kTag<Lane>)) ? row : 0;
  }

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
      VectorScan<R>::template Run</*kAcross=*/true>(reducer, block, partials, output);
      return true;
    }
    const int64_t together = contiguous ? outputs.size : 1;
    if (block.run.stride != together || block.run.step != together) return false;
    for (int64_t first = 0; first < outputs.size; first += together) {
      Block part = block.Part(first, together);
      part.index += first * outputs.step;
      VectorScan<R>::template Run</*kAcross=*/false>(reducer, part, partials + first, output);
    }
    return true;
  }
  return false;
}

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
