#include "client/internal/spread.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/internal/buffers.h"
#include "client/internal/cut.h"
#include "client/internal/exchange.h"
#include "client/internal/meter.h"
#include "client/internal/receiver.h"
#include "client/internal/reply_size.h"
#include "proto/error_reason.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/status_macros.h"

namespace tensorreduce::client_internal {
namespace {

// Nullopt if the request has to go whole: it is small or of another kind, can't be cut, or met an
// error whose message would describe a part. The sink has then not been called.
using Answer = std::optional<absl::StatusOr<v1::StreamReply>>;
using Result = v1::BatchReduceResponse::Result;

constexpr int kMaxTasks = 65536;
// A joined reply is held whole, which a caller with a sink wants only of a small one.
constexpr double kMaxHeldForSinkBytes = 16 << 20;

// Sends each request over a connection of its own. An error that is not transient cancels the rest.
absl::StatusOr<std::vector<v1::StreamReply>> SendAll(Call& call,
                                                     const std::vector<v1::StreamHeader>& requests,
                                                     const CallOptions& options) {
  int64_t bytes = 0;
  for (const v1::StreamHeader& request : requests) bytes += BufferBytes(request);
  Meter meter(options.progress, bytes);
  std::vector<absl::StatusOr<v1::StreamReply>> outcomes(requests.size());
  FileWatch watch;
  std::stop_source stop;
  absl::Status refusal;
  const auto send = [&](int lane) {
    outcomes[lane] =
        Exchange(call, {lane, stop.get_token()}, requests[lane], &meter, nullptr, &watch);
    const absl::Status& status = outcomes[lane].status();
    if (!status.ok() && !IsTransient(status) && stop.request_stop()) refusal = status;
  };
  std::vector<std::jthread> threads;
  for (int lane = 1; lane < std::ssize(requests); ++lane) threads.emplace_back(send, lane);
  send(0);
  threads.clear();
  TR_RETURN_IF_ERROR(refusal);

  // A server that took some parts may have been too busy for the others because of them.
  const bool served = std::ranges::any_of(outcomes, [](const auto& one) { return one.ok(); });
  std::vector<v1::StreamReply> replies(requests.size());
  for (int lane = 0; lane < std::ssize(requests); ++lane) {
    if (served && !outcomes[lane].ok()) send(lane);
    TR_ASSIGN_OR_RETURN(replies[lane], std::move(outcomes[lane]));
  }
  TR_RETURN_IF_ERROR(watch.Check());
  return replies;
}

absl::StatusOr<v1::ReduceResponse> Join(Call& call, const CutReduction& plan,
                                        const std::vector<v1::ReduceResponse>& responses) {
  return plan.Join(responses, [&](v1::MergeRequest merge) -> absl::StatusOr<v1::MergeResponse> {
    v1::StreamHeader request;
    *request.mutable_merge() = std::move(merge);
    TR_ASSIGN_OR_RETURN(v1::StreamReply reply, Exchange(call, {}, request, nullptr, nullptr));
    return std::move(*reply.mutable_merge());
  });
}

// Whether one whole call could add nothing to this error.
bool IsFinal(const absl::Status& status) {
  return IsTransient(status) || absl::IsDeadlineExceeded(status) || absl::IsAborted(status);
}

// The error, or else nothing, so that the request goes whole.
Answer IfFinal(const absl::Status& error) { return IsFinal(error) ? Answer(error) : std::nullopt; }

// Merge refuses a result that doesn't fit its dtype in the words that one whole call would use.
bool IsOverflow(const absl::Status& from_join) { return absl::IsOutOfRange(from_join); }

// Two connections may reach two replicas, with different stored tensors and files.
bool IsOnServer(const v1::Tensor& tensor) { return !tensor.has_data() && !HasValues(tensor); }

Answer SpreadReduce(Call& call, const v1::ReduceRequest& request, const CallOptions& options) {
  const std::optional<Cut> cut = CutInput(request.input(), call.options());
  if (!cut || IsOnServer(request.accumulator())) return std::nullopt;
  const std::optional<CutReduction> plan = CutReduction::Plan(request, *cut);
  if (!plan) return std::nullopt;

  std::vector<v1::StreamHeader> requests(cut->parts());
  for (int i = 0; i < cut->parts(); ++i) {
    v1::ReduceRequest& part = *requests[i].mutable_reduce() = plan->PartRequest(i);
    *part.mutable_input() = cut->Part(i);
  }
  const auto replies = SendAll(call, requests, options);
  if (!replies.ok()) return IfFinal(replies.status());
  std::vector<v1::ReduceResponse> responses;
  responses.reserve(replies->size());
  for (const v1::StreamReply& reply : *replies) responses.push_back(reply.reduce());
  absl::StatusOr<v1::ReduceResponse> joined = Join(call, *plan, responses);
  if (IsOverflow(joined.status())) return joined.status();
  if (!joined.ok()) return IfFinal(joined.status());
  v1::StreamReply reply;
  *reply.mutable_reduce() = *std::move(joined);
  return reply;
}

// Deals a batch out into one batch for each connection. An input goes to one of them with all its
// tasks, or is cut into parts that do, so no byte is sent twice.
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
  BatchPlan(const v1::BatchReduceRequest& batch, int64_t total_bytes, const ClientOptions& options)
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

  const std::vector<v1::StreamHeader>& lanes() const { return lanes_; }
  // In the order of the batch.
  const std::vector<Task>& tasks() const { return tasks_; }

 private:
  // `users` are the positions of the input's tasks.
  void Add(const v1::Tensor& input, const std::vector<int>& users,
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

  // False, with nothing added, unless the input and all its tasks can be cut.
  bool AddCut(const v1::Tensor& input, const std::vector<int>& users,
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

  const v1::BatchReduceRequest& batch_;
  std::vector<v1::StreamHeader> lanes_;
  std::vector<int64_t> loads_;
  std::vector<Task> tasks_;
};

bool MaySpread(const v1::BatchReduceRequest& batch) {
  const auto is_plain = [&](const v1::BatchReduceRequest::Task& task) {
    return task.input() >= 0 && task.input() < batch.inputs_size() && !task.request().has_input() &&
           !IsOnServer(task.request().accumulator()) && !task.request().has_operands();
  };
  return batch.tasks_size() <= kMaxTasks && std::ranges::all_of(batch.tasks(), is_plain) &&
         std::ranges::none_of(batch.inputs(), IsOnServer);
}

// Nullopt if the task must be asked again.
absl::StatusOr<std::optional<Result>> Collect(Call& call, const BatchPlan::Task& task,
                                              const std::vector<v1::StreamReply>& replies) {
  std::vector<v1::ReduceResponse> responses;
  for (const auto [lane, position] : task.seats) {
    const auto& results = replies[lane].batch_reduce().results();
    if (position >= results.size() || !results[position].has_response()) return std::nullopt;
    responses.push_back(results[position].response());
  }
  absl::StatusOr<v1::ReduceResponse> joined =
      task.cut ? Join(call, *task.cut, responses) : std::move(responses.front());
  if (IsFinal(joined.status())) return joined.status();
  Result result;
  if (joined.ok()) {
    *result.mutable_response() = *std::move(joined);
  } else if (IsOverflow(joined.status())) {
    *result.mutable_error() = ToProto(joined.status());
  } else {
    return std::nullopt;
  }
  return result;
}

// Runs the `failed` tasks again in their own positions, so that their errors name those. Every
// other input is left empty, and every other task blank.
absl::Status AskAgain(Call& call, const v1::BatchReduceRequest& batch,
                      const std::vector<int>& failed, v1::BatchReduceResponse& response) {
  v1::StreamHeader request;
  v1::BatchReduceRequest& sparse = *request.mutable_batch_reduce();
  for (int i = 0; i < batch.inputs_size(); ++i) {
    v1::Tensor& empty = *sparse.add_inputs();
    empty.set_dtype(v1::DATA_TYPE_BOOL);
    empty.add_shape(0);
  }
  for (const int t : failed) {
    while (sparse.tasks_size() < t) sparse.add_tasks();
    const int input = (*sparse.add_tasks() = batch.tasks(t)).input();
    *sparse.mutable_inputs(input) = batch.inputs(input);
  }
  TR_ASSIGN_OR_RETURN(const v1::StreamReply reply, Exchange(call, {}, request, nullptr, nullptr));
  if (reply.batch_reduce().results_size() != sparse.tasks_size()) {
    return absl::InternalError("the server's batch has the wrong number of results");
  }
  for (const int t : failed) *response.mutable_results(t) = reply.batch_reduce().results(t);
  return absl::OkStatus();
}

Answer SpreadBatch(Call& call, const v1::BatchReduceRequest& batch, const CallOptions& options) {
  int64_t bytes = 0;
  for (const v1::Tensor& input : batch.inputs()) bytes += input.data().size();
  if (LanesFor(bytes, call.options()) < 2 || !MaySpread(batch)) return std::nullopt;
  const BatchPlan plan(batch, bytes, call.options());
  if (plan.lanes().size() < 2) return std::nullopt;

  TR_ASSIGN_OR_RETURN(const auto replies, SendAll(call, plan.lanes(), options));
  v1::StreamReply joined;
  v1::BatchReduceResponse& response = *joined.mutable_batch_reduce();
  std::vector<int> failed;
  for (const BatchPlan::Task& task : plan.tasks()) {
    TR_ASSIGN_OR_RETURN(std::optional<Result> collected, Collect(call, task, replies));
    if (!collected) failed.push_back(response.results_size());
    *response.add_results() = std::move(collected).value_or(Result());
  }
  if (!failed.empty()) TR_RETURN_IF_ERROR(AskAgain(call, batch, failed, response));
  return joined;
}

Answer Spread(Call& call, const v1::StreamHeader& request, const CallOptions& options) {
  if (options.sink != nullptr && ExpectedReplyBytes(request) > kMaxHeldForSinkBytes) {
    return std::nullopt;
  }
  Answer answer;
  if (request.has_reduce()) answer = SpreadReduce(call, request.reduce(), options);
  if (request.has_batch_reduce()) {
    answer = SpreadBatch(call, request.batch_reduce(), options);
    if (answer && !answer->ok()) return IfFinal(answer->status());
  }
  if (!answer || !answer->ok()) return answer;
  Meter::Share unmetered(nullptr);
  TR_RETURN_IF_ERROR(Receiver(options.sink, unmetered).Complete(**answer));
  return answer;
}

}  // namespace

absl::StatusOr<v1::StreamReply> Dispatch(Call& call, v1::StreamHeader& request,
                                         const CallOptions& options) {
  if (options.sink != nullptr) EncodeValues(request);
  if (Answer joined = Spread(call, request, options)) return *std::move(joined);
  Meter meter(options.progress, BufferBytes(request));
  return Exchange(call, {.named = NamesSomething(request)}, request, &meter, options.sink);
}

}  // namespace tensorreduce::client_internal
