#include "client/internal/exchange.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "client/internal/buffers.h"
#include "client/internal/connections.h"
#include "client/internal/receiver.h"
#include "client/internal/reply_size.h"
#include "client/internal/resuming_sink.h"
#include "proto/error_reason.h"
#include "proto/status.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/status_macros.h"

namespace tensorreduce::client_internal {
namespace {

using Stream = grpc::ClientReaderWriter<v1::StreamRequest, v1::StreamResponse>;

constexpr int64_t kMaxProtobufBytes = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxChunkBytes = int64_t{4} << 20;
// Cutting and joining copy short Cords, which then no longer show what file they are from.
constexpr size_t kMaxCopiedByCord = 512;

// The encoded size. Past 2 GiB of buffers it is theirs alone, as a message's cached sizes overflow.
int64_t MessageBytes(const v1::StreamHeader& request) {
  const int64_t buffers = BufferBytes(request);
  return buffers > kMaxProtobufBytes ? buffers : static_cast<int64_t>(request.ByteSizeLong());
}

absl::Status CheckFitsMessage(const v1::StreamHeader& request) {
  const int64_t bytes = MessageBytes(request);
  if (bytes <= kMaxProtobufBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the request has %d bytes, but a message carries less than 2 GiB; send it in pieces", bytes));
}

// The server's refusal of a message's size, or gRPC's own at either end.
bool IsTooLargeForUnary(const absl::Status& status) {
  return absl::IsResourceExhausted(status) &&
         (LimitOf(status) == "max-message-bytes" ||
          absl::StrContains(status.message(), "message larger than max"));
}

bool PrefersStream(const v1::StreamHeader& request, int64_t max_unary_bytes, bool has_sink) {
  if (MessageBytes(request) > std::min(max_unary_bytes, kMaxProtobufBytes)) return true;
  const std::optional<double> reply = ExpectedReplyBytes(request);
  if (reply) return *reply > max_unary_bytes;
  // A reduction of a stored tensor is mostly small, and is the call where latency counts.
  return has_sink || !(request.has_reduce() || request.has_batch_reduce());
}

grpc::Status CallUnary(Rpc rpc, const v1::StreamHeader& request, v1::StreamReply& reply) {
  Stub& stub = rpc.stub;
  grpc::ClientContext* const context = &rpc.context;
  switch (request.request_case()) {
    case v1::StreamHeader::kReduce:
      return stub.Reduce(context, request.reduce(), reply.mutable_reduce());
    case v1::StreamHeader::kScan:
      return stub.Scan(context, request.scan(), reply.mutable_scan());
    case v1::StreamHeader::kMerge:
      return stub.Merge(context, request.merge(), reply.mutable_merge());
    case v1::StreamHeader::kBatchReduce:
      return stub.BatchReduce(context, request.batch_reduce(), reply.mutable_batch_reduce());
    case v1::StreamHeader::kCreateStoredTensor:
      return stub.CreateStoredTensor(context, request.create_stored_tensor(),
                                     reply.mutable_create_stored_tensor());
    case v1::StreamHeader::kGetStoredTensor:
      return stub.GetStoredTensor(context, request.get_stored_tensor(),
                                  reply.mutable_get_stored_tensor());
    case v1::StreamHeader::kContribute:
      return stub.Contribute(context, request.contribute(), reply.mutable_contribute());
    case v1::StreamHeader::kGetAccumulator:
      return stub.GetAccumulator(context, request.get_accumulator(),
                                 reply.mutable_get_accumulator());
    case v1::StreamHeader::kResetAccumulator:
      return stub.ResetAccumulator(context, request.reset_accumulator(),
                                   reply.mutable_reset_accumulator());
    case v1::StreamHeader::REQUEST_NOT_SET:
      break;
  }
  return {grpc::StatusCode::INTERNAL, "the request has no kind"};
}

// The same bytes, whose pages leave resident memory once gRPC has let go of them, if they are
// mapped.
absl::Cord EachTransient(const absl::Cord& bytes) {
  absl::Cord pieces;
  size_t at = 0;
  for (const std::string_view piece : bytes.Chunks()) {
    pieces.Append(Transient(bytes.Subcord(at, piece.size())));
    at += piece.size();
  }
  return pieces;
}

// Keeps a call from using two versions of a file. One that only computes is checked when it has
// ended. Any other must be checked before the server can act on it, and so is sent copies: gRPC may
// still read a message after it has taken it.
class FileGuard {
 public:
  FileGuard(const v1::StreamHeader& request, FileWatch* shared)
      : has_effect_(!OnlyComputes(request)), watch_(shared != nullptr ? *shared : own_) {}

  absl::StatusOr<absl::Cord> Take(const absl::Cord& bytes) {
    return has_effect_ ? watch_.Copy(bytes) : watch_.Take(bytes);
  }
  absl::Status BeforeLastWrite() const { return has_effect_ ? watch_.Check() : absl::OkStatus(); }
  // Sending the lost pages of a file that was cut short looks like a broken connection.
  absl::Status Conclude(const absl::Status& status) const {
    if (!has_effect_ && (!status.ok() || &watch_ == &own_)) TR_RETURN_IF_ERROR(watch_.Check());
    return status;
  }

 private:
  const bool has_effect_;
  FileWatch own_;
  FileWatch& watch_;
};

// A write fails once the call has ended, and the reader then learns why. After an error of a file's
// the stream is left open, and must be cancelled.
absl::Status WriteAll(Stream& stream, const v1::StreamRequest& opening, const absl::Cord& bytes,
                      size_t chunk_bytes, FileGuard& guard, Meter::Share& share) {
  if (!stream.Write(opening)) return absl::OkStatus();
  for (size_t at = 0; at < bytes.size(); at += chunk_bytes) {
    TR_ASSIGN_OR_RETURN(const absl::Cord chunk, guard.Take(bytes.Subcord(at, chunk_bytes)));
    // The server can't take a stream that lacks bytes for a whole one, however it ends.
    if (at + chunk_bytes >= bytes.size()) TR_RETURN_IF_ERROR(guard.BeforeLastWrite());
    v1::StreamRequest message;
    message.set_chunk(EachTransient(chunk));
    if (!stream.Write(message)) return absl::OkStatus();
    share.Add({.sent_bytes = std::ssize(message.chunk())});
  }
  stream.WritesDone();
  return absl::OkStatus();
}

absl::Status ReadAll(Stream& stream, Receiver& receiver, v1::StreamReply& reply) {
  for (v1::StreamResponse message; stream.Read(&message);) {
    if (message.has_chunk()) TR_RETURN_IF_ERROR(receiver.Take(message.chunk()));
    if (message.has_reply()) reply.MergeFrom(message.reply());
  }
  return absl::OkStatus();
}

// The two ways to send one request.
class Sender {
 public:
  Sender(Call& call, const Route& route, const v1::StreamHeader& request, Meter* meter,
         OutputSink* sink, FileWatch* shared)
      : call_(call), route_(route), request_(request), meter_(meter), guard_(request, shared) {
    if (sink != nullptr) sink_.emplace(*sink);
  }

  // Whether the sink has had output that rules out sending the request again.
  bool delivered() const { return delivered_; }

  absl::StatusOr<v1::StreamReply> SendUnary() {
    std::optional<v1::StreamHeader> guarded;
    if (ReadsAFile(request_)) {
      TR_RETURN_IF_ERROR(ReplaceBuffers(guarded.emplace(request_),
                                        [&](const absl::Cord& data) { return guard_.Take(data); }));
      TR_RETURN_IF_ERROR(guard_.BeforeLastWrite());
    }
    return Send([&](Rpc rpc, Meter::Share& share, Receiver&, v1::StreamReply& reply) {
      TR_RETURN_IF_ERROR(FromGrpc(CallUnary(rpc, guarded ? *guarded : request_, reply)));
      share.Add({.sent_bytes = BufferBytes(request_)});
      return absl::OkStatus();
    });
  }

  absl::StatusOr<v1::StreamReply> SendStream() {
    v1::StreamRequest opening;
    v1::StreamHeader& header = *opening.mutable_header() = request_;
    header.set_eager_output(true);
    EncodeValues(header);
    const size_t chunk_bytes = std::clamp<int64_t>(call_.options().chunk_bytes, 1, kMaxChunkBytes);
    TR_RETURN_IF_ERROR(ReplaceBuffers(header, [&](const absl::Cord& data) {
      return std::min(data.size(), chunk_bytes) <= kMaxCopiedByCord ? guard_.Take(data) : data;
    }));
    TR_ASSIGN_OR_RETURN(const absl::Cord bytes, DetachBuffers(header));
    TR_RETURN_IF_ERROR(CheckFitsMessage(header));

    const auto transfer = [&](Rpc rpc, Meter::Share& share, Receiver& receiver,
                              v1::StreamReply& reply) {
      const std::unique_ptr<Stream> stream = rpc.stub.Stream(&rpc.context);
      absl::Status written;
      std::jthread writer([&] {
        written = WriteAll(*stream, opening, bytes, chunk_bytes, guard_, share);
        if (!written.ok()) rpc.context.TryCancel();
      });
      const absl::Status read = ReadAll(*stream, receiver, reply);
      if (!read.ok()) rpc.context.TryCancel();
      writer.join();
      const absl::Status ended = FromGrpc(stream->Finish());
      TR_RETURN_IF_ERROR(written);
      return read.ok() ? ended : read;
    };
    TR_ASSIGN_OR_RETURN(v1::StreamReply reply, Send(transfer));
    TR_RETURN_IF_ERROR(DecodeValues(request_, reply));
    return reply;
  }

 private:
  absl::StatusOr<v1::StreamReply> Send(
      absl::FunctionRef<absl::Status(Rpc, Meter::Share&, Receiver&, v1::StreamReply&)> transfer) {
    v1::StreamReply reply;
    const auto attempt = [&](Rpc rpc) {
      reply.Clear();
      Meter::Share share(meter_);
      if (sink_) sink_->Rewind();
      Receiver receiver(sink_ ? &*sink_ : nullptr, share);
      absl::Status status = guard_.Conclude(transfer(rpc, share, receiver, reply));
      // The two oneofs number their kinds alike.
      if (status.ok() && +reply.response_case() != +request_.request_case()) {
        status = absl::InternalError("the server ended the stream without its reply");
      }
      if (status.ok()) status = receiver.Complete(reply);
      if (status.ok()) share.Keep();
      // What an accumulator or a stored tensor gives a second time may be other tensors.
      delivered_ = sink_ && (OnlyComputes(request_) ? sink_->failed() : sink_->used());
      return status;
    };
    TR_RETURN_IF_ERROR(call_.Run(route_, attempt, &delivered_));
    return reply;
  }

  Call& call_;
  const Route& route_;
  const v1::StreamHeader& request_;
  Meter* meter_;
  FileGuard guard_;
  std::optional<ResumingSink> sink_;
  bool delivered_ = false;
};

}  // namespace

absl::StatusOr<v1::StreamReply> Exchange(Call& call, const Route& route,
                                         const v1::StreamHeader& request, Meter* meter,
                                         OutputSink* sink, FileWatch* shared) {
  Sender sender(call, route, request, meter, sink, shared);
  if (!PrefersStream(request, call.options().max_unary_bytes, sink != nullptr)) {
    absl::StatusOr<v1::StreamReply> reply = sender.SendUnary();
    if (!IsTooLargeForUnary(reply.status()) || sender.delivered()) return reply;
  }
  return sender.SendStream();
}

}  // namespace tensorreduce::client_internal
