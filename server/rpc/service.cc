#include "server/rpc/service.h"

#include <exception>
#include <memory>
#include <new>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "proto/status.h"
#include "server/rpc/duplex.h"
#include "server/rpc/stream_call.h"
#include "server/rpc/wire.h"
#include "server/stopwatch.h"
#include "spdlog/logger.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

using grpc::ByteBuffer;

// The standard hint for a client's retry policy.
constexpr char kRetryTrailer[] = "grpc-retry-pushback-ms";
constexpr char kRetryMilliseconds[] = "100";

// It owns itself, as gRPC's reactors do, and keeps the ticket until gRPC is done with the reply.
class UnaryReactor final : public grpc::ServerUnaryReactor {
 public:
  explicit UnaryReactor(Admission::Ticket ticket) : ticket_(std::move(ticket)) {}
  Admission::Ticket& ticket() { return ticket_; }

 private:
  void OnDone() override { delete this; }

  Admission::Ticket ticket_;
};

class RefusedStream final : public grpc::ServerBidiReactor<ByteBuffer, ByteBuffer> {
 public:
  explicit RefusedStream(const grpc::Status& status) { Finish(status); }

 private:
  void OnDone() override { delete this; }
};

class UnaryCall final : public Call {
 public:
  UnaryCall(const grpc::CallbackServerContext& context, Admission::Ticket& ticket, double waited)
      : Call(ticket, waited), context_(context) {}

  absl::Status Check() const override {
    return context_.IsCancelled() ? absl::CancelledError("the client has gone") : absl::OkStatus();
  }

 private:
  const grpc::CallbackServerContext& context_;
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

absl::Status ServeUnary(const Engine& engine, const google::protobuf::Descriptor& type,
                        const ByteBuffer& bytes, Call& call, ByteBuffer& reply) {
  TR_RETURN_IF_ERROR(call.Check());
  const std::unique_ptr<Engine::Message> request(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(&type)->New());
  TR_RETURN_IF_ERROR(Parse(bytes, *request));
  TR_ASSIGN_OR_RETURN(const std::unique_ptr<Engine::Message> response,
                      engine.Handle(*request, call));
  TR_ASSIGN_OR_RETURN(reply, Serialize(*response));
  return absl::OkStatus();
}

}  // namespace

const google::protobuf::ServiceDescriptor& Service::Descriptor() {
  return *v1::ReduceRequest::descriptor()->file()->FindServiceByName("ReduceService");
}

// This registers each method as generated code does.
Service::Service(Engine& engine, spdlog::logger& log)
    : engine_(engine), log_(log), workers_(static_cast<int>(engine.limits().max_calls)) {
  using grpc::internal::RpcMethod;
  for (int i = 0; i < Descriptor().method_count(); ++i) {
    const Method& method = *Descriptor().method(i);
    paths_.push_back(absl::StrCat("/", Descriptor().full_name(), "/", method.name()));
    AddMethod(new grpc::internal::RpcServiceMethod(
        paths_.back().c_str(),
        method.client_streaming() ? RpcMethod::BIDI_STREAMING : RpcMethod::NORMAL_RPC, nullptr));
    if (method.client_streaming()) {
      MarkMethodRawCallback(
          i, new grpc::internal::CallbackBidiHandler<ByteBuffer, ByteBuffer>(
                 [this, &method](Context* context) { return StartStream(method, *context); }));
    } else {
      MarkMethodRawCallback(i, new grpc::internal::CallbackUnaryHandler<ByteBuffer, ByteBuffer>(
                                   [this, &method](Context* context, const ByteBuffer* request,
                                                   ByteBuffer* response) {
                                     return StartUnary(method, *context, *request, *response);
                                   }));
    }
  }
}

grpc::ServerUnaryReactor* Service::StartUnary(const Method& method, Context& context,
                                              const ByteBuffer& request, ByteBuffer& response) {
  const auto bytes = static_cast<int64_t>(request.Length());
  const absl::Status allowed = CheckRequestBytes(engine_.limits(), bytes);
  absl::StatusOr<Admission::Ticket> ticket =
      allowed.ok() ? engine_.admission().Enter(bytes) : allowed;
  if (!ticket.ok()) {
    grpc::ServerUnaryReactor* const refusal = context.DefaultReactor();
    refusal->Finish(Run(method, context, [&] { return ticket.status(); }));
    return refusal;
  }
  auto* const reactor = new UnaryReactor(*std::move(ticket));
  workers_.Submit([&, this, reactor, arrival = Stopwatch()]() mutable {
    UnaryCall call(context, reactor->ticket(), arrival.Lap());
    reactor->Finish(Run(method, context, [&] {
      return ServeUnary(engine_, *method.input_type(), request, call, response);
    }));
  });
  return reactor;
}

grpc::ServerBidiReactor<ByteBuffer, ByteBuffer>* Service::StartStream(const Method& method,
                                                                      Context& context) {
  absl::StatusOr<Admission::Ticket> ticket = engine_.admission().Enter(0);
  if (!ticket.ok()) return new RefusedStream(Run(method, context, [&] { return ticket.status(); }));
  auto* const duplex = new Duplex(context, *std::move(ticket), engine_.limits().idle_timeout);
  workers_.Submit([&, this, duplex] {
    duplex->Close(Run(method, context, [&] { return ServeStream(engine_, context, *duplex); }));
  });
  return duplex;
}

grpc::Status Service::Run(const Method& method, Context& context,
                          absl::FunctionRef<absl::Status()> work) const {
  Stopwatch stopwatch;
  const absl::Status status = CatchExceptions(work);
  if (IsOverloaded(status)) context.AddTrailingMetadata(kRetryTrailer, kRetryMilliseconds);
  const auto level = absl::IsInternal(status) ? spdlog::level::err : spdlog::level::debug;
  if (log_.should_log(level)) {
    log_.log(level, "{} from {} took {:.6f} s: {}", method.name(), context.peer(), stopwatch.Lap(),
             absl::CHexEscape(FromGrpc(ToGrpc(status)).ToString()));
  }
  return ToGrpc(status);
}

}  // namespace tensorreduce
