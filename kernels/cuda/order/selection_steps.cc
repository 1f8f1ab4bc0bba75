// Quantiles and trimmed means, by the length of the rows:
//
//   a few     A thread or a few sort each.
//   some      A block narrows each.
//   many      A sample brackets the ranks, one pass sifts the keys, and the few inside are
//   searched.
//             Where the bracket missed, and for several ranks, all blocks narrow the rows together.

#include <algorithm>
#include <cmath>

#include "kernels/cuda/order/steps.h"
#include "kernels/order/batches.h"
#include "kernels/order/exact_means.h"
#include "kernels/order/narrowing.h"
#include "kernels/order/sketch.h"

namespace tensorreduce::cuda {
namespace {

// For one block, whose rows then stay in its cache.
constexpr int64_t kMostSelected = 1 << 15;

Rows Numbered(Rows rows) {
  rows.layout = Renumbered(std::move(rows.layout));
  return rows;
}

void AddSelect(Steps& steps, const Rows& rows, const Ranking& ranking, const Found& found) {
  steps.Launch([&](cudaStream_t stream) {
    return LaunchSelect(rows, ranking, found, steps.machine, stream);
  });
}

// The ranks are found's own if `given`.
void AddNarrowing(Steps& steps, const Rows& rows, const Ranking& ranking, Found found, bool given) {
  const int64_t used = steps.used();
  const int64_t slots = rows.outputs() * ranking.slots();
  const int key_bits = 8 * rows.elements.key_bytes();
  const int most_bits =
      key_bits <= 16 || slots > 64 || ranking.pairs > 2 || IsAcross(rows.layout) ? 8 : 11;
  const int64_t passes = CeilDiv(key_bits, most_bits);
  if (!given) found.ranks = steps.Take<int64_t>(slots);
  // Each pass has its own counters and prefixes, so that one launch clears all.
  const int64_t each = (slots << most_bits) + slots;
  auto* const memory = steps.TakeZeros<int64_t>(passes * each + slots);
  const Rows numbered = Numbered(rows);
  for (int pass = 0; pass < passes; ++pass) {
    const int bits = std::min(most_bits, key_bits - pass * most_bits);
    const Digits digits = {ranking.pairs, 64 - pass * most_bits - bits, bits,
                           ranking.kind == Ranking::Kind::kTrim};
    steps.Launch([&](cudaStream_t stream) {
      auto* const prefixes = reinterpret_cast<uint64_t*>(memory + pass * each);
      int64_t* const counters = memory + pass * each + slots;
      const BinCounting counting = {int64_t{pass == 0 ? 1 : ranking.slots()} << bits, prefixes,
                                    counters, given || pass > 0 ? found.ranks : nullptr,
                                    ranking.pairs};
      const cudaError_t error = LaunchBins(numbered, digits, counting, steps.machine, stream);
      return error != cudaSuccess
                 ? error
                 : LaunchChoose(rows, {digits, counters, prefixes, prefixes + each, given}, ranking,
                                found, stream);
    });
  }
  steps.GiveBack(used);
}

// A search takes its time for each pair of ranks, and needs its rows gathered.
int64_t MostToSort(const Rows& rows, const Ranking& ranking) {
  const int64_t most = ranking.pairs > 1 ? kMostSorted : rows.contiguous() ? 256 : 512;
  return rows.elements.key_bytes() == 8 ? most / 2 : most;
}

// Bytes are narrowed in one pass, and keys far wider than their elements would need too much room.
bool Sifts(const Elements& elements) {
  return elements.key_bytes() > 1 && elements.key_bytes() <= 4 * SizeOf(elements.dtype);
}

void AddSifting(Steps& steps, const Rows& rows, const Ranking& ranking, Found found) {
  const int64_t outputs = rows.outputs();
  const int64_t count = rows.count();
  auto* const whole_ranks = steps.Take<int64_t>(2 * outputs);
  const int64_t used = steps.used();
  Sifting sifting = {steps.TakeKeys(rows.elements, 4 * outputs), steps.TakeZeros<Sieve>(outputs)};

  // Each key costs a sector to read, so a large share of a row is sampled a sector at a time.
  const int64_t size = PowerBelow(std::min(count / 32, kMostSelected));
  const int run = !IsAcross(rows.layout) && count / size < 256 ? 8 : 1;
  const int64_t before_sample = steps.used();
  Rows sample = Gathered(steps, rows, {.width = size, .spacing = count / size * run, .run = run});
  sample.elements.skip_nan = true;
  AddSelect(steps, sample, {.kind = Ranking::Kind::kBracket, .pairs = 2, .q = ranking.q},
            {sifting.brackets});
  steps.GiveBack(before_sample);

  const double inside = 2 * Ranking::Margin(ranking.q, size) + 2;
  sifting.share = inside / static_cast<double>(size);
  sifting.capacity = RoundUp(
      std::llround(static_cast<double>(count) * sifting.share * (1 + 5 / std::sqrt(inside))), 16);
  sifting.candidates = steps.TakeKeys(rows.elements, outputs * sifting.capacity);
  Rows candidates =
      DenseRows(rows.elements.AsKeys(), sifting.candidates.data, outputs, sifting.capacity);
  auto* const lengths = steps.Take<int64_t>(outputs);
  candidates.lengths = lengths;
  found.ranks = steps.Take<int64_t>(2 * outputs);
  steps.Launch([&](cudaStream_t stream) { return LaunchSift(rows, sifting, stream); });
  steps.Launch([&](cudaStream_t stream) {
    return LaunchJudge(rows, sifting, ranking, found, lengths, whole_ranks, stream);
  });
  if (sifting.capacity <= kMostSelected ||
      (outputs >= steps.machine.multiprocessors && sifting.capacity <= 1 << 24)) {
    AddSelect(steps, candidates, ranking, found);
  } else {
    AddNarrowing(steps, candidates, ranking, found, /*given=*/true);
  }
  steps.GiveBack(used);
  found.ranks = whole_ranks;
  AddNarrowing(steps, rows, ranking, found, /*given=*/true);
}

void AddBuckets(Steps& steps, const Rows& rows, const Selection& selection, std::byte* results) {
  const int64_t width = sketch::Bins(rows.elements).size();
  auto* const counters = steps.TakeZeros<int64_t>(rows.outputs() * width);
  steps.Launch([&](cudaStream_t stream) {
    return LaunchBins(Numbered(rows), Buckets{}, {width, nullptr, counters}, steps.machine, stream);
  });
  steps.Launch([&](cudaStream_t stream) {
    return LaunchFinishBuckets(rows, selection, counters, results, stream);
  });
}

}  // namespace

void AddSelection(Steps& steps, const Rows& rows, const Selection& selection, std::byte* results) {
  const Ranking& ranking = selection.ranking;
  const int64_t outputs = rows.outputs();
  const int64_t count = rows.count();
  // A block has room for the buckets of only one output, and so can't read across several.
  if (Narrowing(rows.elements, selection, outputs, count).sketches() &&
      (ranking.pairs > 1 || !IsAcross(rows.layout)))
    return AddBuckets(steps, rows, selection, results);
  if (count <= MostToSort(rows, ranking)) {
    const Dims& reduced = rows.layout.reduced;
    const bool in_place =
        reduced.size() == 1 &&
        std::abs(reduced[0].stride) < (int64_t{1} << 35) / std::max<int64_t>(count, 16);
    const Rows read = in_place ? rows : Contiguous(steps, rows);
    return steps.Launch(
        [&](cudaStream_t stream) { return LaunchNetwork(read, rows, selection, results, stream); });
  }

  const Found found = {steps.TakeKeys(rows.elements, outputs * ranking.slots()),
                       rows.elements.skip_nan ? steps.Take<int64_t>(outputs) : nullptr};
  const int64_t used = steps.used();
  if (count <= kMostSelected) {
    AddSelect(steps, Contiguous(steps, rows), ranking, found);
  } else if (ranking.pairs == 1 && Sifts(rows.elements)) {
    AddSifting(steps, rows, ranking, found);
  } else {
    AddNarrowing(steps, rows, ranking, found, /*given=*/false);
  }
  steps.GiveBack(used);

  int64_t* digits = nullptr;
  if (ranking.kind == Ranking::Kind::kTrim) {
    digits = steps.TakeZeros<int64_t>(outputs * TrimPlaces(rows.elements.key_dtype).count);
    steps.Launch([&](cudaStream_t stream) {
      return LaunchClampedSum(Numbered(rows), found.keys, digits, steps.machine, stream);
    });
  }
  steps.Launch([&](cudaStream_t stream) {
    return LaunchFinish(rows, selection, found, digits, results, stream);
  });
}

}  // namespace tensorreduce::cuda
