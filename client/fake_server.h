// A server on loopback that a test scripts. It serves some of the unary RPCs with one handler.
//
//   FakeServer server(Fails({grpc::StatusCode::UNAVAILABLE, "draining"}));
//   EXPECT_FALSE(server.Connect().Scan({}).ok());

#ifndef TENSORREDUCE_CLIENT_FAKE_SERVER_H_
#define TENSORREDUCE_CLIENT_FAKE_SERVER_H_

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "client/client.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"

namespace tensorreduce {

class FakeServer final : private v1::ReduceService::Service {
 public:
  using Context = grpc::ServerContext;
  using Wire = grpc::ServerReaderWriter<v1::StreamResponse, v1::StreamRequest>;
  using Handler = std::function<grpc::Status(Context&, const v1::StreamHeader&, v1::StreamReply&)>;
  using StreamHandler = std::function<grpc::Status(Context&, Wire&)>;

  // Without `stream`, `unary` also gets the header of each stream. Port 0 picks a free one.
  explicit FakeServer(Handler unary, StreamHandler stream = nullptr, int port = 0,
                      const std::string& host = "127.0.0.1")
      : unary_(std::move(unary)), stream_(std::move(stream)) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(host + ":" + std::to_string(port), grpc::InsecureServerCredentials(),
                             &port_);
    server_ = builder.RegisterService(this).SetMaxReceiveMessageSize(-1).BuildAndStart();
    CHECK(server_ != nullptr);
  }
  // Drops its connections at once, as a server that is killed does.
  ~FakeServer() override { server_->Shutdown(std::chrono::system_clock::now()); }

  int port() const { return port_; }
  Client Connect(const ClientOptions& options = {}) const {
    return Client::Connect("127.0.0.1:" + std::to_string(port_), options).value();
  }
  std::shared_ptr<grpc::Channel> InProcessChannel() { return server_->InProcessChannel({}); }

  // The requests that `unary` has had, and the connections that they came over.
  std::vector<v1::StreamHeader> requests() {
    const std::lock_guard lock(mutex_);
    return requests_;
  }
  std::set<std::string> peers() {
    const std::lock_guard lock(mutex_);
    return peers_;
  }

 private:
  grpc::Status Serve(Context& context, const v1::StreamHeader& request, v1::StreamReply& reply) {
    {
      const std::lock_guard lock(mutex_);
      requests_.push_back(request);
      peers_.insert(context.peer());
    }
    return unary_(context, request, reply);
  }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define TR_SERVE(Method, Response, field)                                   \
  grpc::Status Method(Context* context, const v1::Method##Request* request, \
                      v1::Response* response) override {                    \
    v1::StreamHeader header;                                                \
    v1::StreamReply reply;                                                  \
    *header.mutable_##field() = *request;                                   \
    grpc::Status status = Serve(*context, header, reply);                   \
    *response = reply.field();                                              \
    return status;                                                          \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  TR_SERVE(Reduce, ReduceResponse, reduce)
  TR_SERVE(BatchReduce, BatchReduceResponse, batch_reduce)
  TR_SERVE(Scan, ScanResponse, scan)
  TR_SERVE(Merge, MergeResponse, merge)
  TR_SERVE(CreateStoredTensor, StoredTensor, create_stored_tensor)
  TR_SERVE(GetAccumulator, Accumulator, get_accumulator)
  TR_SERVE(Contribute, ContributeResponse, contribute)
  TR_SERVE(ResetAccumulator, ResetAccumulatorResponse, reset_accumulator)
#undef TR_SERVE

  grpc::Status Stream(Context* context, Wire* wire) override {
    if (stream_) return stream_(*context, *wire);
    v1::StreamRequest opening;
    wire->Read(&opening);
    for (v1::StreamRequest chunk; wire->Read(&chunk);) continue;
    v1::StreamResponse response;
    v1::StreamReply& reply = *response.mutable_reply();
    // The two oneofs number their kinds alike.
    const auto* kind = reply.GetDescriptor()->FindFieldByNumber(opening.header().request_case());
    if (kind == nullptr) return grpc::Status::CANCELLED;
    reply.GetReflection()->MutableMessage(&reply, kind);
    grpc::Status status = Serve(*context, opening.header(), reply);
    if (status.ok()) wire->Write(response);
    return status;
  }

  Handler unary_;
  StreamHandler stream_;
  std::mutex mutex_;
  std::vector<v1::StreamHeader> requests_;
  std::set<std::string> peers_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

// Answers everything with `status`, and with `pushback` milliseconds in the trailer if given.
inline FakeServer::Handler Fails(const grpc::Status& status, const std::string& pushback = "") {
  return [=](grpc::ServerContext& context, const v1::StreamHeader&, v1::StreamReply&) {
    if (!pushback.empty()) context.AddTrailingMetadata("grpc-retry-pushback-ms", pushback);
    return status;
  };
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_CLIENT_FAKE_SERVER_H_
