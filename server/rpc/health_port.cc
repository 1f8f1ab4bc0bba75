#include "server/rpc/health_port.h"

#include <chrono>
#include <vector>

#include "grpcpp/resource_quota.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"
#include "server/rpc/transport.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// Anyone may call here, so it gets little.
constexpr size_t kQuotaBytes = 64 << 20;
constexpr int kMessageBytes = 4096;
constexpr int kStreams = 64;
constexpr int kConnections = 1024;
constexpr int kIdleMilliseconds = 20'000;

// Reflection adds itself to every server of the process, as a plugin.
class WithoutPlugins final : public grpc::ServerBuilderOption {
  void UpdateArguments(grpc::ChannelArguments*) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    plugins->clear();
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<HealthPort>> HealthPort::Open(const ListenAddress& address) {
  TR_RETURN_IF_ERROR(address.CheckFree());
  std::unique_ptr<HealthPort> port(new HealthPort);
  grpc::ServerBuilder builder;
  builder.SetOption(std::make_unique<WithoutPlugins>());
  builder.RegisterCallbackGenericService(&port->nothing_);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(kQuotaBytes));
  builder.SetMaxReceiveMessageSize(kMessageBytes);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kStreams);
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, kConnections);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kIdleMilliseconds);
  SetProtocolRules(builder);
  int number = 0;
  builder.AddListeningPort(address.text(), grpc::InsecureServerCredentials(), &number);
  port->server_ = builder.BuildAndStart();
  if (!port->server_) return absl::UnavailableError("gRPC can't listen on " + address.text());
  port->address_ = address.WithPort(number);
  return port;
}

// A watch never ends by itself.
HealthPort::~HealthPort() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

}  // namespace tensorreduce
