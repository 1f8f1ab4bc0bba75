// The loops that serve every reducer and layout, an element at a time.

#ifndef TENSORREDUCE_KERNELS_CPU_SCALAR_LOOPS_H_
#define TENSORREDUCE_KERNELS_CPU_SCALAR_LOOPS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "kernels/cpu/kernel.h"
#include "kernels/ops/reducer.h"

namespace tensorreduce::cpu {

template <int N, typename R>
void FoldElements(const R& reducer, const Block& block, int64_t offset, int64_t first,
                  typename R::Partial& partial) {
  Run<typename R::Element, N> run;
#pragma GCC unroll 8
  for (int i = 0; i < N; ++i)
    run.words[i] = LoadWord(reducer, block.input, offset + (first + i) * block.run.stride);
  reducer.Fold(partial, run, {block.index + first * block.run.step, block.run.step});
}

// The copies of the arguments tell the compiler that stores can't change them.
template <typename R>
[[gnu::noinline, gnu::flatten]] void FoldScalar(const R reducer, const Block block,
                                                typename R::Partial* partials) {
  constexpr int kRun = 4;
  // Runs that share cache lines advance together, a band at a time.
  const int64_t band = block.outputs.stride < block.run.stride ? 64 : block.run.size;
  for (int64_t begin = 0; begin < block.run.size; begin += band) {
    const int64_t end = std::min(begin + band, block.run.size);
    for (int64_t output = 0; output < block.outputs.size; ++output) {
      const int64_t offset = block.offset + output * block.outputs.stride;
      typename R::Partial partial = partials[output];
      int64_t i = begin;
      for (; i + kRun <= end; i += kRun) FoldElements<kRun>(reducer, block, offset, i, partial);
      for (; i < end; ++i) FoldElements<1>(reducer, block, offset, i, partial);
      partials[output] = partial;
    }
  }
}

// False if a result doesn't fit.
template <typename R>
[[gnu::noinline, gnu::flatten]] bool ScanScalar(const R reducer, const Block block, bool exclusive,
                                                typename R::Partial* partials,
                                                typename R::Result* output) {
  const int64_t band =
      std::abs(block.outputs.step) < std::abs(block.run.step) && block.outputs.size > 1
          ? (block.outputs.size > 16 ? 4 : 256)
          : block.run.size;
  bool fits = true;
  const auto finish = [&](const typename R::Partial& partial) {
    if constexpr (R::kOverflows) fits &= reducer.Fits(partial);
    return reducer.Finish(partial);
  };
  for (int64_t begin = 0; begin < block.run.size; begin += band) {
    const int64_t end = std::min(begin + band, block.run.size);
    for (int64_t sequence = 0; sequence < block.outputs.size; ++sequence) {
      const int64_t offset = block.offset + sequence * block.outputs.stride;
      typename R::Result* const results = output + block.index + sequence * block.outputs.step;
      typename R::Partial partial = partials[sequence];
      for (int64_t i = begin; i < end; ++i) {
        if (exclusive) results[i * block.run.step] = finish(partial);
        FoldElements<1>(reducer, block, offset, i, partial);
        if (!exclusive) results[i * block.run.step] = finish(partial);
      }
      partials[sequence] = partial;
    }
  }
  return fits;
}

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_SCALAR_LOOPS_H_
