// Reduce is a batch of one task.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/state/finishing.h"
#include "proto/error_reason.h"
#include "server/engine/handlers.h"
#include "server/engine/reply.h"
#include "server/engine/request.h"

namespace tensorreduce {
namespace {

constexpr int kMaxBatchSize = 65536;
// What a result takes in a reply beside its output and state, roughly.
constexpr int64_t kResultBytes = 200;
// And a task in memory, as a job and as a result.
constexpr int64_t kTaskBytes = 10 << 10;

// An accumulator or a state, not yet read.
struct Prior {
  std::unique_ptr<Source> source;
  ByteRange range{};
  // Of those bytes, for an accumulator.
  std::optional<View> view;
};

absl::StatusOr<Prior> OpenPrior(const Inputs& inputs, const v1::ReduceRequest& request,
                                Call& call) {
  Prior prior;
  if (request.has_accumulator()) {
    TR_ASSIGN_OR_RETURN(Input input, inputs.Open(request.accumulator(), "accumulator", call));
    prior.range = input.span();
    prior.view = input.view.WithoutPrefix(input.view.span_begin());
    prior.source = std::move(input.source);
  } else if (request.has_state()) {
    TR_ASSIGN_OR_RETURN(prior.source, inputs.Open(request.state(), "state", call));
    prior.range = {0, prior.source->size()};
  }
  return prior;
}

bool StaysResident(const ReduceJob& job, const Prior& prior) {
  return prior.view && prior.source->traits().resident != nullptr && job.input().size() > 0;
}

// A task fails alone. What breaks the call itself fails Run.
class Batch {
 public:
  using Response = absl::StatusOr<v1::ReduceResponse>;

  Batch(const Inputs& inputs, cpu::ThreadPool* pool, Call& call)
      : inputs_(inputs), room_(inputs.free_spill_bytes()), host_{pool, &room_}, call_(call) {}

  // Add all tasks and then all inputs, as a stream sends their buffers. `input` is the position of
  // one, or the reason why the task has none.
  void AddTask(const v1::ReduceRequest& request, absl::StatusOr<int> input) {
    tasks_.push_back({request, std::move(input), OpenPrior(inputs_, request, call_),
                      OperandFeed::Open(inputs_, request.operands(), "operands", call_)});
  }
  void AddInput(const v1::Tensor& message, std::string_view field) {
    groups_.push_back({inputs_.Open(message, field, call_), EncodingOf(message, call_)});
  }

  absl::StatusOr<std::vector<Response>> Run() {
    TR_RETURN_IF_ERROR(call_.Check());
    for (int i = 0; i < std::ssize(tasks_); ++i) {
      Task& task = tasks_[i];
      task.job = CreateJob(task);
      if (task.job.ok()) groups_[*task.input].tasks.push_back(i);
    }
    TR_RETURN_IF_ERROR(CheckReplySize());
    if (const absl::Status reserved = call_.Reserve(Need()); !reserved.ok())
      return Explained(reserved);
    TR_RETURN_IF_ERROR(ReadPriorsAndOperands());
    TR_RETURN_IF_ERROR(CheckReplySize());

    std::vector<Response> responses(tasks_.size());
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (!tasks_[i].job.ok()) responses[i] = tasks_[i].job.status();
    }
    for (Group& group : groups_) {
      std::erase_if(group.tasks, [&](int i) { return !tasks_[i].job.ok(); });
      if (!group.tasks.empty()) TR_RETURN_IF_ERROR(RunGroup(group, responses));
    }
    return responses;
  }

 private:
  struct Task {
    const v1::ReduceRequest& request;
    absl::StatusOr<int> input;
    absl::StatusOr<Prior> prior;
    absl::StatusOr<OperandFeed> operands;
    absl::StatusOr<ReduceJob> job = absl::UnknownError("not yet created");
  };
  // An input and the tasks that use it.
  struct Group {
    absl::StatusOr<Input> input;
    Encoding encoding;
    std::vector<int> tasks;
  };

  // The size of the output depends on it, so this is done under a reservation of its own.
  absl::Status CountGroups(OperandFeed& operands) {
    Input* const labels = operands.UncountedLabels();
    if (labels == nullptr) return absl::OkStatus();
    TR_RETURN_IF_ERROR(CheckLabels(labels->view));
    operands.SetGroups(1);
    if (labels->view.size() == 0) return absl::OkStatus();
    if (!labels->source->traits().seeks) {
      return absl::InvalidArgumentError(
          "operands.groups is unset, but operands.by is streamed, and so can't be read for its "
          "greatest label first; give that plus one");
    }
    TR_ASSIGN_OR_RETURN(const ReduceJob job, ReduceJob::Create(labels->view, {.op = Op::kMax}));
    Feed feed = Feed::ForReductions(*labels, {job}, inputs_.backend());
    TR_RETURN_IF_ERROR(call_.Reserve(feed.need()));
    const absl::StatusOr<std::vector<Fed>> found = feed.Run(call_);
    call_.Release();
    TR_RETURN_IF_ERROR(found.status());
    TR_RETURN_IF_ERROR(found->front().outcome.status());
    const auto& [view, data] = found->front().outcome->output.value();
    TR_ASSIGN_OR_RETURN(const int64_t groups,
                        GroupsUpTo(Scalar::Load(view.dtype(), std::string(data).data())));
    operands.SetGroups(groups);
    return absl::OkStatus();
  }

  absl::StatusOr<ReduceJob> CreateJob(Task& task) {
    TR_RETURN_IF_ERROR(task.input.status());
    const absl::StatusOr<Input>& input = groups_[*task.input].input;
    TR_RETURN_IF_ERROR(input.status());
    TR_ASSIGN_OR_RETURN(const Reduction reduction, ReadReduction(task.request.reduction()));
    TR_RETURN_IF_ERROR(task.prior.status());
    TR_RETURN_IF_ERROR(task.operands.status());
    TR_RETURN_IF_ERROR(CountGroups(*task.operands));
    ReduceOptions options = ReadReduceOptions(task.request);
    options.operands = task.operands->described();
    options.accumulator = task.prior->view;
    options.host = host_;
    TR_ASSIGN_OR_RETURN(ReduceJob job, ReduceJob::Create(input->view, reduction, options));
    if (StaysResident(job, *task.prior))
      job.SetResidentPrior(task.prior->source->traits().resident + task.prior->range.begin);
    return job;
  }

  absl::int128 HeldByReply() const {
    absl::int128 bytes = 0;
    for (const Task& task : tasks_) {
      if (task.job.ok()) bytes += HeldBytes(task.job->size(), groups_[*task.input].encoding);
    }
    return bytes;
  }

  absl::Status CheckReplySize() const {
    const int64_t others = std::max<int64_t>(std::ssize(tasks_) - 1, 0);
    return CheckReply(call_, inputs_.limits(), HeldByReply() + others * kResultBytes);
  }

  Feed FeedOf(Group& group) {
    std::vector<ReduceJob> jobs;
    std::vector<OperandFeed*> operands;
    for (const int i : group.tasks) {
      jobs.push_back(*tasks_[i].job);
      operands.push_back(&*tasks_[i].operands);
    }
    return Feed::ForReductions(*group.input, std::move(jobs), inputs_.backend(), operands);
  }

  // Priors and streamed operands are held throughout, each input's results from its end on, and the
  // rest in its turn.
  MemoryNeed Need() {
    MemoryNeed throughout{.host = kTaskBytes * std::ssize(tasks_)};
    MemoryNeed results;
    MemoryNeed peak;
    for (Group& group : groups_) {
      if (!group.tasks.empty()) peak = peak | (results + FeedOf(group).need(call_.eager()));
      for (const int i : group.tasks) {
        const Task& task = tasks_[i];
        (group.encoding == Encoding::kValues ? throughout : results) +=
            {.host = HeldBytes(task.job->size(), group.encoding)};
        throughout += task.operands->lasting();
        if (!task.job->has_prior() || StaysResident(*task.job, *task.prior)) continue;
        const auto& [source, range, view] = *task.prior;
        throughout += {.host = range.size()};
        peak = peak | (source->NeedFor(RangesIn(*source, range)) + MemoryNeed{range.size()});
      }
    }
    return throughout + peak;
  }

  absl::Status Explained(const absl::Status& refusal) {
    const auto holds = [&](Group& group) {
      return !group.tasks.empty() && FeedOf(group).holds_for_rereading();
    };
    const auto streams_operands = [](const Task& task) {
      return task.job.ok() && task.operands->lasting().backend > int64_t{1} << 20;
    };
    const auto has_groups = [](const Task& task) {
      return task.job.ok() && task.job->header().grouped;
    };
    if (LimitOf(refusal).empty()) return refusal;
    if (!std::ranges::any_of(groups_, holds)) {
      return Reworded(
          refusal,
          absl::StrCat(refusal.message(),
                       std::ranges::any_of(tasks_, has_groups)
                           ? ". Each of the groups of `by` has its own outputs"
                           : "",
                       std::ranges::any_of(tasks_, streams_operands)
                           ? ". Operands that are streamed are held whole; name a file under the "
                             "server's --data-root, or send the tensors in parts"
                           : ""));
    }
    return Reworded(
        refusal,
        absl::StrCat(
            refusal.message(),
            ". A stream can be read only once, so it must be held whole for an exact quantile or a "
            "histogram with no range. Name a file under the server's --data-root, run reducectl "
            "without --server, or take approx_quantile or give a range"));
  }

  absl::Status ReadAhead(Task& task) {
    if (task.job->has_prior() && !StaysResident(*task.job, *task.prior)) {
      TR_ASSIGN_OR_RETURN(absl::Cord bytes, Load(*task.prior->source, task.prior->range, call_));
      TR_RETURN_IF_ERROR(task.job->SetPrior(std::move(bytes)));
    }
    return task.operands->ReadStreamed(call_);
  }

  // All that a stream sends before its inputs.
  absl::Status ReadPriorsAndOperands() {
    for (Task& task : tasks_) {
      if (!task.job.ok()) continue;
      if (const absl::Status status = ReadAhead(task); !status.ok()) task.job = status;
      TR_RETURN_IF_ERROR(call_.Check());
    }
    return absl::OkStatus();
  }

  absl::Status RunGroup(Group& group, std::vector<Response>& responses) {
    const Feed::Emit send = [&](int job, const absl::Cord& bytes) {
      const int i = group.tasks[job];
      const ReduceJob& reduction = *tasks_[i].job;
      return call_.Send(i, StreamedTensor(reduction.output_dtype(), reduction.output_shape()),
                        bytes);
    };
    const absl::StatusOr<std::vector<Fed>> results =
        FeedOf(group).Run(call_, call_.eager() ? send : nullptr);
    TR_RETURN_IF_ERROR(call_.Check());
    for (size_t job = 0; job < group.tasks.size(); ++job) {
      responses[group.tasks[job]] =
          results.ok() ? ResponseOf<v1::ReduceResponse>((*results)[job], group.encoding, call_,
                                                        inputs_.backend())
                       : results.status();
      if (const absl::Status status = tasks_[group.tasks[job]].operands->Finish(); !status.ok())
        responses[group.tasks[job]] = status;
    }
    return absl::OkStatus();
  }

  const Inputs& inputs_;
  SpillRoom room_;
  HostWork host_;
  Call& call_;
  std::vector<Task> tasks_;
  std::vector<Group> groups_;
};

absl::StatusOr<int> InputOf(const v1::BatchReduceRequest& batch, int i) {
  const v1::BatchReduceRequest::Task& task = batch.tasks(i);
  if (task.input() >= 0 && task.input() < batch.inputs_size()) return task.input();
  return absl::InvalidArgumentError(absl::StrFormat(
      "tasks[%d].input is %d, but there are %d inputs", i, task.input(), batch.inputs_size()));
}

}  // namespace

absl::StatusOr<v1::ReduceResponse> HandleReduce(const Inputs& inputs, cpu::ThreadPool* pool,
                                                const v1::ReduceRequest& request, Call& call) {
  Batch batch(inputs, pool, call);
  batch.AddTask(request, 0);
  batch.AddInput(request.input(), "input");
  TR_ASSIGN_OR_RETURN(std::vector<Batch::Response> responses, batch.Run());
  return std::move(responses[0]);
}

absl::StatusOr<v1::BatchReduceResponse> HandleBatchReduce(const Inputs& inputs,
                                                          cpu::ThreadPool* pool,
                                                          const v1::BatchReduceRequest& request,
                                                          Call& call) {
  if (request.tasks_size() > kMaxBatchSize || request.inputs_size() > kMaxBatchSize) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the batch has %d inputs and %d tasks; the most is %d of each",
                        request.inputs_size(), request.tasks_size(), kMaxBatchSize));
  }
  Batch batch(inputs, pool, call);
  for (int i = 0; i < request.tasks_size(); ++i) {
    // It could have a place in the stream, so it is not the task's fault alone.
    if (request.tasks(i).request().has_input()) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "tasks[%d].request.input is set; put it in `inputs`, and its position in tasks[%d].input",
          i, i));
    }
    batch.AddTask(request.tasks(i).request(), InputOf(request, i));
  }
  for (int i = 0; i < request.inputs_size(); ++i)
    batch.AddInput(request.inputs(i), absl::StrFormat("inputs[%d]", i));
  TR_ASSIGN_OR_RETURN(std::vector<Batch::Response> responses, batch.Run());

  v1::BatchReduceResponse reply;
  for (Batch::Response& response : responses) {
    v1::BatchReduceResponse::Result& result = *reply.add_results();
    if (response.ok()) {
      *result.mutable_response() = *std::move(response);
    } else {
      *result.mutable_error() = ToProto(response.status());
    }
  }
  return reply;
}

}  // namespace tensorreduce
