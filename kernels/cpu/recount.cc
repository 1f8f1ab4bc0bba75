#include "kernels/cpu/recount.h"

#include <algorithm>
#include <array>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "kernels/cpu/kernel.h"
#include "kernels/ops/recount.h"

namespace tensorreduce::cpu {
namespace {

// The elements of a long output that a thread takes at a time.
constexpr int64_t kPart = 1 << 16;

using Words = std::array<int64_t, kRecountPartWords>;

struct Work {
  // Adds elements [next, end) of an output.
  void Fold(int64_t position, int64_t next, int64_t end, Recount& total) const {
    const Dim& run = layout.reduced[0];
    const int64_t base =
        layout.offset + Locate(layout.kept, position - layout.output_offset).offset;
    while (next < end) {
      const int64_t at = next % run.size;
      const int64_t length = std::min(end - next, run.size - at);
      const int64_t first = base + Locate(layout.reduced, next).offset;
      for (int64_t done = 0; done < length; done += Recounter::kRun) {
        const auto count = static_cast<int>(std::min<int64_t>(length - done, Recounter::kRun));
        Recounter::Elements elements = {};
        for (int i = 0; i < count; ++i)
          elements.words[i] = recounter.Load(input, first + (done + i) * run.stride);
        recounter.Fold(total, elements, count);
      }
      next += length;
    }
  }

  // Calls `use(number, position, total)` for `count` outputs. With no positions, they are all.
  bool ForEach(int64_t count, const int64_t* positions, ThreadPool& pool,
               absl::FunctionRef<void(int64_t, int64_t, Recount&)> use) const {
    const auto position_of = [&](int64_t i) {
      return positions != nullptr ? positions[i] : layout.output_offset + i;
    };
    return Recounts{recounter.places(), count, [&](int64_t) { return SizeOf(layout.reduced); },
                    [&](int64_t i, int64_t begin, int64_t end, Recount& total) {
                      Fold(position_of(i), begin, end, total);
                    },
                    [&](int64_t i, Recount& total) { use(i, position_of(i), total); }}
        .Run(pool);
  }

  Recounter recounter;
  const Layout& layout;
  const std::byte* input;
};

}  // namespace

bool Recounts::Run(ThreadPool& pool) const {
  const auto is_long = [&](int64_t i) { return length(i) > 2 * kPart; };
  const auto take_short = [&](int64_t begin, int64_t end) {
    Words words;
    for (int64_t i = begin; i < end; ++i) {
      if (is_long(i)) continue;
      Recount total(words.data(), 1, places);
      fold(i, 0, length(i), total);
      use(i, total);
    }
  };
  if (!pool.ForEachRange(count, take_short)) return false;
  for (int64_t i = 0; i < count; ++i) {
    if (!is_long(i)) continue;
    absl::Mutex mutex;
    Words words;
    Recount total(words.data(), 1, places);
    const auto add_parts = [&](int64_t begin, int64_t end) {
      Words own;
      Recount part(own.data(), 1, places);
      fold(i, begin * kPart, std::min(end * kPart, length(i)), part);
      part.sum.Carry();
      const absl::MutexLock lock(mutex);
      total.Join([&](int word) { return own[word]; });
    };
    if (!pool.ForEachRange(CeilDiv(length(i), kPart), add_parts)) return false;
    use(i, total);
  }
  return true;
}

bool FinishDoubts(const ReducerSpec& spec, const Recounting& plan, const std::byte* input,
                  const Joining& joining, ThreadPool& pool) {
  const auto [list, capacity] = joining.doubts;
  if (list[0] == 0) return true;
  const bool all = list[0] > capacity;
  const Work work{{spec, &joining}, plan.layout, input};
  return work.ForEach(all ? SizeOf(plan.layout.kept) : list[0], all ? nullptr : list + 1, pool,
                      [&](int64_t, int64_t position, Recount& total) {
                        work.recounter.Finish(total, joining, position);
                      });
}

bool RecordDoubts(const Plan& plan, const std::byte* input, absl::Span<const int64_t> positions,
                  int64_t* records, ThreadPool& pool) {
  if (!plan.recount) return false;
  const Work work{{plan.spec, nullptr}, plan.recount->layout, input};
  const int64_t each = 1 + work.recounter.places().count;
  return work.ForEach(std::ssize(positions), positions.data(), pool,
                      [&](int64_t i, int64_t position, Recount& total) {
                        total.Record(position, records + i * each);
                      });
}

}  // namespace tensorreduce::cpu
