#include "client/internal/buffers.h"

#include <optional>
#include <type_traits>
#include <utility>

#include "absl/functional/overload.h"
#include "proto/convert.h"
#include "proto/error_reason.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/status_macros.h"

namespace tensorreduce::client_internal {
namespace {

template <typename Visitor>
void VisitOperands(const v1::Operands& operands, Visitor& visit) {
  if (operands.has_where()) visit(operands.where());
  if (operands.has_weights()) visit(operands.weights());
  if (operands.has_minus()) visit(operands.minus());
  if (operands.has_by()) visit(operands.by());
}

template <typename Visitor>
void VisitAllButInput(const v1::ReduceRequest& request, Visitor& visit) {
  if (request.has_accumulator()) visit(request.accumulator());
  if (request.has_state()) visit(request.state());
  VisitOperands(request.operands(), visit);
}

// Calls `visit` with each v1::Tensor and v1::State that is set, in the order of a stream.
template <typename Visitor>
void ForEachBuffer(const v1::StreamHeader& request, Visitor visit) {
  VisitAllButInput(request.reduce(), visit);
  for (const auto& task : request.batch_reduce().tasks()) VisitAllButInput(task.request(), visit);
  for (const v1::State& state : request.merge().states()) visit(state);

  if (request.reduce().has_input()) visit(request.reduce().input());
  if (request.scan().has_input()) visit(request.scan().input());
  for (const v1::Tensor& input : request.batch_reduce().inputs()) visit(input);
  const v1::StoredTensor& stored = request.create_stored_tensor().stored_tensor();
  if (stored.has_tensor()) visit(stored.tensor());
  for (const auto& part : request.contribute().parts()) {
    VisitOperands(part.operands(), visit);
    if (part.has_input()) visit(part.input());
  }
}

// A field that is set belongs to the message, so it is as mutable as the message is.
template <typename Visitor>
void ForEachMutableBuffer(v1::StreamHeader& request, Visitor visit) {
  ForEachBuffer(request, [&]<typename T>(const T& buffer) { visit(const_cast<T&>(buffer)); });
}

template <typename Response>
absl::Status DecodeOutput(const v1::Tensor& input, Response& response) {
  if (!HasValues(input) || !response.output().has_data()) return absl::OkStatus();
  TR_ASSIGN_OR_RETURN(const Tensor output, FromProto(response.output(), "output"));
  TR_ASSIGN_OR_RETURN(*response.mutable_output(), ToProtoValues(output));
  if constexpr (requires { response.second_output(); }) {
    if (!response.has_second_output()) return absl::OkStatus();
    TR_ASSIGN_OR_RETURN(const Tensor second, FromProto(response.second_output(), "second_output"));
    TR_ASSIGN_OR_RETURN(*response.mutable_second_output(), ToProtoValues(second));
  }
  return absl::OkStatus();
}

void DecodeBatch(const v1::BatchReduceRequest& request, v1::BatchReduceResponse& response) {
  for (int i = 0; i < request.tasks_size() && i < response.results_size(); ++i) {
    v1::BatchReduceResponse::Result& result = *response.mutable_results(i);
    const int input = request.tasks(i).input();
    if (!result.has_response() || input < 0 || input >= request.inputs_size()) continue;
    const absl::Status status = DecodeOutput(request.inputs(input), *result.mutable_response());
    if (!status.ok()) *result.mutable_error() = ToProto(status);
  }
}

}  // namespace

bool OnlyComputes(const v1::StreamHeader& request) {
  return request.has_reduce() || request.has_scan() || request.has_merge() ||
         request.has_batch_reduce();
}

bool NamesSomething(const v1::StreamHeader& request) {
  bool named = !OnlyComputes(request);
  const auto note = [&](const v1::Tensor& one) {
    named |= one.has_stored_tensor() || one.has_file();
  };
  ForEachBuffer(request, absl::Overload(note, [](const v1::State&) {}));
  return named;
}

int64_t BufferBytes(const v1::StreamHeader& request) {
  int64_t bytes = 0;
  ForEachBuffer(request, [&]<typename T>(const T& buffer) {
    bytes += buffer.data().size();
    if constexpr (std::is_same_v<T, v1::Tensor>) {
      const std::optional<DType> dtype = DTypeFromNumber(buffer.dtype());
      if (dtype) bytes += int64_t{buffer.values_size()} * SizeOf(*dtype);
    }
  });
  return bytes;
}

bool ReadsAFile(const v1::StreamHeader& request) {
  bool reads = false;
  ForEachBuffer(request, [&](const auto& buffer) { reads = reads || IsWatched(buffer.data()); });
  return reads;
}

absl::Status ReplaceBuffers(
    v1::StreamHeader& request,
    absl::FunctionRef<absl::StatusOr<absl::Cord>(const absl::Cord&)> replace) {
  absl::Status status;
  ForEachMutableBuffer(request, [&](auto& buffer) {
    if (!status.ok() || buffer.data().empty()) return;
    const absl::StatusOr<absl::Cord> data = replace(buffer.data());
    status = data.status();
    if (data.ok()) buffer.set_data(*data);
  });
  return status;
}

void EncodeValues(v1::StreamHeader& request) {
  const auto encode = [](v1::Tensor& message) {
    if (!HasValues(message)) return;
    const absl::StatusOr<Tensor> tensor = FromProto(message, "");
    if (!tensor.ok()) return;
    message.clear_values();
    message.set_data(tensor->data);
  };
  ForEachMutableBuffer(request, absl::Overload(encode, [](v1::State&) {}));
}

absl::StatusOr<absl::Cord> DetachBuffers(v1::StreamHeader& request) {
  absl::Cord bytes;
  bool preset = false;
  ForEachMutableBuffer(request, [&](auto& buffer) {
    preset |= buffer.streamed_bytes() != 0;
    const int64_t size = buffer.data().size();
    if (size == 0) return;
    bytes.Append(buffer.data());
    buffer.clear_data();
    buffer.set_streamed_bytes(size);
  });
  if (preset) {
    return absl::InvalidArgumentError(
        "a tensor or state of the request has `streamed_bytes`; give its bytes as `data`");
  }
  return bytes;
}

absl::Status DecodeValues(const v1::StreamHeader& request, v1::StreamReply& reply) {
  if (reply.has_reduce()) return DecodeOutput(request.reduce().input(), *reply.mutable_reduce());
  if (reply.has_scan()) return DecodeOutput(request.scan().input(), *reply.mutable_scan());
  if (reply.has_batch_reduce()) DecodeBatch(request.batch_reduce(), *reply.mutable_batch_reduce());
  return absl::OkStatus();
}

}  // namespace tensorreduce::client_internal
