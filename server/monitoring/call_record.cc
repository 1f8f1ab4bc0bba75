#include "server/monitoring/call_record.h"

#include <algorithm>
#include <vector>

#include "absl/strings/strip.h"
#include "kernels/ops/op.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

using google::protobuf::DynamicCastMessage;

std::string_view NameOf(v1::Op number) {
  const std::optional<Op> op = OpFromNumber(number);
  return op ? Name(*op) : "none";
}

std::string_view OpOf(const v1::BatchReduceRequest& batch) {
  if (batch.tasks().empty()) return "none";
  const v1::Op first = batch.tasks(0).request().reduction().op();
  const auto same = [&](const auto& task) { return task.request().reduction().op() == first; };
  return std::ranges::all_of(batch.tasks(), same) ? NameOf(first) : "mixed";
}

// The tasks of an input share its upload, and all of them the call's wait.
v1::Execution TimesOf(const v1::BatchReduceRequest& batch, const v1::BatchReduceResponse& reply) {
  v1::Execution all;
  std::vector<double> transfers(batch.inputs_size());
  for (int i = 0; i < reply.results_size(); ++i) {
    if (!reply.results(i).has_response()) continue;
    const v1::Execution& task = reply.results(i).response().execution();
    all.set_queue_seconds(std::max(all.queue_seconds(), task.queue_seconds()));
    all.set_compute_seconds(all.compute_seconds() + task.compute_seconds());
    double& transfer = transfers[batch.tasks(i).input()];
    transfer = std::max(transfer, task.transfer_seconds());
  }
  for (const double seconds : transfers) all.set_transfer_seconds(all.transfer_seconds() + seconds);
  return all;
}

}  // namespace

void CallRecord::NoteRequest(const Message& request) {
  if (!detailed) return;
  if (streamed) method = absl::StripSuffix(request.GetDescriptor()->name(), "Request");
  if (const auto* reduce = DynamicCastMessage<v1::ReduceRequest>(&request)) {
    op = NameOf(reduce->reduction().op());
  } else if (const auto* scan = DynamicCastMessage<v1::ScanRequest>(&request)) {
    op = NameOf(scan->op());
  } else if (const auto* merge = DynamicCastMessage<v1::MergeRequest>(&request)) {
    op = NameOf(merge->reduction().op());
  } else if (const auto* batch = DynamicCastMessage<v1::BatchReduceRequest>(&request)) {
    op = OpOf(*batch);
  }
}

void CallRecord::NoteResponse(const Message& request, const Message& response,
                              double waited_seconds) {
  if (!detailed) return;
  const auto take = [this](const v1::Execution& execution) {
    queue_seconds = execution.queue_seconds();
    transfer_seconds = execution.transfer_seconds();
    compute_seconds = execution.compute_seconds();
  };
  if (const auto* reduce = DynamicCastMessage<v1::ReduceResponse>(&response)) {
    take(reduce->execution());
  } else if (const auto* scan = DynamicCastMessage<v1::ScanResponse>(&response)) {
    take(scan->execution());
  } else if (const auto* batch = DynamicCastMessage<v1::BatchReduceResponse>(&response)) {
    take(TimesOf(DynamicCastMessage<v1::BatchReduceRequest>(request), *batch));
  } else {
    queue_seconds = waited_seconds;
  }
}

}  // namespace tensorreduce
