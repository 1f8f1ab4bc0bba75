// Deals a batch out into one batch for each connection. An input goes to one of them with all its
// tasks, or is cut into parts that do, so no byte is sent twice.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_BATCH_PLAN_H_
#define TENSORREDUCE_CLIENT_INTERNAL_BATCH_PLAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/client_options.h"
#include "client/internal/cut.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::client_internal {

class BatchPlan {
 public:
  // Where a task, or one part of it, went.
  struct Seat {
    int lane;
    int position;
  };
  struct Task {
    // Set if the task has a seat for each part of its input, and not just one.
    std::optional<CutReduction> cut;
    std::vector<Seat> seats;
  };

  // Every task must name one of the inputs, whose `data` come to `total_bytes`: enough for a lane.
  BatchPlan(const v1::BatchReduceRequest& batch, int64_t total_bytes, const ClientOptions& options);

  const std::vector<v1::StreamHeader>& lanes() const { return lanes_; }
  // In the order of the batch.
  const std::vector<Task>& tasks() const { return tasks_; }

 private:
  // `users` are the positions of the input's tasks.
  void Add(const v1::Tensor& input, const std::vector<int>& users,
           absl::FunctionRef<v1::ReduceRequest(int)> request_of);
  // False, with nothing added, unless the input and all its tasks can be cut.
  bool AddCut(const v1::Tensor& input, const std::vector<int>& users, const ClientOptions& options);

  const v1::BatchReduceRequest& batch_;
  std::vector<v1::StreamHeader> lanes_;
  std::vector<int64_t> loads_;
  std::vector<Task> tasks_;
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_BATCH_PLAN_H_
