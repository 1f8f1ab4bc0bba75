// The host entry points of the order statistics' kernels. Unless one says otherwise, its arrays
// have a stretch for each output, in the order of the layout's kept dims.

#ifndef TENSORREDUCE_KERNELS_CUDA_ORDER_KERNELS_H_
#define TENSORREDUCE_KERNELS_CUDA_ORDER_KERNELS_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "kernels/order/task.h"
#include "kernels/plan/machine.h"

namespace tensorreduce::cuda {

// The elements of some outputs.
struct Rows {
  int64_t outputs() const { return SizeOf(layout.kept); }
  int64_t count() const { return SizeOf(layout.reduced); }
  // Each output's elements are side by side, and need no converting.
  bool contiguous() const {
    return !elements.converts() && layout.reduced.size() == 1 &&
           (layout.reduced[0].stride == 1 || count() == 1);
  }

  Elements elements;
  const std::byte* data;
  Layout layout;
  // If set, how many of each output's elements count. The rows are then contiguous.
  const int64_t* lengths = nullptr;
};

// Where a selection leaves its keys.
struct Found {
  // One for each slot.
  KeyArray keys;
  // If set, gets the count of each output's numbers.
  int64_t* valid = nullptr;
  // If set, each slot's rank, in place of the ranking's. A slot whose rank is negative is left
  // alone.
  int64_t* ranks = nullptr;
};

inline constexpr int kMostInThread = 32;
inline constexpr int kMostSorted = kMostInThread * 32;
// Sorts outputs of at most that many elements in registers, and writes their results. `rows` has
// one reduced dim, whose stride times the threads of an output fits an int. It may be a copy of
// `whole`, which has the outputs' places.
cudaError_t LaunchNetwork(const Rows& rows, const Rows& whole, const Selection& selection,
                          std::byte* results, cudaStream_t stream);

// A block narrows each of some contiguous rows by itself.
cudaError_t LaunchSelect(const Rows& rows, const Ranking& ranking, const Found& found,
                         const Machine& machine, cudaStream_t stream);

// Which elements of each output to copy, as `width` keys. Those past the end have the greatest key.
struct Picking {
  int64_t width;
  // Each key is the least of this many neighbours.
  int64_t fold = 1;
  // If not 0, a sample: `run` neighbours from a random place in each stretch of `spacing`.
  int64_t spacing = 0;
  int run = 1;
  // If set, the stretches of 2^log_chunk elements that have these numbers.
  const int64_t* chunks = nullptr;
  int log_chunk = 0;
};
cudaError_t LaunchGather(const Rows& rows, const Picking& picking, KeyArray keys,
                         cudaStream_t stream);

// What one pass learns of an output, given two keys that should bracket a pair of its ranks.
struct Sieve {
  unsigned long long below, at_low, at_high, nans;
  // The keys strictly between the two, and whether any of them found no room.
  unsigned long long inside, lost;
};
struct Sifting {
  // Slots 0 and 1 of every four.
  KeyArray brackets;
  // They start as zeros.
  Sieve* sieves;
  // Room for the keys inside.
  KeyArray candidates;
  int64_t capacity;
  // The share of the keys that are expected there.
  double share;
};
cudaError_t LaunchSift(const Rows& rows, const Sifting& sifting, cudaStream_t stream);
// Gives each of the two slots its key, or a rank among the candidates, or else a rank in the whole.
cudaError_t LaunchJudge(const Rows& rows, const Sifting& sifting, const Ranking& ranking,
                        const Found& among_candidates, int64_t* lengths, int64_t* whole_ranks,
                        cudaStream_t stream);

// In these two, the layout's steps number the outputs.
struct BinCounting {
  int64_t width;
  const uint64_t* table;
  int64_t* counters;
  // If set, outputs whose slots all have negative ranks are left out.
  const int64_t* ranks = nullptr;
  int pairs = 0;
};
template <typename What>
cudaError_t LaunchBins(const Rows& rows, const What& what, const BinCounting& counting,
                       const Machine& machine, cudaStream_t stream);
cudaError_t LaunchClampedSum(const Rows& rows, KeyArray ends, int64_t* digits,
                             const Machine& machine, cudaStream_t stream);

// After a pass of narrowing, finds each slot's next digit. `found.ranks` is required, and is read
// in the first pass only if `given`.
struct Choice {
  Digits digits;
  const int64_t* counters;
  const uint64_t* prefixes;
  uint64_t* next_prefixes;
  bool given;
};
cudaError_t LaunchChoose(const Rows& rows, const Choice& choice, const Ranking& ranking,
                         const Found& found, cudaStream_t stream);

// These write the results. `counters` are a clamped sum's, or a sketch's.
cudaError_t LaunchFinish(const Rows& rows, const Selection& selection, const Found& found,
                         int64_t* counters, std::byte* results, cudaStream_t stream);
cudaError_t LaunchFinishBuckets(const Rows& rows, const Selection& selection, int64_t* counters,
                                std::byte* results, cudaStream_t stream);

// The k best elements of each output.
struct Winners {
  KeyArray keys;
  int64_t* numbers;
  int k;
  // They are best first, and otherwise in the order of their numbers.
  bool sorted;
};
inline constexpr int kMostInTournament = 1024;
// Both take contiguous rows. The first sorts, and the second doesn't.
cudaError_t LaunchTournament(const Rows& rows, const Winners& winners, cudaStream_t stream);
cudaError_t LaunchTop(const Rows& rows, const Winners& winners, const Machine& machine,
                      cudaStream_t stream);
// Turns numbers among the keys that were picked from chunks into those of their elements.
cudaError_t LaunchRenumber(int64_t outputs, const Picking& picking, const Winners& winners,
                           cudaStream_t stream);
cudaError_t LaunchFinishTop(const Rows& rows, const Top& top, const Winners& winners,
                            const OrderOutput& output, cudaStream_t stream);

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_ORDER_KERNELS_H_
