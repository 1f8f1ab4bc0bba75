#include "server/server.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <limits>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "kernels/cpu/backend.h"
#include "kernels/cuda/backend.h"
#include "server/accumulators/registry.h"
#include "server/engine.h"
#include "server/rpc/listen_address.h"
#include "server/rpc/service.h"
#include "spdlog/logger.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr int kWindowBytes = 16 << 20;
constexpr int kFrameBytes = 4 << 20;
constexpr std::chrono::seconds kSweepInterval(1);
// Within the 30 seconds that Kubernetes allows a pod by default.
constexpr absl::Duration kDrainTimeout = absl::Seconds(25);
// For connections to close. Health watches and reflection streams never end by themselves.
constexpr std::chrono::seconds kCloseTimeout(1);

// Well above our own limit, so that most callers get our message, which names the flag.
int TransportLimit(const Limits& limits) {
  const int64_t ours = std::min(limits.max_message_bytes, kHighestMessageLimit);
  return std::min<int64_t>(4 * ours + (16 << 20), std::numeric_limits<int>::max());
}

absl::StatusOr<std::unique_ptr<Backend>> CreateBackend(const ServerOptions& options) {
  const auto chosen = [&](std::unique_ptr<Backend> backend, std::string_view reason) {
    if (options.log) {
      options.log->info("backend {} ({}): {}", backend->name(), backend->description(), reason);
    }
    return backend;
  };
  const CpuOptions cpu{.threads = options.threads, .leases = options.streams};
  if (options.backend == BackendChoice::kCpu) return chosen(CreateCpuBackend(cpu), "as asked");

  const bool required = options.backend == BackendChoice::kCuda;
  absl::StatusOr<std::unique_ptr<Backend>> cuda = CreateCudaBackend({.leases = options.streams});
  if (cuda.ok()) return chosen(*std::move(cuda), required ? "as asked" : "found a usable GPU");
  const std::string reason = absl::StrCat("no usable GPU: ", cuda.status().message());
  if (required)
    return absl::UnavailableError("the CUDA backend was asked for, but there is " + reason);
  return chosen(CreateCpuBackend(cpu), reason);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  TR_ASSIGN_OR_RETURN(std::unique_ptr<Backend> backend, CreateBackend(options));
  return Start(options, std::move(backend));
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options,
                                                      std::unique_ptr<Backend> backend) {
  std::unique_ptr<Server> server(new Server(options, std::move(backend)));
  TR_RETURN_IF_ERROR(server->Build(options));
  TR_RETURN_IF_ERROR(server->Listen(options.listen));
  return server;
}

Server::Server(const ServerOptions& options, std::unique_ptr<Backend> backend)
    : log_(options.log ? options.log : std::make_shared<spdlog::logger>("no sinks")),
      backend_(std::move(backend)) {}

absl::Status Server::Build(const ServerOptions& options) {
  std::optional<DataRoot> data_root;
  if (!options.data_root.empty()) {
    TR_ASSIGN_OR_RETURN(data_root, DataRoot::Open(options.data_root));
    log_->info("every caller may read the files under {}", options.data_root);
  }
  TR_ASSIGN_OR_RETURN(registry_,
                      accumulators::Registry::Open(options.accumulators, options.threads));
  if (options.accumulators.state_dir.empty()) {
    log_->info("there is no --state-dir, so a restart drops every accumulator");
  } else {
    log_->info("accumulators are kept in {}, and hold {} bytes", options.accumulators.state_dir,
               registry_->bytes());
  }
  engine_ =
      std::make_unique<Engine>(*backend_, options.limits, std::move(data_root), registry_.get());
  service_ = std::make_unique<Service>(*engine_, *log_);
  housekeeper_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    while (!never.wait_for(lock, stop, kSweepInterval, [&] { return stop.stop_requested(); })) {
      engine_->Sweep();
      if (const absl::Status disk = registry_->TakeDiskFailure(); !disk.ok())
        log_->error("{}", disk.message());
    }
  });
  return absl::OkStatus();
}

absl::Status Server::Listen(const std::string& listen) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  builder.RegisterService(service_.get());
  builder.SetMaxReceiveMessageSize(TransportLimit(engine_->limits()));
  // Otherwise a second server on the port would silently take a share of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // By default gRPC widens each stream's window to tens of megabytes, which no limit of ours
  // counts.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kFrameBytes);
  std::string host;
  int port = 0;
  if (!listen.empty()) {
    TR_ASSIGN_OR_RETURN(host, CheckListenAddress(listen));
    builder.AddListeningPort(listen, grpc::InsecureServerCredentials(), &port);
  }
  server_ = builder.BuildAndStart();
  if (!server_) return absl::UnavailableError(absl::StrCat("gRPC can't listen on ", listen));

  server_->GetHealthCheckService()->SetServingStatus(std::string(Service::Descriptor().full_name()),
                                                     true);
  if (!listen.empty()) {
    address_ = absl::StrCat(host, ":", port);
    log_->info("listening on {}", address_);
  }
  return absl::OkStatus();
}

Server::~Server() {
  if (!server_) return;
  // The port stays open while calls finish, so that probes see NOT_SERVING.
  server_->GetHealthCheckService()->Shutdown();
  if (!engine_->admission().Close(kDrainTimeout)) {
    log_->warn("cancelling the calls that are left after {}", absl::FormatDuration(kDrainTimeout));
  }
  server_->Shutdown(std::chrono::system_clock::now() + kCloseTimeout);
  log_->info("stopped");
}

std::shared_ptr<grpc::Channel> Server::InProcessChannel() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return server_->InProcessChannel(arguments);
}

}  // namespace tensorreduce
