// Quantiles and trimmed means. Short outputs are sorted side by side by a network, those that fit
// the cache are copied there and partitioned, and longer ones are narrowed.

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <optional>
#include <vector>

#include "hwy/contrib/sort/vqsort.h"
#include "kernels/cpu/order/key_tiles.h"
#include "kernels/cpu/order/run.h"
#include "kernels/cpu/round_quotients.h"
#include "kernels/order/narrowing.h"
#include "kernels/order/results.h"

namespace tensorreduce::cpu {
namespace {

constexpr int kMostSorted = 128;
// What a thread copies at a time. Outputs that share lines of the cache are copied together.
constexpr int64_t kCopiedBytes = 1 << 20;
// Beyond this many pairs of ranks, sorting the copy is quicker than partitioning it for each.
constexpr int kMostPartitions = 4;

// Batcher's merge exchange, which suits any size.
std::vector<Comparator> NetworkFor(unsigned size) {
  std::vector<Comparator> network;
  const unsigned half = std::bit_ceil(size) / 2;
  for (unsigned bit = half; bit > 0; bit /= 2) {
    for (unsigned top = half, distance = bit, side = 0; distance > 0;
         distance = top - bit, top /= 2, side = bit) {
      for (unsigned i = 0; i + distance < size; ++i) {
        if ((i & bit) == side)
          network.push_back({static_cast<uint8_t>(i), static_cast<uint8_t>(i + distance)});
      }
    }
  }
  return network;
}

// The ranks whose elements average to the one result of an output with no NaN, if vectors can round
// that: as for a median or a trimmed mean.
std::optional<Rank> AveragedRanks(const OrderTask& task, const Selection& selection) {
  if (!IsFloat(task.elements.key_dtype) || !CanRoundQuotients(selection.dtype) ||
      selection.approximate || selection.post != Function::kNone || selection.axis.width > 1) {
    return std::nullopt;
  }
  const Ranking& ranking = selection.ranking;
  const int64_t count = SizeOf(task.layout.reduced);
  const Rank first = ranking.At(0, count);
  if (ranking.kind == Ranking::Kind::kTrim) return Rank{first.lower, ranking.At(1, count).upper};
  if (first.lower == first.upper || first.fraction == 0.5) return first;
  return std::nullopt;
}

template <typename Word>
class Selector {
 public:
  Selector(const OrderTask& task, const Selection& selection, const std::byte* input,
           std::byte* results)
      : tiles_(task.elements, task.layout, input,
               kCopiedBytes / sizeof(Word) / SizeOf(task.layout.reduced)),
        results_(task.elements, selection, results),
        value_(task.elements),
        averaged_(AveragedRanks(task, selection)),
        dtype_(selection.dtype),
        output_(results) {}

  bool Run(ThreadPool& pool) const {
    const bool sorts = tiles_.count <= kMostSorted;
    const std::vector<Comparator> network = NetworkFor(sorts ? tiles_.count : 0);
    // An odd number of lines apart, so that the rows don't share a set of the cache.
    const int64_t pitch = (CeilDiv(tiles_.count, 16) | 1) * 16;
    const int64_t size = sorts ? tiles_.count * kNetworkLanes : pitch * tiles_.group_size();
    return pool.ForEachRange(tiles_.groups(), [&](int64_t begin, int64_t end) {
      std::vector<Word> keys(size);
      for (int64_t i = begin; i < end; ++i) {
        const Group group = tiles_[i];
        tiles_.Read(group, 0, tiles_.count, keys.data(), sorts ? 1 : pitch,
                    sorts ? kNetworkLanes : 1);
        if (sorts) tiles_.loops.sort_columns(network, keys.data());
        if (sorts && averaged_ && group.outputs.step == 1) {
          AverageSorted(keys.data(), group);
          continue;
        }
        for (int output = 0; output < group.outputs.size; ++output) {
          if (sorts) {
            FinishSorted(&keys[output], group.PositionOf(output));
          } else {
            Partition(&keys[output * pitch], group.PositionOf(output));
          }
        }
      }
    });
  }

 private:
  void AverageSorted(const Word* keys, const Group& group) const {
    std::array<Pair, kNetworkLanes> sums;
    std::array<uint16_t, kNetworkLanes> unsettled;
    tiles_.loops.sum_columns(keys, tiles_.count, *averaged_, tiles_.order, value_, sums.data());
    const int left = RoundQuotients(
        reinterpret_cast<const std::byte*>(sums.data()), static_cast<int>(group.outputs.size),
        {static_cast<double>(averaged_->upper - averaged_->lower + 1), /*is_short=*/true}, dtype_,
        output_ + group.position * SizeOf(dtype_), unsettled.data());
    for (const int output : absl::MakeSpan(unsettled.data(), left))
      FinishSorted(&keys[output], group.PositionOf(output));
  }

  void FinishSorted(const Word* keys, int64_t position) const {
    int64_t valid = tiles_.count;
    while (valid > 0 && tiles_.order.IsNan(keys[(valid - 1) * kNetworkLanes])) --valid;
    Finish(keys, kNetworkLanes, valid, position, [](Rank) {});
  }

  void Partition(Word* keys, int64_t position) const {
    const int64_t count = tiles_.count;
    const int64_t valid =
        count - tiles_.loops.count_above({keys, static_cast<size_t>(count)}, tiles_.order.span);
    // No key before this is greater than one after, and the last two before it are in their places.
    int64_t placed = 0;
    if (results_.ranking().pairs > kMostPartitions)
      hwy::VQSort(keys, placed = count, hwy::SortAscending());
    Finish(keys, 1, valid, position, [&](Rank rank) {
      for (const int64_t wanted : {rank.lower, rank.upper}) {
        if (wanted < placed) continue;
        const auto rest = absl::MakeSpan(keys + placed, count - placed);
        if (wanted == placed) {
          std::iter_swap(rest.begin(), std::ranges::find(rest, tiles_.loops.least(rest)));
        } else {
          hwy::VQSelect(rest.data(), rest.size(), wanted - placed, hwy::SortAscending());
        }
        placed = wanted + 1;
      }
    });
  }

  // `place(rank)` puts the keys of a pair where a sort would.
  void Finish(const Word* keys, int64_t pitch, int64_t valid, int64_t position,
              const auto& place) const {
    const Ranking& ranking = results_.ranking();
    const bool nan = results_.IsNan(valid, tiles_.count);
    const auto key = [&](int64_t rank) {
      return nan ? results_.nan() : WideKey(keys[rank * pitch]);
    };
    const auto find = [&](int i) {
      if (nan) return Rank{0, 0};
      const Rank rank = ranking.At(i, valid);
      place(rank);
      return rank;
    };
    if (ranking.kind != Ranking::Kind::kTrim) {
      for (int i = 0; i < ranking.pairs; ++i) {
        const Rank rank = find(i);
        if (nan ||
            !results_.QuantileQuickly(position, i, tiles_.order, value_, keys[rank.lower * pitch],
                                      keys[rank.upper * pitch], rank.fraction))
          results_.Quantile(position, i, key(rank.lower), key(rank.upper), rank.fraction);
      }
      return;
    }
    find(0);
    find(1);
    results_.TrimmedOfKeys(
        position, tiles_.order, value_, [&](int64_t rank) { return keys[rank * pitch]; },
        nan ? 0 : valid);
  }

  KeyTiles<Word> tiles_;
  SelectionResults results_;
  Valuer<Word> value_;
  std::optional<Rank> averaged_;
  DType dtype_;
  std::byte* output_;
};

bool Narrow(const OrderTask& task, const Selection& selection, const std::byte* input,
            std::byte* results, ThreadPool& pool) {
  const Layout& layout = task.layout;
  const Narrowing narrowing(task.elements, selection, SizeOf(layout.kept), SizeOf(layout.reduced));
  absl::Status status;
  ForEachBatch(layout, narrowing.most_outputs(), [&](const Layout& batch) {
    const auto count_all = [&](const Counting& counting, const std::vector<uint64_t>& table,
                               absl::Span<int64_t> counters) {
      const bool done =
          Count({task.elements, Renumbered(batch), counting, table}, input, counters.data(), pool);
      return done ? absl::OkStatus() : absl::CancelledError();
    };
    const auto position = [&](int64_t i) {
      return batch.output_offset + Locate(batch.kept, i).step;
    };
    if (status.ok()) status = narrowing.Run(SizeOf(batch.kept), count_all, position, results);
  });
  return status.ok();
}

}  // namespace

bool Select(const OrderTask& task, const std::byte* input, std::byte* results, ThreadPool& pool) {
  Selection selection = std::get<Selection>(task.what);
  selection.ranking.table = task.table.data();
  return VisitWord(task.elements, [&]<typename Word>(TypeTag<Word>) {
    const int64_t together =
        IsAcross(task.layout) ? std::min<int64_t>(task.layout.kept[0].size, 32 / sizeof(Word)) : 1;
    if (SizeOf(task.layout.reduced) > kCopiedBytes / int64_t{sizeof(Word)} / together)
      return Narrow(task, selection, input, results, pool);
    return Selector<Word>(task, selection, input, results).Run(pool);
  });
}

}  // namespace tensorreduce::cpu
