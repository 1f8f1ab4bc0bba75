// The least that a gRPC server can do with a call: it takes every message without parsing it, and
// answers with an empty one from the thread that received the last. It serves any method, on a free
// port of loopback, until it is killed.

#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "grpcpp/generic/callback_generic_service.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/engine/limits.h"
#include "server/engine/stopwatch.h"
#include "server/rpc/process_tuning.h"
#include "server/rpc/transport.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:0", "Where to listen");
ABSL_FLAG(bool, tuned, false, "Set gRPC and malloc up as `reduced` does");
ABSL_FLAG(double, busy_seconds, 0, "Spin for so long before each answer");

namespace {

void Spin(double seconds) {
  for (tensorreduce::Stopwatch stopwatch; seconds > 0;) seconds -= stopwatch.Lap();
}

class Discarder final : public grpc::ServerGenericBidiReactor {
 public:
  explicit Discarder(bool unary) : unary_(unary) { StartRead(&message_); }

 private:
  void OnReadDone(bool ok) override {
    if (ok && !unary_) return StartRead(&message_);
    Spin(absl::GetFlag(FLAGS_busy_seconds));
    const grpc::Slice nothing;
    message_ = grpc::ByteBuffer(&nothing, 1);
    StartWriteAndFinish(&message_, {}, grpc::Status::OK);
  }
  void OnDone() override { delete this; }

  bool unary_;
  grpc::ByteBuffer message_;
};

class IdleService final : public grpc::CallbackGenericService {
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    return new Discarder(!context->method().ends_with("/Stream"));
  }
};

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const bool tuned = absl::GetFlag(FLAGS_tuned);
  if (tuned) tensorreduce::TuneProcessForStreams();
  IdleService service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(absl::GetFlag(FLAGS_listen), grpc::InsecureServerCredentials(), &port);
  builder.RegisterCallbackGenericService(&service);
  if (tuned) tensorreduce::BoundTransport(tensorreduce::WithDefaults({}, 0), builder);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) return EXIT_FAILURE;
  std::cerr << "listening on 127.0.0.1:" << port << '\n';
  server->Wait();
}
