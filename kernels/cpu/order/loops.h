// The inner loops of the order statistics, for the best instruction set that the processor has.

#ifndef TENSORREDUCE_KERNELS_CPU_ORDER_LOOPS_H_
#define TENSORREDUCE_KERNELS_CPU_ORDER_LOOPS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "kernels/ops/wide.h"
#include "kernels/order/bins.h"
#include "kernels/order/sketch.h"
#include "kernels/order/task.h"

namespace tensorreduce::cpu {

// The outputs that a network sorts side by side.
inline constexpr int kNetworkLanes = 64;
// The bin of a key that is in none.
inline constexpr uint32_t kNoBin = ~uint32_t{0};

// Two rows, whose lesser keys go to the first.
using Comparator = std::array<uint8_t, 2>;

template <typename Word>
struct KeyLoops {
  static KeyLoops Best();

  // The keys of a strided run, ranked if the elements are.
  void (*load)(const Elements&, const Ordering<Word>&, const std::byte* input, int64_t offset,
               Dim run, Word* keys);
  // Sorts each column of rows that are kNetworkLanes wide.
  void (*sort_columns)(absl::Span<const Comparator>, Word* keys);
  // Adds the floats in the rows [lower, upper] of each such sorted column of `count` keys. A sum is
  // NaN unless it is exact, is not -0, and all of its column is finite.
  void (*sum_columns)(const Word* keys, int64_t count, Rank rows, const Ordering<Word>&,
                      const Valuer<Word>&, Pair* sums);
  // How many keys are above `limit`, and the least key.
  int64_t (*count_above)(absl::Span<const Word>, Word limit);
  Word (*least)(absl::Span<const Word>);
  // Lists the places of the keys that are at most `limit`, and returns how many those are.
  int (*find_at_most)(absl::Span<const Word>, Word limit, uint16_t* places);

  // These give each key's bin. The first is for at most two prefixes, and the second needs a scale.
  void (*digit_bins)(absl::Span<const Word>, Word span, Digits, std::array<Word, 2> prefixes,
                     uint32_t* bins);
  void (*edge_bins)(absl::Span<const Word>, const Ordering<Word>&, const EdgeGuess<Word>&,
                    const Edges&, const Word* starts, uint32_t* bins);
  void (*bucket_bins)(absl::Span<const Word>, const Ordering<Word>&, const Valuer<Word>&,
                      const sketch::Bins&, uint32_t* bins);
  // Removes each kNoBin, and returns how many are left. It may write 16 bins past those.
  int (*drop_unbinned)(uint32_t* bins, int count);
};

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_ORDER_LOOPS_H_
