#include "client/internal/receiver.h"

#include <string_view>

#include "absl/strings/str_format.h"
#include "proto/reply_buffers.h"
#include "tensor/status_macros.h"

namespace tensorreduce::client_internal {
namespace {

absl::Status WrongSize(std::string_view kind, int index, int64_t announced, int64_t arrived) {
  return absl::InternalError(absl::StrFormat("the server announced %d bytes for %s %d, but sent %d",
                                             announced, kind, index, arrived));
}

// For a buffer that stays in the reply.
template <typename Buffer>
absl::Status CompleteHeld(std::string_view kind, int index, const absl::Cord& bytes, Buffer& buffer,
                          int64_t& inline_bytes) {
  inline_bytes += buffer.data().size();
  if constexpr (requires { buffer.has_streamed_bytes(); }) {
    if (!buffer.has_streamed_bytes()) return absl::OkStatus();
  } else if (buffer.streamed_bytes() == 0) {
    return absl::OkStatus();
  }
  if (std::ssize(bytes) != buffer.streamed_bytes())
    return WrongSize(kind, index, buffer.streamed_bytes(), bytes.size());
  buffer.clear_streamed_bytes();
  buffer.set_data(bytes);
  return absl::OkStatus();
}

}  // namespace

absl::Status Receiver::Begin(int index, const v1::Tensor& tensor) {
  tensors_[index].announced = tensor.streamed_bytes();
  return sink_ == nullptr ? absl::OkStatus() : sink_->Begin(index, tensor);
}

absl::Status Receiver::Append(int index, const absl::Cord& bytes) {
  Arrived& arrived = tensors_[index];
  arrived.size += bytes.size();
  if (arrived.size > arrived.announced) {
    return WrongSize("tensor", index, arrived.announced, arrived.size);
  }
  if (sink_ != nullptr) return bytes.empty() ? absl::OkStatus() : sink_->Append(index, bytes);
  arrived.bytes.Append(bytes);
  return absl::OkStatus();
}

absl::Status Receiver::Take(const v1::ReplyChunk& chunk) {
  const int64_t size = chunk.data().size();
  Progress more = {.received_bytes = size};
  if (chunk.state() || chunk.second_output()) {
    (chunk.state() ? states_ : second_outputs_)[chunk.index()].Append(chunk.data());
    more.total_receive_bytes = size;
  } else {
    if (chunk.has_tensor() && !tensors_.contains(chunk.index())) {
      TR_RETURN_IF_ERROR(Begin(chunk.index(), chunk.tensor()));
      more.total_receive_bytes = chunk.tensor().streamed_bytes();
    }
    TR_RETURN_IF_ERROR(Append(chunk.index(), chunk.data()));
  }
  share_.Add(more);
  return absl::OkStatus();
}

absl::Status Receiver::CompleteTensor(int index, v1::Tensor& tensor, int64_t& inline_bytes) {
  if (tensor.has_data()) {
    inline_bytes += tensor.data().size();
    if (sink_ == nullptr) return absl::OkStatus();
    const absl::Cord bytes = tensor.data();
    tensor.set_streamed_bytes(bytes.size());
    TR_RETURN_IF_ERROR(Begin(index, tensor));
    return Append(index, bytes);
  }
  if (!tensor.has_streamed_bytes()) return absl::OkStatus();
  // An empty tensor has had no chunk.
  if (!tensors_.contains(index)) TR_RETURN_IF_ERROR(Begin(index, tensor));
  const Arrived& arrived = tensors_[index];
  if (arrived.size != tensor.streamed_bytes()) {
    return WrongSize("tensor", index, tensor.streamed_bytes(), arrived.size);
  }
  if (sink_ == nullptr) tensor.set_data(arrived.bytes);
  return absl::OkStatus();
}

absl::Status Receiver::Complete(v1::StreamReply& reply) {
  int64_t inline_bytes = 0;
  TR_RETURN_IF_ERROR(ForEachOutput(reply, [&](int index, ReplyBuffers buffers) {
    const auto [tensor, state, second] = buffers;
    if (second != nullptr)
      TR_RETURN_IF_ERROR(
          CompleteHeld("second output", index, second_outputs_[index], *second, inline_bytes));
    if (tensor != nullptr) TR_RETURN_IF_ERROR(CompleteTensor(index, *tensor, inline_bytes));
    return state == nullptr ? absl::OkStatus()
                            : CompleteHeld("state", index, states_[index], *state, inline_bytes);
  }));
  share_.Add({.received_bytes = inline_bytes, .total_receive_bytes = inline_bytes});
  return absl::OkStatus();
}

}  // namespace tensorreduce::client_internal
