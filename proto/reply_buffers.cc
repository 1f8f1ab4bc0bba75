#include "proto/reply_buffers.h"

#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

template <typename Response>
absl::Status VisitOutput(int index, Response& response, OutputVisitor visit) {
  ReplyBuffers buffers = {response.has_output() ? response.mutable_output() : nullptr};
  if constexpr (requires { response.state(); }) {
    if (response.has_state()) buffers.state = response.mutable_state();
    if (response.has_second_output()) buffers.second_output = response.mutable_second_output();
  }
  return visit(index, buffers);
}

absl::Status VisitMembers(v1::Accumulator& accumulator, OutputVisitor visit) {
  for (int i = 0; i < accumulator.tensors_size(); ++i) {
    TR_RETURN_IF_ERROR(VisitOutput(i, *accumulator.mutable_tensors(i), visit));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ForEachOutput(v1::StreamReply& reply, OutputVisitor visit) {
  if (reply.has_reduce()) return VisitOutput(0, *reply.mutable_reduce(), visit);
  if (reply.has_scan()) return VisitOutput(0, *reply.mutable_scan(), visit);
  if (reply.has_merge()) return VisitOutput(0, *reply.mutable_merge(), visit);
  if (reply.has_get_accumulator()) return VisitMembers(*reply.mutable_get_accumulator(), visit);
  if (reply.reset_accumulator().has_closed()) {
    return VisitMembers(*reply.mutable_reset_accumulator()->mutable_closed(), visit);
  }
  if (reply.get_stored_tensor().has_tensor()) {
    return visit(0, {reply.mutable_get_stored_tensor()->mutable_tensor()});
  }
  for (int i = 0; i < reply.batch_reduce().results_size(); ++i) {
    v1::BatchReduceResponse::Result& result = *reply.mutable_batch_reduce()->mutable_results(i);
    if (!result.has_response()) continue;
    TR_RETURN_IF_ERROR(VisitOutput(i, *result.mutable_response(), visit));
  }
  return absl::OkStatus();
}

}  // namespace tensorreduce
