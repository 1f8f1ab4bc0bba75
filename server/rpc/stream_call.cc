#include "server/rpc/stream_call.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "proto/error_reason.h"
#include "proto/schema.h"
#include "server/engine/limits.h"
#include "server/rpc/reply_writer.h"
#include "server/rpc/wire.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

constexpr int64_t kMaxChunkBytes = int64_t{4} << 20;
constexpr int64_t kReadAheadBytes = int64_t{4} << 20;
// The piece being gathered, what is read ahead, a chunk beyond each, and the chunks going out.
constexpr int64_t kChunkMemory = int64_t{18} << 20;
// A call that sends no chunks holds only those going out.
constexpr int64_t kReplyMemory = int64_t{2} << 20;

// The next message, or none at the half-close. The header is held to the `limits` of a request.
absl::StatusOr<std::optional<v1::StreamRequest>> Next(Duplex& duplex, const Limits* limits,
                                                      CallRecord& record) {
  TR_ASSIGN_OR_RETURN(std::optional<grpc::ByteBuffer> bytes, duplex.Receive());
  if (!bytes) return std::nullopt;
  record.received_bytes += static_cast<int64_t>(bytes->Length());
  if (limits != nullptr) {
    TR_RETURN_IF_ERROR(CheckRequestBytes(*limits, bytes->Length()));
    TR_RETURN_IF_ERROR(duplex.ticket().AddRequest(bytes->Length()));
  }
  std::optional<v1::StreamRequest> message(std::in_place);
  TR_RETURN_IF_ERROR(Parse(*bytes, *message));
  TR_RETURN_IF_ERROR(CheckKnownFields(*message));
  return message;
}

// The first failure of the stream stays, so that a batch can tell it from a task's own.
class StreamCall final : public Call {
 public:
  StreamCall(const grpc::CallbackServerContext& context, Duplex& duplex, bool eager,
             CallRecord& record)
      : Call(duplex.ticket()),
        context_(context),
        duplex_(duplex),
        eager_(eager),
        record_(record),
        writer_([this](const v1::StreamResponse& message) { return Write(message); }) {}

  absl::Status Check() const override {
    if (failure_.ok() && context_.IsCancelled()) return absl::CancelledError("the client has gone");
    return failure_;
  }

  absl::Status Reserve(MemoryNeed need) override {
    need += {.host = kReplyMemory + std::min(expected_, kChunkMemory)};
    TR_RETURN_IF_ERROR(Call::Reserve(need));
    duplex_.ReadAhead(std::min(expected_, kReadAheadBytes));
    return absl::OkStatus();
  }

  bool streamed() const override { return true; }

  absl::StatusOr<int64_t> Expect(int64_t bytes, std::string_view field) override {
    if (bytes >= 0 && bytes <= std::numeric_limits<int64_t>::max() / 2 - expected_) {
      TR_RETURN_IF_ERROR(
          Fail(duplex_.ticket().GrowWindow(std::min(expected_ + bytes, kStreamWindowBytes))));
      return std::exchange(expected_, expected_ + bytes);
    }
    return Fail(absl::InvalidArgumentError(absl::StrFormat(
        "%s is %d; it must be 0 or more, and all of a stream under 2^62", field, bytes)));
  }

  absl::StatusOr<absl::Cord> Read(int64_t position, int64_t bytes) override {
    TR_RETURN_IF_ERROR(DropUpTo(position));
    while (received_ < position + bytes) TR_RETURN_IF_ERROR(Fail(ReceiveChunk()));
    absl::Cord wanted = pending_.Subcord(0, bytes);
    pending_.RemovePrefix(bytes);
    return wanted;
  }

  absl::Status EndOfInput() override {
    TR_RETURN_IF_ERROR(DropUpTo(expected_));
    while (!half_closed_) TR_RETURN_IF_ERROR(Fail(ReceiveChunk()));
    return Check();
  }

  int64_t bytes_left() const override { return half_closed_ ? 0 : expected_ - received_ + 1; }

  absl::Status ReceiveIfSmall() override {
    if (expected_ > kStreamWindowBytes) return absl::OkStatus();
    while (!half_closed_) TR_RETURN_IF_ERROR(Fail(ReceiveChunk()));
    return absl::OkStatus();
  }

  bool eager() const override { return eager_; }

  absl::Status Send(int index, const v1::Tensor& tensor, const absl::Cord& bytes) override {
    return writer_.WriteTensorBytes(index, tensor, bytes);
  }

  absl::Status Reply(v1::StreamReply reply) { return writer_.WriteReply(std::move(reply)); }

 private:
  absl::Status Fail(const absl::Status& status) {
    failure_.Update(status);
    return failure_;
  }

  absl::Status Write(const v1::StreamResponse& message) {
    TR_ASSIGN_OR_RETURN(grpc::ByteBuffer bytes, Serialize(message));
    record_.sent_bytes += static_cast<int64_t>(bytes.Length());
    return Fail(duplex_.Send(bytes));
  }

  absl::Status DropUpTo(int64_t position) {
    TR_RETURN_IF_ERROR(failure_);
    while (received_ < position) {
      pending_.Clear();
      TR_RETURN_IF_ERROR(Fail(ReceiveChunk()));
    }
    pending_.RemovePrefix(pending_.size() -
                          std::min<size_t>(received_ - position, pending_.size()));
    return absl::OkStatus();
  }

  absl::Status ReceiveChunk() {
    TR_ASSIGN_OR_RETURN(const std::optional<v1::StreamRequest> message,
                        Next(duplex_, nullptr, record_));
    if (!message) {
      half_closed_ = true;
      if (received_ == expected_) return absl::OkStatus();
      return absl::InvalidArgumentError(absl::StrFormat(
          "the stream ended after %d bytes, but its header's streamed_bytes come to %d",
          received_.load(), expected_));
    }
    if (message->has_header())
      return absl::InvalidArgumentError(
          "the stream has a second header; send only chunks after it");
    const auto size = static_cast<int64_t>(message->chunk().size());
    if (size > kMaxChunkBytes) {
      return OverLimit(absl::ResourceExhaustedError(absl::StrFormat(
                           "a chunk has %d bytes; the most is %d (4 MiB)", size, kMaxChunkBytes)),
                       /*flag=*/"");
    }
    if (size > expected_ - received_) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the stream has more than the %d bytes that its header's streamed_bytes come to",
          expected_));
    }
    received_ += size;
    pending_.Append(message->chunk());
    return absl::OkStatus();
  }

  const grpc::CallbackServerContext& context_;
  Duplex& duplex_;
  const bool eager_;
  CallRecord& record_;
  ReplyWriter writer_;
  absl::Status failure_;
  int64_t expected_ = 0;
  std::atomic<int64_t> received_ = 0;
  // The last bytes received, which have been neither read nor passed over.
  absl::Cord pending_;
  std::atomic<bool> half_closed_ = false;
};

}  // namespace

absl::Status ServeStream(const Engine& engine, const grpc::CallbackServerContext& context,
                         Duplex& duplex, CallRecord& record) {
  TR_ASSIGN_OR_RETURN(const std::optional<v1::StreamRequest> first,
                      Next(duplex, &engine.limits(), record));
  if (!first || first->header().request_case() == v1::StreamHeader::REQUEST_NOT_SET)
    return absl::InvalidArgumentError("a stream must start with a `header` that holds a request");
  const v1::StreamHeader& header = first->header();
  // A request and its response have the same number in their two messages.
  const int number = header.request_case();
  const Engine::Message& request = v1::StreamHeader::GetReflection()->GetMessage(
      header, v1::StreamHeader::descriptor()->FindFieldByNumber(number));

  record.NoteRequest(request);
  StreamCall call(context, duplex, header.eager_output(), record);
  TR_ASSIGN_OR_RETURN(std::unique_ptr<Engine::Message> response, engine.Handle(request, call));
  TR_RETURN_IF_ERROR(call.EndOfInput());
  record.NoteResponse(request, *response, call.waited_seconds());
  v1::StreamReply reply;
  v1::StreamReply::GetReflection()->SetAllocatedMessage(
      &reply, response.release(), v1::StreamReply::descriptor()->FindFieldByNumber(number));
  return call.Reply(std::move(reply));
}

}  // namespace tensorreduce
