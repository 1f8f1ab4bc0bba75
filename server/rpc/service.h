// The gRPC adapter of an Engine, for every method of ReduceService. gRPC's threads only admit a
// call; a thread of its own then parses it, runs it and replies. Brief calls are the exception:
// waking another thread would take longer than they do.
//
// The methods take bytes. Generated ones would parse on gRPC's threads, before the size is checked,
// and answer a malformed message with a bare UNIMPLEMENTED.

#ifndef TENSORREDUCE_SERVER_RPC_SERVICE_H_
#define TENSORREDUCE_SERVER_RPC_SERVICE_H_

#include <memory>

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"
#include "server/engine/engine.h"
#include "server/engine/worker_pool.h"
#include "server/monitoring/call_record.h"
#include "server/monitoring/observer.h"

namespace tensorreduce {

class Service {
 public:
  static const google::protobuf::ServiceDescriptor& Descriptor();

  // `engine` and `observer` must outlive the service, and the service its grpc::Server.
  Service(Engine& engine, Observer& observer);

  // To register with the grpc::Server.
  grpc::Service& methods() { return *methods_; }

 private:
  class Methods;
  using Context = grpc::CallbackServerContext;
  using Method = google::protobuf::MethodDescriptor;

  std::unique_ptr<grpc::Service> MakeMethods();
  grpc::ServerUnaryReactor* StartUnary(const Method& method, Context& context,
                                       const grpc::ByteBuffer& request, grpc::ByteBuffer& response);
  grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* StartStream(const Method& method,
                                                                           Context& context);
  // Every call, taken or not, ends here.
  grpc::Status End(Context& context, const absl::Status& status, const CallRecord& record) const;

  Engine& engine_;
  Observer& observer_;
  WorkerPool workers_;
  std::unique_ptr<grpc::Service> methods_ = MakeMethods();
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_RPC_SERVICE_H_
