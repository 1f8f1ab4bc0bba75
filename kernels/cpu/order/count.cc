// Countings. A task takes a part of each of a group of outputs, finds the bins of a tile at a time,
// and counts them apart from the other tasks if the part is long enough to pay for that.

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <vector>

#include "kernels/cpu/order/key_tiles.h"
#include "kernels/cpu/order/run.h"
#include "kernels/order/results.h"

namespace tensorreduce::cpu {
namespace {

// Of each output of a tile, if there is one output and if there are more.
constexpr int kLongStretch = 1024;
constexpr int kShortStretch = 240;
// A task's own, which should stay in its cache.
constexpr int64_t kMostOwnCounters = 1 << 18;

void AddTo(int64_t& counter, int64_t count) {
  std::atomic_ref(counter).fetch_add(count, std::memory_order_relaxed);
}

template <typename Word>
class Counter {
 public:
  Counter(const OrderTask& task, const std::byte* input, int64_t* counters)
      : task_(task),
        counting_(std::get<Counting>(task.what)),
        tiles_(task.elements, task.layout, input,
               std::max<int64_t>(kMostOwnCounters / counting_.width,
                                 SizeOf(task.layout.reduced) < counting_.width ? 16 : 1)),
        value_(task.elements),
        counters_(counters) {
    if (std::holds_alternative<Buckets>(counting_.what)) buckets_.emplace(task.elements);
    if (!std::holds_alternative<Edges>(counting_.what)) return;
    guess_.emplace(task.elements, std::get<Edges>(counting_.what));
    for (const uint64_t key : task.table) starts_.push_back(NarrowKey<Word>(key));
  }

  bool Run(ThreadPool& pool) const {
    const int64_t count = tiles_.count;
    // A long part would overflow a task's own counters, and be slow to interrupt.
    const int64_t parts =
        std::max(tiles_.Parts(std::max<int64_t>(4 * counting_.width, 1 << 15), pool.threads()),
                 count / std::max<int64_t>((1 << 24) / tiles_.group_size(), 4 * counting_.width));
    const int64_t length = CeilDiv(count, parts);
    return pool.ForEachRange(tiles_.groups() * parts, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = i % parts * length;
        if (std::holds_alternative<Clamped>(counting_.what)) {
          SumPart(tiles_[i / parts], first, std::min(first + length, count));
        } else {
          CountPart(tiles_[i / parts], first, std::min(first + length, count), parts == 1);
        }
      }
    });
  }

 private:
  // Calls `visit(output, keys)`.
  void ForEachStretch(const Group& group, int64_t first, int64_t end, const auto& visit) const {
    const int64_t pitch = group.outputs.size == 1 ? kLongStretch : kShortStretch;
    std::array<Word, size_t{kNetworkLanes} * kShortStretch> keys;
    for (; first < end; first += pitch) {
      const int64_t size = std::min(pitch, end - first);
      tiles_.Read(group, first, size, keys.data(), pitch, 1);
      for (int i = 0; i < group.outputs.size; ++i)
        visit(i, absl::MakeConstSpan(&keys[i * pitch], size));
    }
  }

  void CountPart(const Group& group, int64_t first, int64_t end, bool alone) const {
    const int64_t width = counting_.width;
    std::vector<uint32_t> own(alone && end - first < 4 * width ? 0 : group.outputs.size * width);
    std::array<uint32_t, kLongStretch + 16> bins = {};
    ForEachStretch(group, first, end, [&](int output, absl::Span<const Word> keys) {
      FindBins(keys, group.PositionOf(output), bins.data());
      const int binned = tiles_.loops.drop_unbinned(bins.data(), static_cast<int>(keys.size()));
      const auto count = [&](auto* counters) {
        for (int i = 0; i < binned; ++i) ++counters[bins[i]];
      };
      own.empty() ? count(counters_ + group.PositionOf(output) * width)
                  : count(&own[output * width]);
    });
    for (int output = 0; !own.empty() && output < group.outputs.size; ++output) {
      int64_t* const counters = counters_ + group.PositionOf(output) * width;
      for (int64_t bin = 0; bin < width; ++bin) {
        if (const uint32_t count = own[output * width + bin]; count != 0)
          AddTo(counters[bin], count);
      }
    }
  }

  void FindBins(absl::Span<const Word> keys, int64_t position, uint32_t* bins) const {
    const Ordering<Word>& order = tiles_.order;
    if (buckets_) return tiles_.loops.bucket_bins(keys, order, value_, *buckets_, bins);
    if (const auto* const edges = std::get_if<Edges>(&counting_.what)) {
      if (edges->scale != 0)
        return tiles_.loops.edge_bins(keys, order, *guess_, *edges, starts_.data(), bins);
      for (const Word key : keys) {
        const bool inside = WideKey(key) >= edges->first && WideKey(key) <= edges->last;
        *bins++ = inside ? SearchBin(*edges, [&](int bin) { return starts_[bin]; }, key) : kNoBin;
      }
      return;
    }
    const auto digits = std::get<Digits>(counting_.what);
    const uint64_t* const prefixes = &task_.table[position * 2 * digits.pairs];
    if (digits.few()) {
      return tiles_.loops.digit_bins(keys, order.span, digits,
                                     {NarrowKey<Word>(prefixes[0]), NarrowKey<Word>(prefixes[1])},
                                     bins);
    }
    for (const Word key : keys)
      *bins++ = order.IsNan(key) ? kNoBin : DigitBin(digits, prefixes, WideKey(key));
  }

  void SumPart(const Group& group, int64_t first, int64_t end) const {
    const TrimPlaces places(task_.elements.key_dtype);
    const KeyValues values(task_.elements);
    const Ordering<Word>& order = tiles_.order;
    std::array<int64_t, size_t{kNetworkLanes} * TrimPlaces::kMost> spilled;
    std::vector<TrimSum> sums;
    sums.reserve(group.outputs.size);
    for (int64_t i = 0; i < group.outputs.size; ++i)
      sums.emplace_back(places, &spilled[i * TrimPlaces::kMost]);
    ForEachStretch(group, first, end, [&](int output, absl::Span<const Word> keys) {
      const uint64_t* const ends = &task_.table[group.PositionOf(output) * 4];
      if (!values.AreFinite(ends[0], ends[1])) return;
      const auto least = NarrowKey<Word>(ends[0]);
      const auto greatest = NarrowKey<Word>(ends[1]);
      TrimSum sum = sums[output];
      for (const Word key : keys) {
        if (!order.IsNan(key))
          sum.Add(value_, order.Decode(std::min(std::max(key, least), greatest)));
      }
      sums[output] = sum;
    });
    for (int output = 0; output < group.outputs.size; ++output) {
      int64_t* const digits = counters_ + group.PositionOf(output) * places.count;
      sums[output].Flush([&](int i, int64_t digit) { AddTo(digits[i], digit); });
    }
  }

  const OrderTask& task_;
  const Counting& counting_;
  KeyTiles<Word> tiles_;
  Valuer<Word> value_;
  int64_t* counters_;
  std::optional<sketch::Bins> buckets_;
  std::optional<EdgeGuess<Word>> guess_;
  std::vector<Word> starts_;
};

}  // namespace

bool Count(const OrderTask& task, const std::byte* input, int64_t* counters, ThreadPool& pool) {
  return VisitWord(task.elements, [&]<typename Word>(TypeTag<Word>) {
    return Counter<Word>(task, input, counters).Run(pool);
  });
}

}  // namespace tensorreduce::cpu
