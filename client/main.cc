// reducectl: reduces, scans and checks tensors, on a server or on one embedded in this process.

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <limits>
#include <memory>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/log/globals.h"
#include "absl/time/time.h"
#include "client/cli/run.h"
#include "server/engine/limits.h"
#include "server/periodic.h"
#include "server/server.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

ServerOptions EmbeddedOptions(std::string_view backend, cli::Lender& lender) {
  ServerOptions options;
  options.listen = "";
  // These limits guard a server against other people's calls, and here there are none.
  options.limits.max_message_bytes = kHighestMessageLimit;
  options.limits.max_elements = std::numeric_limits<int64_t>::max();
  options.limits.idle_timeout = absl::InfiniteDuration();
  options.limits.max_memory_bytes = HostMemoryBytes() / 3;
  options.limits.max_calls = 1024;
  options.streams = 1;
  options.loans = {std::bind_front(&cli::Lender::SizeOf, &lender),
                   std::bind_front(&cli::Lender::Read, &lender)};
  if (backend == "cuda") options.backend = BackendChoice::kCuda;
  if (backend == "cpu") options.backend = BackendChoice::kCpu;
  return options;
}

// A call that waits for a hung GPU never ends.
std::jthread ExitWhenDeviceFails(const Server& server) {
  return RunEvery(std::chrono::seconds(1), [&server, failed_before = false]() mutable {
    // A call that can report the failure itself has a second to do so.
    if (!std::exchange(failed_before, server.failed())) return;
    std::cerr << "reducectl: the GPU has failed or hung; try --backend cpu\n";
    std::_Exit(EXIT_FAILURE);
  });
}

void OnBusError(int signal, siginfo_t* info, void* /*context*/) {
  // SA_RESETHAND is not used, as several threads may fault at once.
  if (info->si_code != BUS_ADRERR) {
    std::signal(signal, SIG_DFL);
    raise(signal);
    return;
  }
  static constinit std::atomic_flag reported;
  while (reported.test_and_set()) pause();
  constexpr std::string_view kLine =
      "reducectl: a file became shorter while it was read, or its disk failed\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kLine.data(), kLine.size());
  _exit(EXIT_FAILURE);
}

// Names the cause when a file is cut short while it is mapped, and reading its lost pages raises
// SIGBUS.
void ExitOnLostPages() {
  struct sigaction action{};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

bool IsTerminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

int Main(int argc, char** argv) {
  // gRPC would log a lost connection or a failed handshake, which the call's error reports.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  // gRPC's own resolver knows only DNS and /etc/hosts, and the system's may know more.
  setenv("GRPC_DNS_RESOLVER", "native", /*overwrite=*/0);
  ExitOnLostPages();
  cli::Lender lender;
  std::unique_ptr<Server> server;
  std::jthread watcher;
  return cli::Run(
      {argv + 1, argv + argc},
      {std::cout, std::cerr, IsTerminal(STDERR_FILENO), IsTerminal(STDOUT_FILENO)},
      [&](std::string_view backend, const ClientOptions& options) -> absl::StatusOr<Client> {
        watcher = {};
        TR_ASSIGN_OR_RETURN(server, Server::Start(EmbeddedOptions(backend, lender)));
        watcher = ExitWhenDeviceFails(*server);
        return Client(server->InProcessChannel(), options);
      },
      &lender);
}

}  // namespace
}  // namespace tensorreduce

int main(int argc, char** argv) { return tensorreduce::Main(argc, argv); }
