// The vector loops: along contiguous runs, and across contiguous outputs.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_VECTOR_LOOPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_VECTOR_LOOPS_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_VECTOR_LOOPS_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_VECTOR_LOOPS_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/cpu/float_lanes-inl.h"
#include "kernels/cpu/integer_lanes-inl.h"
#include "kernels/cpu/kernel.h"
#include "kernels/cpu/scalar_loops.h"
#include "kernels/cpu/sum_lanes-inl.h"
#include "kernels/ops/merging.h"
#include "kernels/plan/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

inline constexpr int kRun = 8;

// Where a fold prefetches, a vector for each that it loads. The processor's own prefetcher stops at
// each page, and the longer a fold takes, the fewer loads it keeps in flight.
template <typename T>
struct Ahead {
  const T* first;
  int64_t stride;
};

template <int N, typename R>
HWY_INLINE void FoldRun(const Lanes<R>& lanes, typename Lanes<R>::Acc& acc,
                        const typename R::Element* first, int64_t stride, int64_t number,
                        int64_t step, Ahead<typename R::Element> ahead) {
  decltype(LoadWords(first)) run[N];
#pragma GCC unroll 8
  for (int i = 0; i < N; ++i) {
    if constexpr (requires { lanes.Load(first); }) {
      run[i] = lanes.Load(first + (number + i) * stride);
    } else {
      run[i] = LoadWords(first + (number + i) * stride);
    }
    __builtin_prefetch(ahead.first + i * ahead.stride);
    if (sizeof run[i] > 64) __builtin_prefetch(ahead.first + i * ahead.stride + kLanes / 2);
  }
  lanes.Fold(acc, run, static_cast<uint32_t>(number), step);
}

// Requires run.stride == 1 and run.size >= kLanes.
template <typename R>
[[gnu::flatten]] void FoldRows(const R reducer, const Block block, typename R::Partial* partials) {
  const Lanes<R> lanes{reducer};
  const int64_t vectors = block.run.size / kLanes;
  const int64_t step = block.run.step;
  const int64_t distance = kCpuPrefetchBytes / sizeof(typename R::Element);
  // Past the end of a long row, prefetching goes on in the next.
  const int64_t gap = block.run.size >= distance && block.outputs.size > 1
                          ? block.outputs.stride - block.run.size
                          : 0;
  for (int64_t output = 0; output < block.outputs.size; ++output) {
    const int64_t offset = block.offset + output * block.outputs.stride;
    const auto* const row = reinterpret_cast<const typename R::Element*>(block.input) + offset;
    auto acc = lanes.Start(Splat(static_cast<uint32_t>(ToWord(row[0]))));
    const auto ahead = [&](int64_t v) -> Ahead<typename R::Element> {
      const int64_t at = v * kLanes + distance;
      return {row + at + (at < block.run.size ? 0 : gap), kLanes};
    };
    int64_t v = 0;
    for (; v + kRun <= vectors; v += kRun)
      FoldRun<kRun>(lanes, acc, row, kLanes, v, step, ahead(v));
    for (; R::kDoubts && v + 2 <= vectors; v += 2)
      FoldRun<2>(lanes, acc, row, kLanes, v, step, ahead(v));
    for (; v < vectors; ++v) FoldRun<1>(lanes, acc, row, kLanes, v, step, ahead(v));
    if (const auto taken =
            lanes.Take(acc, AllLanes{}, {vectors * kLanes, block.index, kLanes * step, step})) {
      typename R::Partial partial = *taken;
      for (int64_t i = vectors * kLanes; i < block.run.size; ++i)
        FoldElements<1>(reducer, block, offset, i, partial);
      partials[output] = reducer.Combine(partials[output], partial);
    } else {
      FoldScalar(reducer, block.Part(output, 1), partials + output);
    }
  }
}

// Calls `use(acc, start, first)` for each vector of outputs from `start` on, of which those before
// `first` were in the last. Requires outputs.stride == 1 and kLanes <= outputs.size <=
// kCpuTaskOutputs.
template <typename R>
HWY_INLINE void WalkColumns(const Lanes<R>& lanes, const Block& block, const auto& use) {
  const auto* const top = reinterpret_cast<const typename R::Element*>(block.input) + block.offset;
  const Dim run = block.run;
  const int64_t vectors = CeilDiv(block.outputs.size, kLanes);
  // The last vector overlaps the one before it rather than pass the end.
  const int64_t last = block.outputs.size - kLanes;
  const int64_t rows_ahead =
      RoundUp(CeilDiv(kCpuPrefetchBytes, block.outputs.size * sizeof(*top)), kRun);
  // Rows are prefetched in the order of their addresses: each takes this many turns.
  const bool dense = run.stride == block.outputs.size;
  const auto turns = static_cast<uint32_t>(CeilDiv(vectors, kRun));
  const auto ahead = [&](int64_t row, int64_t v) -> Ahead<typename R::Element> {
    if (row + rows_ahead >= run.size) return {top, 0};
    const auto* const later = top + (row + rows_ahead) * run.stride;
    if (dense) return {later + v * kRun * kLanes, kLanes};
    if (vectors < kRun * kRun) return {later + v * kLanes, run.stride};
    const auto turn = static_cast<uint32_t>(v);
    return {later + turn / turns * run.stride + turn % turns * kRun * kLanes, kLanes};
  };

  std::array<typename Lanes<R>::Acc, kCpuTaskOutputs / kLanes> accs;
  for (int64_t v = 0; v < vectors; ++v)
    accs[v] = lanes.Start(LoadWords(top + std::min(v * kLanes, last)));
  int64_t row = 0;
  for (; row + kRun <= run.size; row += kRun) {
    for (int64_t v = 0; v < vectors; ++v)
      FoldRun<kRun>(lanes, accs[v], top + std::min(v * kLanes, last), run.stride, row, run.step,
                    ahead(row, v));
  }
  if constexpr (R::kDoubts) {
    // For these a fold costs much the same whatever its length.
    for (; row + 4 <= run.size; row += 4) {
      for (int64_t v = 0; v < vectors; ++v)
        FoldRun<4>(lanes, accs[v], top + std::min(v * kLanes, last), run.stride, row, run.step,
                   ahead(row, v));
    }
  }
  for (; row < run.size; ++row) {
    for (int64_t v = 0; v < vectors; ++v)
      FoldRun<1>(lanes, accs[v], top + std::min(v * kLanes, last), run.stride, row, run.step,
                 ahead(row, v));
  }

  for (int64_t v = 0; v < vectors; ++v) {
    const int64_t start = std::min(v * kLanes, last);
    // With few rows this loop takes the most time, so it fetches the first rows of the next
    // outputs.
    for (int64_t i = 0; i < std::min<int64_t>(run.size, kRun); ++i) {
      __builtin_prefetch(top + block.outputs.size + start + i * run.stride);
    }
    use(accs[v], start, v * kLanes);
  }
}

template <typename R>
HWY_INLINE void TakeColumn(const R& reducer, const Lanes<R>& lanes, const Block& block,
                           const typename Lanes<R>::Acc& acc, int64_t start, int64_t output,
                           typename R::Partial& partial) {
  const OneLane lane{static_cast<int>(output - start)};
  if (const auto taken = lanes.Take(acc, lane, {block.run.size, block.index, block.run.step, 0})) {
    partial = reducer.Combine(partial, *taken);
  } else {
    FoldScalar(reducer, block.Part(output, 1), &partial);
  }
}

template <typename R>
[[gnu::flatten]] void FoldColumns(const R reducer, const Block block,
                                  typename R::Partial* partials) {
  const Lanes<R> lanes{reducer};
  WalkColumns(lanes, block, [&](const auto& acc, int64_t start, int64_t first) HWY_ATTR {
    for (int64_t output = first; output < start + kLanes; ++output)
      TakeColumn(reducer, lanes, block, acc, start, output, partials[output]);
  });
}

// For runs that are whole sums, of the outputs from position `at` on.
template <typename R>
[[gnu::noinline, gnu::flatten]] void FinishColumns(const R reducer, const Block block,
                                                   const Joining& joining, bool joined,
                                                   int64_t at) {
  const Lanes<R> lanes{reducer};
  auto* const results = reinterpret_cast<typename R::Result*>(joining.results);
  WalkColumns(lanes, block, [&](const auto& acc, int64_t start, int64_t first) HWY_ATTR {
    if (joined ? first == start && lanes.Join(acc, joining, block.run.size, at + start)
               : lanes.Finish(acc, results + at + start))
      return;
    for (int64_t output = first; output < start + kLanes; ++output) {
      typename R::Partial partial = reducer.Identity();
      TakeColumn(reducer, lanes, block, acc, start, output, partial);
      if (joined) {
        reducer.Save(partial, [&](SumCell cell) { Join(joining, cell, at + output); });
      } else {
        WriteResult(reducer, partial, results, at + output, joining.doubts);
      }
    }
  });
}

// Runs shorter than this are turned into columns, so many at a time.
inline constexpr int kShortRun = 16;
inline constexpr int64_t kTurned = 256;

// As Kernel::Reduce.
template <typename R>
bool FinishVectors(const R& reducer, const Block& block, const Joining& joining, bool joined,
                   int64_t at) {
  const Dim& outputs = block.outputs;
  if (outputs.size < kLanes || outputs.step != 1) return false;
  if (outputs.stride == 1 && (outputs.size > kShortRun * 2 || block.run.size < kShortRun)) {
    FinishColumns(reducer, block, joining, joined, at);
    return true;
  }
  if (block.run.size >= kShortRun) return false;
  using Bits = UnsignedOfSize<sizeof(typename R::Element)>;
  std::array<Bits, kShortRun*(kTurned + kLanes)> turned;
  for (int64_t done = 0, count = 0; done < outputs.size; done += count) {
    count = outputs.size - done < kTurned + kLanes ? outputs.size - done : kTurned;
    const Bits* const rows =
        reinterpret_cast<const Bits*>(block.input) + block.offset + done * outputs.stride;
    for (int64_t i = 0; i < block.run.size; ++i) {
      const Bits* from = rows + i * block.run.stride;
#pragma GCC unroll 8
      for (int64_t output = 0, stride = outputs.stride; output < count; ++output, from += stride)
        turned[i * count + output] = *from;
    }
    FinishColumns(reducer,
                  {reinterpret_cast<const std::byte*>(turned.data()),
                   0,
                   0,
                   {count, 1, 1},
                   {block.run.size, count, 0}},
                  joining, joined, at + done);
  }
  return true;
}

// Dense rows of at most this many columns are folded kLanes at a time into wide ones.
inline constexpr int kNarrow = 32;

template <typename R>
void FoldNarrowColumns(const R& reducer, const Block& block, typename R::Partial* partials) {
  const int64_t width = block.outputs.size;
  const Dim run = block.run;
  std::array<typename R::Partial, size_t{kNarrow} * kLanes> wide;
  std::fill_n(wide.begin(), width * kLanes, reducer.Identity());
  FoldColumns(reducer,
              {block.input,
               block.offset,
               block.index,
               {width * kLanes, 1, 0},
               {run.size / kLanes, run.stride * kLanes, run.step * kLanes}},
              wide.data());
  FoldScalar(Merging<typename R::Algebra>(reducer),
             {reinterpret_cast<const std::byte*>(wide.data()),
              0,
              0,
              {width, 1, 0},
              {kLanes, width, run.step}},
             partials);
  FoldScalar(reducer, block.Part(0, width, run.size / kLanes * kLanes), partials);
}

template <typename R>
void FoldVectors(const R& reducer, const Block& block, typename R::Partial* partials) {
  const Dim& outputs = block.outputs;
  if (block.run.stride == 1 && block.run.size >= kLanes) return FoldRows(reducer, block, partials);
  if (outputs.stride == 1) {
    if (block.run.stride == outputs.size && outputs.size <= kNarrow &&
        block.run.size >= int64_t{kRun} * kLanes) {
      return FoldNarrowColumns(reducer, block, partials);
    }
    if (outputs.size >= kLanes) return FoldColumns(reducer, block, partials);
  }
  FoldScalar(reducer, block, partials);
}

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
