#include "server/rpc/reply_writer.h"

#include <cstddef>
#include <string>
#include <utility>

#include "proto/reply_buffers.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr size_t kMessageBytes = size_t{1} << 20;

size_t SizeOf(const std::string& text) { return text.size() + 4; }
size_t SizeOf(const google::protobuf::Message& message) { return message.ByteSizeLong(); }

}  // namespace

absl::Status ReplyWriter::WriteTensorBytes(int index, const v1::Tensor& tensor,
                                           const absl::Cord& bytes) {
  v1::ReplyChunk first;
  first.set_index(index);
  if (!bytes.empty() && begun_.insert(index).second) *first.mutable_tensor() = tensor;
  return WriteChunks(std::move(first), bytes);
}

absl::Status ReplyWriter::WriteChunks(v1::ReplyChunk first, const absl::Cord& bytes) {
  v1::StreamResponse message;
  v1::ReplyChunk& chunk = *message.mutable_chunk() = std::move(first);
  for (size_t at = 0; at < bytes.size(); at += kMessageBytes) {
    chunk.set_data(bytes.Subcord(at, kMessageBytes));
    TR_RETURN_IF_ERROR(write_(message));
    chunk.clear_tensor();
  }
  return absl::OkStatus();
}

absl::Status ReplyWriter::WriteBuffer(int index, v1::Tensor& tensor) {
  if (!tensor.has_data()) return absl::OkStatus();
  const absl::Cord bytes = tensor.data();
  tensor.set_streamed_bytes(static_cast<int64_t>(bytes.size()));
  return WriteTensorBytes(index, tensor, bytes);
}

absl::Status ReplyWriter::WriteBuffer(int index, v1::State& state) {
  const absl::Cord bytes = state.data();
  state.clear_data();
  state.set_streamed_bytes(static_cast<int64_t>(bytes.size()));
  v1::ReplyChunk first;
  first.set_index(index);
  first.set_state(true);
  return WriteChunks(std::move(first), bytes);
}

absl::Status ReplyWriter::WriteSecondOutput(int index, v1::Tensor& tensor) {
  const absl::Cord bytes = tensor.data();
  tensor.set_streamed_bytes(static_cast<int64_t>(bytes.size()));
  v1::ReplyChunk first;
  first.set_index(index);
  first.set_second_output(true);
  return WriteChunks(std::move(first), bytes);
}

template <typename... ListsOf>
absl::Status ReplyWriter::WriteLists(v1::StreamReply& reply, ListsOf... lists_of) {
  size_t bytes = 0;
  absl::Status status;
  const auto put_back = [&](auto list_of, auto& list) {
    for (auto& item : list) {
      if (bytes >= kMessageBytes) {
        status = WriteRest(reply);
        bytes = 0;
      }
      if (!status.ok()) return;
      bytes += SizeOf(item);
      list_of(reply)->Add(std::move(item));
    }
  };
  // Every list is taken out before any is put back.
  [&](auto... lists) { (put_back(lists_of, lists), ...); }(std::exchange(*lists_of(reply), {})...);
  return status.ok() ? WriteRest(reply) : status;
}

template <typename AccumulatorOf>
absl::Status ReplyWriter::WriteAccumulator(v1::StreamReply& reply, AccumulatorOf of) {
  return WriteLists(
      reply, [&](v1::StreamReply& r) { return of(r)->mutable_tensors(); },
      [&](v1::StreamReply& r) { return of(r)->mutable_like(); },
      [&](v1::StreamReply& r) { return of(r)->mutable_contribution_ids(); });
}

// Leaves `reply` empty.
absl::Status ReplyWriter::WriteRest(v1::StreamReply& reply) {
  v1::StreamResponse message;
  message.mutable_reply()->Swap(&reply);
  return write_(message);
}

absl::Status ReplyWriter::WriteReply(v1::StreamReply reply) {
  TR_RETURN_IF_ERROR(ForEachOutput(reply, [&](int index, ReplyBuffers buffers) {
    const auto [tensor, state, second_output] = buffers;
    if (second_output != nullptr) TR_RETURN_IF_ERROR(WriteSecondOutput(index, *second_output));
    if (tensor != nullptr) TR_RETURN_IF_ERROR(WriteBuffer(index, *tensor));
    return state != nullptr ? WriteBuffer(index, *state) : absl::OkStatus();
  }));
  using Reply = v1::StreamReply;
  if (reply.has_batch_reduce())
    return WriteLists(reply, [](Reply& r) { return r.mutable_batch_reduce()->mutable_results(); });
  if (reply.has_get_accumulator())
    return WriteAccumulator(reply, [](Reply& r) { return r.mutable_get_accumulator(); });
  if (reply.has_reset_accumulator()) {
    return WriteAccumulator(
        reply, [](Reply& r) { return r.mutable_reset_accumulator()->mutable_closed(); });
  }
  return WriteRest(reply);
}

}  // namespace tensorreduce
