#include "client/internal/batch_plan.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace tensorreduce::client_internal {

BatchPlan::BatchPlan(const v1::BatchReduceRequest& batch, int64_t total_bytes,
                     const ClientOptions& options)
    : batch_(batch),
      lanes_(LanesFor(total_bytes, options)),
      loads_(lanes_.size()),
      tasks_(batch.tasks_size()) {
  std::vector<std::vector<int>> users(batch.inputs_size());
  for (int t = 0; t < batch.tasks_size(); ++t) users[batch.tasks(t).input()].push_back(t);
  // Largest first balances the lanes best.
  std::vector<int> order(batch.inputs_size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int i) { return batch.inputs(i).data().size(); });
  for (const int i : order) {
    // Cutting costs a Merge for each task, so it is kept for inputs that would tip the balance.
    const bool large = 2 * std::ssize(batch.inputs(i).data()) > total_bytes / std::ssize(lanes_);
    if (!large || !AddCut(batch.inputs(i), users[i], options)) {
      Add(batch.inputs(i), users[i], [&](int t) { return batch.tasks(t).request(); });
    }
  }
  while (!lanes_.back().has_batch_reduce()) lanes_.pop_back();
}

void BatchPlan::Add(const v1::Tensor& input, const std::vector<int>& users,
                    absl::FunctionRef<v1::ReduceRequest(int)> request_of) {
  const int lane = std::ranges::min_element(loads_) - loads_.begin();
  loads_[lane] += input.data().size();
  v1::BatchReduceRequest& batch = *lanes_[lane].mutable_batch_reduce();
  for (const int t : users) {
    tasks_[t].seats.push_back({lane, batch.tasks_size()});
    v1::BatchReduceRequest::Task& task = *batch.add_tasks();
    task.set_input(batch.inputs_size());
    *task.mutable_request() = request_of(t);
  }
  *batch.add_inputs() = input;
}

bool BatchPlan::AddCut(const v1::Tensor& input, const std::vector<int>& users,
                       const ClientOptions& options) {
  const std::optional<Cut> cut = CutInput(input, options);
  if (!cut) return false;
  std::vector<CutReduction> plans;
  for (const int t : users) {
    std::optional<CutReduction> plan = CutReduction::Plan(batch_.tasks(t).request(), *cut);
    if (!plan) return false;
    plans.push_back(*std::move(plan));
  }
  for (size_t i = 0; i < users.size(); ++i) tasks_[users[i]].cut = std::move(plans[i]);
  for (int i = 0; i < cut->parts(); ++i) {
    Add(cut->Part(i), users, [&](int t) { return tasks_[t].cut->PartRequest(i); });
  }
  return true;
}

}  // namespace tensorreduce::client_internal
