#include "server/rpc/service.h"

#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "proto/status.h"
#include "server/rpc/duplex.h"
#include "server/rpc/stream_call.h"
#include "server/rpc/wire.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

using grpc::ByteBuffer;

constexpr size_t kMaxBriefBytes = 32 << 10;
// The standard hint for a client's retry policy.
constexpr char kRetryTrailer[] = "grpc-retry-pushback-ms";
constexpr char kRetryMilliseconds[] = "100";

// It owns itself, as gRPC's reactors do, and keeps the ticket until gRPC is done with the reply.
class UnaryReactor final : public grpc::ServerUnaryReactor {
 public:
  UnaryReactor(Admission::Ticket ticket, const CallRecord& record)
      : ticket_(std::move(ticket)), record_(record) {}
  Admission::Ticket& ticket() { return ticket_; }
  CallRecord& record() { return record_; }

 private:
  void OnDone() override { delete this; }

  Admission::Ticket ticket_;
  CallRecord record_;
};

class RefusedStream final : public grpc::ServerBidiReactor<ByteBuffer, ByteBuffer> {
 public:
  explicit RefusedStream(const grpc::Status& status) { Finish(status); }

 private:
  void OnDone() override { delete this; }
};

class UnaryCall : public Call {
 public:
  UnaryCall(const grpc::CallbackServerContext& context, Admission::Ticket& ticket, double waited)
      : Call(ticket, waited), context_(context) {}

  absl::Status Check() const override {
    return context_.IsCancelled() ? absl::CancelledError("the client has gone") : absl::OkStatus();
  }

 private:
  const grpc::CallbackServerContext& context_;
};

// On one of gRPC's threads, where it must not wait for memory.
class BriefCall final : public UnaryCall {
 public:
  using UnaryCall::UnaryCall;

  absl::Status Reserve(MemoryNeed need) override {
    gave_up_ = !Admission::IsSmall(need);
    return gave_up_ ? absl::AbortedError("the call is not brief") : Call::Reserve(need);
  }
  bool gave_up() const { return gave_up_; }

 private:
  bool gave_up_ = false;
};

// One call's failure must not take the other calls with it.
absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the server has no memory for this request");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

absl::StatusOr<std::unique_ptr<Engine::Message>> ParseRequest(
    const google::protobuf::MethodDescriptor& method, const ByteBuffer& bytes) {
  std::unique_ptr<Engine::Message> request(google::protobuf::MessageFactory::generated_factory()
                                               ->GetPrototype(method.input_type())
                                               ->New());
  TR_RETURN_IF_ERROR(Parse(bytes, *request));
  return request;
}

absl::Status Answer(const Engine& engine, const Engine::Message& request, Call& call,
                    ByteBuffer& reply, CallRecord& record) {
  record.NoteRequest(request);
  TR_RETURN_IF_ERROR(call.Check());
  TR_ASSIGN_OR_RETURN(const auto response, engine.Handle(request, call));
  TR_ASSIGN_OR_RETURN(reply, Serialize(*response));
  record.NoteResponse(request, *response, call.waited_seconds());
  record.sent_bytes = static_cast<int64_t>(reply.Length());
  return absl::OkStatus();
}

// How the call ended, or nothing if it needs a thread of its own.
std::optional<absl::Status> AnswerIfBrief(const Engine& engine, const ByteBuffer& bytes,
                                          BriefCall call, ByteBuffer& reply, CallRecord& record) {
  bool brief = true;
  absl::Status status = CatchExceptions([&]() -> absl::Status {
    v1::ReduceRequest request;
    TR_RETURN_IF_ERROR(Parse(bytes, request));
    brief = engine.IsBrief(request);
    return brief ? Answer(engine, request, call, reply, record) : absl::OkStatus();
  });
  if (!brief || call.gave_up()) return std::nullopt;
  return status;
}

}  // namespace

const google::protobuf::ServiceDescriptor& Service::Descriptor() {
  return *v1::ReduceRequest::descriptor()->file()->FindServiceByName("ReduceService");
}

Service::Service(Engine& engine, Observer& observer)
    : engine_(engine), observer_(observer), workers_(static_cast<int>(engine.limits().max_calls)) {}

grpc::ServerUnaryReactor* Service::StartUnary(const Method& method, Context& context,
                                              const ByteBuffer& request, ByteBuffer& response) {
  const auto bytes = static_cast<int64_t>(request.Length());
  const CallRecord record{
      .method = method.name(), .detailed = observer_.wants_details(), .received_bytes = bytes};
  const absl::Status allowed = CheckRequestBytes(engine_.limits(), bytes);
  absl::StatusOr<Admission::Ticket> ticket =
      allowed.ok() ? engine_.admission().Enter(bytes) : allowed;
  if (!ticket.ok()) {
    grpc::ServerUnaryReactor* const refusal = context.DefaultReactor();
    refusal->Finish(End(context, ticket.status(), record));
    return refusal;
  }
  auto* const reactor = new UnaryReactor(*std::move(ticket), record);
  const auto answer = [&, this, reactor] {
    UnaryCall call(context, reactor->ticket(), Stopwatch(reactor->record().arrival).Lap());
    const absl::Status status = CatchExceptions([&]() -> absl::Status {
      TR_ASSIGN_OR_RETURN(const auto parsed, ParseRequest(method, request));
      return Answer(engine_, *parsed, call, response, reactor->record());
    });
    reactor->Finish(End(context, status, reactor->record()));
  };
  std::optional<absl::Status> status;
  if (request.Length() <= kMaxBriefBytes &&
      method.input_type() == v1::ReduceRequest::descriptor()) {
    status = AnswerIfBrief(engine_, request, {context, reactor->ticket(), 0}, response,
                           reactor->record());
  }
  status ? reactor->Finish(End(context, *status, reactor->record())) : workers_.Submit(answer);
  return reactor;
}

grpc::ServerBidiReactor<ByteBuffer, ByteBuffer>* Service::StartStream(const Method& method,
                                                                      Context& context) {
  CallRecord record{
      .method = method.name(), .streamed = true, .detailed = observer_.wants_details()};
  absl::StatusOr<Admission::Ticket> ticket = engine_.admission().Enter(0);
  if (!ticket.ok()) return new RefusedStream(End(context, ticket.status(), record));
  auto* const duplex = new Duplex(context, *std::move(ticket), engine_.limits().idle_timeout);
  workers_.Submit([&, this, duplex, record]() mutable {
    const absl::Status status =
        CatchExceptions([&] { return ServeStream(engine_, context, *duplex, record); });
    duplex->Close(End(context, status, record));
  });
  return duplex;
}

grpc::Status Service::End(Context& context, const absl::Status& status,
                          const CallRecord& record) const {
  if (IsOverloaded(status)) context.AddTrailingMetadata(kRetryTrailer, kRetryMilliseconds);
  if (record.detailed || !status.ok()) observer_.Ended(context, status, record);
  return ToGrpc(status);
}

}  // namespace tensorreduce
