#include "server/service.h"

#include <exception>
#include <new>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "proto/status.h"
#include "server/stopwatch.h"
#include "spdlog/logger.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

template <typename Request>
absl::StatusOr<Request> Parse(grpc::ByteBuffer bytes, const Limits& limits) {
  TR_RETURN_IF_ERROR(CheckRequestBytes(limits, bytes.Length()));
  Request request;
  if (!grpc::SerializationTraits<Request>::Deserialize(&bytes, &request).ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the request's bytes are not a valid ", Request::descriptor()->full_name()));
  }
  return request;
}

template <typename Response>
absl::Status Serialize(const Response& response, grpc::ByteBuffer* bytes) {
  bool owned = false;
  return FromGrpc(grpc::SerializationTraits<Response>::Serialize(response, bytes, &owned));
}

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

void LogCall(spdlog::logger& log, std::string_view name, const grpc::CallbackServerContext& context,
             const grpc::Status& status, double seconds) {
  const auto level =
      status.error_code() == grpc::StatusCode::INTERNAL ? spdlog::level::err : spdlog::level::debug;
  if (!log.should_log(level)) return;
  log.log(level, "{} from {} took {:.6f} s: {}", name, context.peer(), seconds,
          absl::CHexEscape(FromGrpc(status).ToString()));
}

}  // namespace

// An admitted call. It owns itself, as gRPC's reactors do.
class Service::Call final : public grpc::ServerUnaryReactor {
 public:
  explicit Call(Service& service) : service_(service) {}

 private:
  void OnDone() override {
    service_.Release();
    delete this;
  }

  Service& service_;
};

template <typename Request, typename Response>
grpc::ServerUnaryReactor* Service::Enqueue(std::string_view name, Method<Request, Response> method,
                                           grpc::CallbackServerContext* context,
                                           const grpc::ByteBuffer* request,
                                           grpc::ByteBuffer* response) {
  if (!Admit()) {
    grpc::ServerUnaryReactor* refusal = context->DefaultReactor();
    refusal->Finish({grpc::StatusCode::UNAVAILABLE, "the server is stopping"});
    return refusal;
  }
  auto* call = new Call(*this);
  workers_.Submit([=, this, stopwatch = Stopwatch()]() mutable {
    const double waited = stopwatch.Lap();
    const grpc::Status status = ToGrpc(CatchExceptions([&]() -> absl::Status {
      if (context->IsCancelled()) return absl::CancelledError("the call ended while it was queued");
      TR_ASSIGN_OR_RETURN(const Request parsed, Parse<Request>(*request, engine_.limits()));
      TR_ASSIGN_OR_RETURN(Response reply, (engine_.*method)(parsed));
      if constexpr (requires { reply.execution(); }) {
        reply.mutable_execution()->set_queue_seconds(waited + reply.execution().queue_seconds());
      }
      return Serialize(reply, response);
    }));
    LogCall(log_, name, *context, status, waited + stopwatch.Lap());
    call->Finish(status);
  });
  return call;
}

grpc::ServerUnaryReactor* Service::Reduce(grpc::CallbackServerContext* context,
                                          const grpc::ByteBuffer* request,
                                          grpc::ByteBuffer* response) {
  return Enqueue("Reduce", &Engine::Reduce, context, request, response);
}

grpc::ServerUnaryReactor* Service::Scan(grpc::CallbackServerContext* context,
                                        const grpc::ByteBuffer* request,
                                        grpc::ByteBuffer* response) {
  return Enqueue("Scan", &Engine::Scan, context, request, response);
}

grpc::ServerUnaryReactor* Service::Merge(grpc::CallbackServerContext* context,
                                         const grpc::ByteBuffer* request,
                                         grpc::ByteBuffer* response) {
  return Enqueue("Merge", &Engine::Merge, context, request, response);
}

bool Service::Admit() {
  const absl::MutexLock lock(mutex_);
  if (draining_) return false;
  ++calls_;
  return true;
}

void Service::Release() {
  const absl::MutexLock lock(mutex_);
  --calls_;
}

bool Service::Drain(absl::Duration timeout) {
  const absl::MutexLock lock(mutex_);
  draining_ = true;
  const auto idle = [this] { return calls_ == 0; };
  return mutex_.AwaitWithTimeout(absl::Condition(&idle), timeout);
}

}  // namespace tensorreduce
