#include "server/server.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "kernels/cpu/backend.h"
#include "kernels/cuda/backend.h"
#include "server/default_state_dir.h"
#include "server/engine/accumulators/registry.h"
#include "server/engine/engine.h"
#include "server/listen_address.h"
#include "server/monitoring/metrics.h"
#include "server/monitoring/observer.h"
#include "server/periodic.h"
#include "server/rpc/health_port.h"
#include "server/rpc/service.h"
#include "server/rpc/transport.h"
#include "server/security/exposure.h"
#include "server/security/gate.h"
#include "server/watchdog.h"
#include "spdlog/logger.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

constexpr std::chrono::seconds kSweepInterval(1);
constexpr std::chrono::milliseconds kReloadInterval(500);
constexpr std::chrono::milliseconds kDeviceCheckInterval(100);
// For connections to close. Health watches and reflection streams never end by themselves.
constexpr std::chrono::seconds kCloseTimeout(1);
// gRPC gives CANCELLED to a call that arrives as the port closes. A fault has no drain, so this is
// the time that callers have to see NOT_SERVING and stop sending.
constexpr std::chrono::milliseconds kFaultNotice(500);
// A piece of work takes some tens of milliseconds at most.
constexpr absl::Duration kGpuPatience = absl::Minutes(1);

// None for an empty `text`.
absl::StatusOr<std::optional<ListenAddress>> Resolve(
    const std::string& text, decltype(ListenAddress::Resolve) resolve = ListenAddress::Resolve) {
  if (text.empty()) return std::nullopt;
  return resolve(text);
}

// Logs which, and why.
absl::StatusOr<std::unique_ptr<Backend>> ChooseBackend(const ServerOptions& options,
                                                       spdlog::logger& log) {
  const auto chosen = [&](std::unique_ptr<Backend> backend, std::string_view reason) {
    log.info("backend {} ({}): {}", backend->name(), backend->description(), reason);
    return backend;
  };
  const CpuOptions cpu{.threads = options.threads, .leases = options.streams};
  if (options.backend == BackendChoice::kCpu) return chosen(CreateCpuBackend(cpu), "as asked");

  const bool required = options.backend == BackendChoice::kCuda;
  absl::StatusOr<std::unique_ptr<Backend>> cuda = CreateCudaBackend({.leases = options.streams});
  if (cuda.ok()) {
    return chosen(Watched(*std::move(cuda), kGpuPatience),
                  required ? "as asked" : "found a usable GPU");
  }
  const std::string reason = absl::StrCat("no usable GPU: ", cuda.status().message());
  if (required)
    return absl::UnavailableError("the CUDA backend was asked for, but there is " + reason);
  return chosen(CreateCpuBackend(cpu), reason);
}

class GrpcServer final : public Server {
 public:
  explicit GrpcServer(const ServerOptions& options)
      : options_(options),
        log_(options.log ? options.log : std::make_shared<spdlog::logger>("no sinks")),
        metrics_(options.metrics_listen.empty() ? nullptr : std::make_unique<Metrics>()),
        observer_(Service::Descriptor(), *log_, metrics_.get()) {}
  ~GrpcServer() override { Stop(); }

  absl::Status Open(const WrapBackend& wrap);
  void Stop() override;
  bool failed() const override { return failed_.HasBeenNotified(); }
  const std::string& address() const override { return address_; }
  std::shared_ptr<grpc::Channel> InProcessChannel() override {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    return server_->InProcessChannel(arguments);
  }

 private:
  absl::Status BuildEngine();
  absl::Status Listen(const std::optional<ListenAddress>& address);
  void StartChores();
  void CheckDevice();
  void StopServing();
  Metrics::Readings Read() const;

  // Each part may use those above it.
  const ServerOptions options_;
  const std::shared_ptr<spdlog::logger> log_;
  const std::unique_ptr<Metrics> metrics_;
  Observer observer_;
  std::atomic<bool> serving_ = false;
  bool running_ = false;
  absl::Notification failed_;
  std::string address_;
  std::unique_ptr<security::Gate> gate_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<accumulators::Registry> registry_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Service> service_;
  std::unique_ptr<Metrics::Port> metrics_port_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<HealthPort> health_port_;
  std::vector<std::jthread> chores_;
};

// Mistakes in the options come first, before the GPU is opened and the accumulators are loaded.
absl::Status GrpcServer::Open(const WrapBackend& wrap) {
  TR_ASSIGN_OR_RETURN(const auto address, Resolve(options_.listen, ListenAddress::ResolveOrSocket));
  TR_ASSIGN_OR_RETURN(const auto health_address, Resolve(options_.health_listen));
  TR_ASSIGN_OR_RETURN(const auto metrics_address, Resolve(options_.metrics_listen));
  TR_ASSIGN_OR_RETURN(gate_, security::Gate::Open(options_.security, *log_,
                                                  std::bind_front(&Observer::Refused, &observer_)));
  if (address) TR_RETURN_IF_ERROR(security::CheckExposure(*address, options_.security, *log_));

  TR_ASSIGN_OR_RETURN(backend_, ChooseBackend(options_, *log_));
  if (wrap) backend_ = wrap(std::move(backend_));
  if (metrics_) backend_ = metrics_->Metered(std::move(backend_));
  TR_RETURN_IF_ERROR(BuildEngine());
  if (metrics_address) {
    TR_ASSIGN_OR_RETURN(metrics_port_,
                        metrics_->Serve(*metrics_address, [this] { return Read(); }));
  }
  TR_RETURN_IF_ERROR(Listen(address));
  if (health_address) {
    TR_ASSIGN_OR_RETURN(health_port_, HealthPort::Open(*health_address));
    health_port_->health().SetServingStatus(std::string(Service::Descriptor().full_name()), true);
    log_->info("health on {}", health_port_->address());
  }
  serving_ = true;
  StartChores();
  if (metrics_port_) log_->info("metrics on {}", metrics_port_->address);
  if (address) log_->info("listening on {}", address_);
  return absl::OkStatus();
}

absl::Status GrpcServer::BuildEngine() {
  std::optional<DataRoot> data_root;
  if (!options_.data_root.empty()) {
    const std::vector<std::string> secrets = {options_.accumulators.state_dir, DefaultStateDirs(),
                                              options_.security.tls_key,
                                              options_.security.token_file};
    TR_ASSIGN_OR_RETURN(data_root, DataRoot::Open(options_.data_root, secrets));
    log_->info("every caller may read the files under {}", options_.data_root);
  }
  TR_ASSIGN_OR_RETURN(registry_,
                      accumulators::Registry::Open(options_.accumulators, options_.threads));
  if (!options_.accumulators.durable()) {
    log_->info("--state-dir is none, so a restart drops every accumulator");
  } else if (!options_.accumulators.state_dir.empty()) {
    log_->info("accumulators are kept in {}", options_.accumulators.state_dir);
  }
  engine_ = std::make_unique<Engine>(*backend_, options_.limits, std::move(data_root),
                                     registry_.get(), options_.loans);
  service_ = std::make_unique<Service>(*engine_, observer_);
  return absl::OkStatus();
}

absl::Status GrpcServer::Listen(const std::optional<ListenAddress>& address) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  builder.RegisterService(&service_->methods());
  BoundTransport(engine_->limits(), builder);
  int port = 0;
  const auto start = [&] {
    if (address) builder.AddListeningPort(address->Uri(), gate_->NewCredentials(), &port);
    server_ = builder.BuildAndStart();
  };
  if (address) {
    TR_RETURN_IF_ERROR(address->Bind(start));
  } else {
    start();
  }
  if (!server_) return absl::UnavailableError("gRPC can't listen on " + options_.listen);
  running_ = true;
  server_->GetHealthCheckService()->SetServingStatus(std::string(Service::Descriptor().full_name()),
                                                     true);
  if (address) address_ = address->WithPort(port);
  return absl::OkStatus();
}

// Each has a thread, so that a slow disk delays neither a new certificate nor the news of a fault.
void GrpcServer::StartChores() {
  chores_.push_back(RunEvery(kSweepInterval, [this] {
    engine_->Sweep();
    if (const absl::Status disk = registry_->TakeDiskFailure(); !disk.ok())
      log_->error("{}", disk.message());
  }));
  chores_.push_back(RunEvery(kDeviceCheckInterval, [this] { CheckDevice(); }));
  if (gate_->has_files()) chores_.push_back(RunEvery(kReloadInterval, [this] { gate_->Reload(); }));
}

void GrpcServer::CheckDevice() {
  if (failed()) return;
  const absl::Status device = backend_->Check();
  if (!absl::IsUnavailable(device)) return;
  StopServing();
  engine_->admission().Close(absl::ZeroDuration());
  failed_.Notify();
  log_->error("the device has failed, and only a restart can mend it: {}", device.message());
}

void GrpcServer::StopServing() {
  serving_ = false;
  server_->GetHealthCheckService()->Shutdown();
  if (health_port_) health_port_->health().Shutdown();
}

void GrpcServer::Stop() {
  if (!std::exchange(running_, false)) return;
  // The ports stay open while calls finish, so that probes see NOT_SERVING.
  const bool was_serving = serving_;
  StopServing();
  if (was_serving) failed_.WaitForNotificationWithTimeout(options_.drain_delay);
  const absl::Time deadline = absl::Now() + options_.drain_timeout;
  while (!engine_->admission().Close(absl::FromChrono(kDeviceCheckInterval)) && !failed()) {
    if (absl::Now() < deadline) continue;
    log_->warn("cancelling the calls that are left after {}",
               absl::FormatDuration(options_.drain_timeout));
    break;
  }
  if (failed()) std::this_thread::sleep_for(kFaultNotice);
  server_->Shutdown(std::chrono::system_clock::now() + kCloseTimeout);
  log_->info("stopped");
}

Metrics::Readings GrpcServer::Read() const {
  const v1::ServerInfo info = engine_->Info();
  return {.backend = info.backend(),
          .serving = serving_,
          .limits = {info.limits().begin(), info.limits().end()},
          .usage = {info.usage().begin(), info.usage().end()},
          .stale_credentials = gate_->stale(),
          .certificate_expiry = gate_->expiry()};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options,
                                                      const WrapBackend& wrap) {
  auto server = std::make_unique<GrpcServer>(options);
  TR_RETURN_IF_ERROR(server->Open(wrap));
  return server;
}

}  // namespace tensorreduce
