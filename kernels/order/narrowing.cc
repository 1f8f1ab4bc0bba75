#include "kernels/order/narrowing.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/order/results.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// The bin that holds `rank`, which becomes the rank within it. A file that changes between two
// passes can leave too few, and is refused afterwards.
int64_t FindBin(absl::Span<const int64_t> counts, int64_t& rank) {
  int64_t bin = 0;
  for (; bin + 1 < std::ssize(counts) && rank >= counts[bin]; ++bin) rank -= counts[bin];
  return bin;
}

int64_t Total(absl::Span<const int64_t> counts) {
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

void FinishBuckets(const SelectionResults& results, const sketch::Bins& bins,
                   absl::Span<const int64_t> counts, int64_t count, int64_t position) {
  const int64_t valid = count - counts.back();
  int64_t bin = 0;
  int64_t before = 0;
  for (int i = 0; i < results.ranking().pairs; ++i) {
    if (results.IsNan(valid, count)) {
      results.Bucket(position, i, sketch::kNan);
      continue;
    }
    const int64_t rank = results.ranking().At(i, valid).lower;
    int64_t within = rank - before;
    bin += FindBin(counts.subspan(bin), within);
    before = rank - within;
    results.Bucket(position, i, bins.CodeOfBin(static_cast<int>(bin)));
  }
}

}  // namespace

Narrowing::Narrowing(const Elements& elements, const Selection& selection, int64_t outputs,
                     int64_t count)
    : elements_(elements),
      selection_(selection),
      count_(count),
      // One pass over every bucket pays if their counters are few beside the elements.
      sketches_(selection.approximate && elements.key_bytes() > 1 &&
                count / 16 >= sketch::Bins(elements).size()) {
  if (outputs > most_outputs() / 2 || selection.ranking.pairs > 2 || elements.key_bytes() <= 2)
    bits_ = 8;
}

int64_t Narrowing::width() const {
  return sketches_ ? sketch::Bins(elements_).size() : int64_t{selection_.ranking.slots()} << bits_;
}

int64_t Narrowing::most_outputs() const {
  return std::max<int64_t>(kNarrowingBytes / 8 / width(), 1);
}

absl::Status Narrowing::Run(int64_t outputs, CountAll count_all,
                            absl::FunctionRef<int64_t(int64_t)> position, std::byte* to) const {
  const SelectionResults results(elements_, selection_, to);
  std::vector<int64_t> counters;
  std::vector<uint64_t> prefixes;
  const auto count = [&](const Counting& counting) {
    counters.assign(outputs * counting.width, 0);
    return count_all(counting, prefixes, absl::MakeSpan(counters));
  };
  if (sketches_) {
    const sketch::Bins bins(elements_);
    TR_RETURN_IF_ERROR(count({Buckets{}, bins.size()}));
    for (int64_t output = 0; output < outputs; ++output) {
      FinishBuckets(results, bins,
                    absl::MakeSpan(counters).subspan(output * bins.size(), bins.size()), count_,
                    position(output));
    }
    return absl::OkStatus();
  }

  const Ranking& ranking = selection_.ranking;
  const bool trims = ranking.kind == Ranking::Kind::kTrim;
  const int slots = ranking.slots();
  const int end = 64 - 8 * elements_.key_bytes();
  prefixes.resize(outputs * slots);
  std::vector<int64_t> ranks(outputs * slots);
  std::vector<int64_t> valid(outputs);
  for (int shift = 64; shift > end;) {
    const int bits = std::min(bits_, shift - end);
    const Digits digits = {ranking.pairs, shift -= bits, bits, trims};
    const int64_t width = int64_t{digits.first() ? 1 : slots} << bits;
    TR_RETURN_IF_ERROR(count({digits, width}));
    const std::vector<uint64_t> earlier = prefixes;
    for (int64_t output = 0; output < outputs; ++output) {
      const auto own = absl::MakeConstSpan(counters).subspan(output * width, width);
      if (digits.first()) valid[output] = Total(own);
      for (int slot = 0; slot < slots; ++slot) {
        const int64_t at = output * slots + slot;
        if (results.IsNan(valid[output], count_)) {
          prefixes[at] = results.nan();
          continue;
        }
        if (digits.first()) ranks[at] = ranking.OfSlot(slot, valid[output]);
        const int64_t leader =
            std::max(LeaderOf(&earlier[output * slots], ranking.pairs, earlier[at]), 0);
        prefixes[at] |=
            static_cast<uint64_t>(FindBin(own.subspan(leader << bits, 1 << bits), ranks[at]))
            << shift;
      }
    }
  }

  const int places = TrimPlaces(elements_.key_dtype).count;
  if (trims) TR_RETURN_IF_ERROR(count({Clamped{}, places}));
  for (int64_t output = 0; output < outputs; ++output) {
    const uint64_t* const keys = &prefixes[output * slots];
    if (trims)
      results.Trimmed(position(output), keys[0], keys[1], valid[output],
                      &counters[output * places]);
    for (int i = 0; !trims && i < ranking.pairs; ++i)
      results.Quantile(position(output), i, keys[i], keys[ranking.pairs + i],
                       ranking.At(i, std::max<int64_t>(valid[output], 1)).fraction);
  }
  return absl::OkStatus();
}

}  // namespace tensorreduce
