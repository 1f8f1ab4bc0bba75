// Top-k. Elements are read in the order of their indices, and those that beat the k-th best so far
// are kept until there are enough to be worth thinning.

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "hwy/contrib/sort/vqsort.h"
#include "kernels/cpu/order/key_tiles.h"
#include "kernels/cpu/order/run.h"
#include "kernels/order/results.h"

namespace tensorreduce::cpu {
namespace {

// Of each output of a tile.
constexpr int64_t kStretch = 960;

template <typename Word>
class Best {
 public:
  Best(int64_t k, const KeyLoops<Word>& loops) : k_(k), loops_(&loops) {}

  void Clear() {
    entries_.clear();
    bar_.reset();
  }

  // The first is that of element `number`, which follows all that came before.
  void Add(absl::Span<const Word> keys, int64_t number) {
    if (bar_ == 0) return;
    Word limit = bar_ ? *bar_ - 1 : ~Word{0};
    if (!bar_ && keys.size() > 2 * k_) {
      // These alone show that most of them are not needed.
      spare_.assign(keys.begin(), keys.end());
      bar_ = limit = KthSpare();
    }
    std::array<uint16_t, kStretch> places;
    const int found = loops_->find_at_most(keys, limit, places.data());
    // At most k are needed of those at the limit.
    size_t ties = 0;
    for (int i = 0; i < found; ++i) {
      const Word key = keys[places[i]];
      if (key < limit || ties++ < k_) entries_.emplace_back(key, number + places[i]);
    }
    if (entries_.size() >= 2 * k_ + 64) Thin();
  }

  void Add(const Best& later) {
    entries_.insert(entries_.end(), later.entries_.begin(), later.entries_.end());
  }

  // Keeps k, in their order.
  void Thin() {
    if (entries_.size() <= k_) return;
    spare_.clear();
    for (const auto& entry : entries_) spare_.push_back(entry.first);
    const Word last = KthSpare();
    auto ties = std::count(spare_.begin(), spare_.begin() + k_, last);
    size_t kept = 0;
    for (const auto& entry : entries_) {
      if (entry.first < last || (entry.first == last && ties-- > 0)) entries_[kept++] = entry;
    }
    entries_.resize(kept);
    bar_ = last;
  }

  // Keys with the numbers of their elements, best first.
  const auto& Sorted() {
    Thin();
    std::ranges::sort(entries_);
    return entries_;
  }

 private:
  Word KthSpare() {
    hwy::VQSelect(spare_.data(), spare_.size(), k_ - 1, hwy::SortAscending());
    return spare_[k_ - 1];
  }

  size_t k_;
  const KeyLoops<Word>* loops_;
  std::vector<std::pair<Word, int64_t>> entries_;
  // No later element with this key or a greater one is needed.
  std::optional<Word> bar_;
  std::vector<Word> spare_;
};

template <typename Word>
bool Find(const OrderTask& task, const std::byte* input, const OrderOutput& output,
          ThreadPool& pool) {
  const Top& top = std::get<Top>(task.what);
  const int64_t k = top.axis.width;
  const KeyTiles<Word> tiles(
      task.elements, task.layout, input,
      std::min<int64_t>((1 << 14) / k,
                        SizeOf(task.layout.reduced) > kStretch / 4 ? 16 : kNetworkLanes));
  const TopResults results(task.elements, top, output);
  const int64_t parts = tiles.Parts(std::max<int64_t>(256 * k, 1 << 16), pool.threads());
  const int64_t length = CeilDiv(tiles.count, parts);
  const int64_t pitch = std::min(kStretch, tiles.count);
  using Bests = std::vector<Best<Word>>;

  const auto write = [&](const Group& group, Bests& bests) {
    for (int i = 0; i < group.outputs.size; ++i) {
      int64_t place = 0;
      for (const auto& [key, number] : bests[i].Sorted()) {
        const Place at = Locate(task.layout.reduced, number);
        results.Write(group.PositionOf(i), place++, WideKey(key),
                      task.layout.index_offset + at.step, input,
                      group.offset + i * group.outputs.stride + at.offset);
      }
    }
  };
  std::vector<Bests> of_parts(parts > 1 ? tiles.groups() * parts : 0);
  const bool done = pool.ForEachRange(tiles.groups() * parts, [&](int64_t begin, int64_t end) {
    std::vector<Word> keys(tiles.group_size() * pitch);
    Bests bests(tiles.group_size(), Best<Word>(k, tiles.loops));
    for (int64_t i = begin; i < end; ++i) {
      const Group group = tiles[i / parts];
      const int64_t stop = std::min(tiles.count, (i % parts + 1) * length);
      for (Best<Word>& best : bests) best.Clear();
      for (int64_t first = i % parts * length; first < stop; first += pitch) {
        const int64_t size = std::min(pitch, stop - first);
        tiles.Read(group, first, size, keys.data(), pitch, 1);
        for (int j = 0; j < group.outputs.size; ++j)
          bests[j].Add(absl::MakeConstSpan(&keys[j * pitch], size), first);
      }
      if (parts == 1) write(group, bests);
      if (parts > 1) of_parts[i] = bests;
    }
  });
  for (int64_t i = 0; done && i < std::ssize(of_parts); i += parts) {
    for (int64_t part = 1; part < parts; ++part) {
      for (int j = 0; j < tiles.group_size(); ++j) of_parts[i][j].Add(of_parts[i + part][j]);
    }
    write(tiles[i / parts], of_parts[i]);
  }
  return done;
}

}  // namespace

bool FindTop(const OrderTask& task, const std::byte* input, const OrderOutput& output,
             ThreadPool& pool) {
  return VisitWord(task.elements, [&]<typename Word>(TypeTag<Word>) {
    return Find<Word>(task, input, output, pool);
  });
}

}  // namespace tensorreduce::cpu
