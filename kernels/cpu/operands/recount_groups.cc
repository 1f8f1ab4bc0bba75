#include "kernels/cpu/operands/recount_groups.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace tensorreduce::cpu {

bool RecountGroups(const OperandPlan& plan, const OperandRecounter& recounter,
                   const GroupDoubts& doubts, ThreadPool& pool) {
  const Walk& walk = plan.walk;
  constexpr int kWordsOfPass = 1 << 20;
  const int words = Recount::Words(recounter.places());
  const int64_t most = std::min<int64_t>(CeilDiv(doubts.count, kFewDoubts), kWordsOfPass / words);
  const auto kept_of = [&](int64_t i) { return doubts.doubt(i) % walk.kept.size.value(); };
  std::vector<int64_t> order(doubts.count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, kept_of);
  // A pass serves the doubts from one of these to the next.
  std::vector<int64_t> starts = {0};
  for (int64_t n = 1; n <= doubts.count; ++n) {
    if (n == doubts.count || n - starts.back() == most ||
        kept_of(order[n]) != kept_of(order[n - 1]))
      starts.push_back(n);
  }

  return pool.ForEachRange(std::ssize(starts) - 1, [&](int64_t begin, int64_t end) {
    for (int64_t pass = begin; pass < end; ++pass) {
      const int64_t* const own = order.data() + starts[pass];
      const int64_t size = starts[pass + 1] - starts[pass];
      std::vector<int64_t> digits(size * words);
      std::vector<Recount> totals;
      totals.reserve(size);
      // From group -1 on.
      std::vector<Recount*> by_group(walk.segments + 1);
      for (int64_t n = 0; n < size; ++n) {
        by_group[1 + recounter.ElementsOf(doubts.doubt(own[n])).segment] =
            &totals.emplace_back(&digits[n * words], 1, recounter.places());
      }
      const int64_t first = doubts.doubt(own[0]);
      recounter.FoldEach(first, recounter.ElementsOf(first), 1, [&](const Offsets& at) {
        return by_group[1 + plan.loader.Group(at, nullptr)];
      });
      for (int64_t n = 0; n < size; ++n) doubts.use(own[n], totals[n]);
    }
  });
}

}  // namespace tensorreduce::cpu
