#include "kernels/cpu/order/run.h"

#include <algorithm>

namespace tensorreduce::cpu {

bool Run(const OrderTask& task, const std::byte* input, const OrderOutput& output,
         ThreadPool& pool) {
  if (std::holds_alternative<Selection>(task.what))
    return Select(task, input, output.results, pool);
  if (std::holds_alternative<Top>(task.what)) return FindTop(task, input, output, pool);
  auto* const counters = reinterpret_cast<int64_t*>(output.results);
  const auto& counting = std::get<Counting>(task.what);
  std::fill_n(counters, counting.fresh, 0);
  return counting.idle() || Count(task, input, counters, pool);
}

}  // namespace tensorreduce::cpu
