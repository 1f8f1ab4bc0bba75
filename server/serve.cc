#include "server/serve.h"

#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string_view>
#include <thread>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "server/flags.h"
#include "server/monitoring/log.h"
#include "server/rpc/process_tuning.h"
#include "spdlog/logger.h"

namespace tensorreduce {
namespace {

constexpr absl::Duration kFailureCheckInterval = absl::Milliseconds(100);
// For cancelled calls to end. One that is stuck in a driver or on a disk never will.
constexpr absl::Duration kExitTimeout = absl::Seconds(20);
constexpr absl::Duration kLogTimeout = absl::Seconds(1);
// Seldom enough that faulting the pages in again costs a stream little.
constexpr std::chrono::seconds kTrimInterval{5};

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

// The signal, or 0 if none has come by `deadline`.
int AwaitSignal(absl::Time deadline) {
  const sigset_t signals = StopSignals();
  for (absl::Time now = absl::Now(); now < deadline; now = absl::Now()) {
    const timespec timeout = absl::ToTimespec(deadline - now);
    if (const int signal = sigtimedwait(&signals, nullptr, &timeout); signal > 0) return signal;
  }
  return 0;
}

// Doesn't wait. What it reads is dropped.
bool HasEnded(int descriptor) {
  pollfd watched{.fd = descriptor, .events = POLLIN};
  if (poll(&watched, 1, 0) <= 0) return false;
  std::array<char, 1 << 16> dropped;
  const ssize_t size = read(descriptor, dropped.data(), dropped.size());
  return size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
}

// What asked the server to stop, or nothing if it has failed.
std::optional<std::string_view> AwaitStop(const Server& server, std::optional<int> descriptor) {
  while (!server.failed()) {
    if (const int signal = AwaitSignal(absl::Now() + kFailureCheckInterval))
      return signal == SIGINT ? "SIGINT" : "SIGTERM";
    if (descriptor && HasEnded(*descriptor)) return "the end of --exit-with-fd";
  }
  return std::nullopt;
}

void PrepareProcess() {
  // Every thread inherits the mask, so that only AwaitSignal receives them.
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A log reader that goes away must not end the server.
  std::signal(SIGPIPE, SIG_IGN);
  // Nor must a limit on the size of files, which is then a full disk.
  std::signal(SIGXFSZ, SIG_IGN);

  TuneProcessForStreams();

  // The usual soft limit of 1,024 descriptors would come before --max-connections.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

// Ends the process on a further signal, or if it is still there at `deadline`.
void ForceExitBy(absl::Time deadline, std::shared_ptr<spdlog::logger> log) {
  std::thread([deadline, log = std::move(log)] {
    if (const int signal = AwaitSignal(deadline)) {
      const sigset_t signals = StopSignals();
      pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
      raise(signal);
      // A container's first process survives that.
      std::_Exit(128 + signal);
    }
    // The log may be on the very disk that is stuck.
    std::thread([] {
      absl::SleepFor(kLogTimeout);
      std::_Exit(EXIT_FAILURE);
    }).detach();
    log->error("exiting without the calls that are stuck");
    std::_Exit(EXIT_FAILURE);
  }).detach();
}

}  // namespace

int Serve(int argc, const char* const* argv, const Server::WrapBackend& wrap) {
  Flags flags;
  if (const std::optional<int> status = ParseFlags(argc, argv, flags)) return *status;
  ServerOptions& options = flags.server;
  PrepareProcess();
  const auto log = NewLog(flags.log_format, NewDroppingSink(STDERR_FILENO));
  log->set_level(flags.log_level);
  options.log = log;
  CaptureLibraryLogs(log);
  if (!flags.variables.empty())
    log->info("the environment sets {}", absl::StrJoin(flags.variables, ", "));

  const absl::StatusOr<std::unique_ptr<Server>> started = Server::Start(options, wrap);
  if (!started.ok()) {
    log->error("{}", started.status().message());
    return EXIT_FAILURE;
  }
  Server& server = **started;
  const std::jthread trimmer = ReturnFreePagesEvery(kTrimInterval);
  absl::Duration patience = kExitTimeout;
  if (const std::optional<std::string_view> cause = AwaitStop(server, flags.exit_with_fd)) {
    log->info("{}: finishing the calls in flight", *cause);
    patience += options.drain_delay + options.drain_timeout;
  }
  ForceExitBy(absl::Now() + patience, log);
  server.Stop();
  return server.failed() ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace tensorreduce
