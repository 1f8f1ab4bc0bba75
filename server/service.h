// The gRPC adapter of an Engine. gRPC's threads only queue a call; a worker parses it, runs it
// unless the caller has gone, and replies.

#ifndef TENSORREDUCE_SERVER_SERVICE_H_
#define TENSORREDUCE_SERVER_SERVICE_H_

#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/engine.h"
#include "server/worker_pool.h"
#include "spdlog/fwd.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"

namespace tensorreduce {

// The raw methods take bytes. The typed ones would parse on gRPC's threads, before the size is
// checked, and answer a malformed message with a bare UNIMPLEMENTED.
using RawReduceService =
    v1::ReduceService::WithRawCallbackMethod_Reduce<v1::ReduceService::WithRawCallbackMethod_Scan<
        v1::ReduceService::WithRawCallbackMethod_Merge<v1::ReduceService::Service>>>;

class Service final : public RawReduceService {
 public:
  // `engine` and `log` must outlive the service, and the service its grpc::Server.
  Service(const Engine& engine, int workers, spdlog::logger& log)
      : engine_(engine), log_(log), workers_(workers) {}

  // Answers later calls with UNAVAILABLE, and waits until the earlier ones have sent their replies.
  // Returns false if `timeout` comes first.
  bool Drain(absl::Duration timeout);

 private:
  class Call;
  template <typename Request, typename Response>
  using Method = absl::StatusOr<Response> (Engine::*)(const Request&) const;

  grpc::ServerUnaryReactor* Reduce(grpc::CallbackServerContext* context,
                                   const grpc::ByteBuffer* request,
                                   grpc::ByteBuffer* response) override;
  grpc::ServerUnaryReactor* Scan(grpc::CallbackServerContext* context,
                                 const grpc::ByteBuffer* request,
                                 grpc::ByteBuffer* response) override;
  grpc::ServerUnaryReactor* Merge(grpc::CallbackServerContext* context,
                                  const grpc::ByteBuffer* request,
                                  grpc::ByteBuffer* response) override;

  template <typename Request, typename Response>
  grpc::ServerUnaryReactor* Enqueue(std::string_view name, Method<Request, Response> method,
                                    grpc::CallbackServerContext* context,
                                    const grpc::ByteBuffer* request, grpc::ByteBuffer* response);
  // Counts a call in, unless the service is draining.
  bool Admit();
  void Release();

  const Engine& engine_;
  spdlog::logger& log_;
  absl::Mutex mutex_;
  bool draining_ ABSL_GUARDED_BY(mutex_) = false;
  int calls_ ABSL_GUARDED_BY(mutex_) = 0;
  WorkerPool workers_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_SERVICE_H_
