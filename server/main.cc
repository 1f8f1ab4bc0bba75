// reduced: serves tensor reductions over gRPC until SIGTERM or SIGINT.

#include <malloc.h>
#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <limits>
#include <map>
#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "server/server.h"
#include "spdlog/logger.h"
#include "spdlog/sinks/stdout_sinks.h"

namespace tensorreduce {
namespace {

constexpr int kUsageError = 2;

template <typename T>
void AddChoice(CLI::App& app, const std::string& flag, T& value,
               const std::map<std::string, T>& choices, const std::string& help) {
  CLI::Option* option = app.add_option_function<std::string>(
      flag, [&value, choices](const std::string& name) { value = choices.at(name); }, help);
  option->check(CLI::IsMember(choices));
  for (const auto& [name, choice] : choices) {
    if (choice == value) option->default_str(name);
  }
}

void AddBytes(CLI::App& app, const std::string& flag, int64_t& value, const std::string& help,
              int64_t most = int64_t{1} << 60) {
  app.add_option(flag, value, help)
      ->type_name("BYTES")
      ->default_str(value == 0 ? "" : std::to_string(value))
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(CLI::Range(int64_t{1}, most).description(""));
}

void AddSeconds(CLI::App& app, const std::string& flag, absl::Duration& value,
                const std::string& help) {
  app.add_option_function<double>(
         flag, [&value](double seconds) { value = absl::Seconds(seconds); }, help)
      ->type_name("SECONDS")
      ->default_str(std::to_string(absl::ToInt64Seconds(value)))
      ->check(CLI::Range(0.001, 1e9).description(""));
}

void AddAccumulatorFlags(CLI::App& app, accumulators::Options& options) {
  app.add_option("--state-dir", options.state_dir,
                 "Keep accumulators in this folder; without it, a restart drops them")
      ->type_name("FOLDER")
      // Or an unset shell variable would quietly turn durability off.
      ->check([](const std::string& text) { return text.empty() ? "it must name a folder" : ""; });
  app.add_option("--staging-slots", options.staging_slots,
                 "Contributions that are received at a time; other senders wait")
      ->check(CLI::Range(1, 4096).description(""));
  AddBytes(app, "--max-accumulator-bytes", options.max_bytes,
           "The quota of accumulators; the default is a quarter of the host's memory");
  app.add_option("--max-contributions", options.max_contributions,
                 "The most contributions in one generation of an accumulator")
      ->check(CLI::Range(int64_t{1}, std::numeric_limits<int64_t>::max()).description(""));
}

void AddFlags(CLI::App& app, ServerOptions& options, spdlog::level::level_enum& level) {
  app.option_defaults()->always_capture_default();
  app.add_option("--listen", options.listen, "Where to serve; port 0 picks a free one")
      ->type_name("HOST:PORT")
      ->check([](const std::string& text) { return text.empty() ? "it must be HOST:PORT" : ""; });
  AddChoice(app, "--backend", options.backend,
            {{"auto", BackendChoice::kAuto},
             {"cuda", BackendChoice::kCuda},
             {"cpu", BackendChoice::kCpu}},
            "auto is cuda when a usable GPU is there, and otherwise cpu");
  Limits& limits = options.limits;
  AddBytes(app, "--max-message-bytes", limits.max_message_bytes,
           "The largest unary request or reply, such as 268435456 or 256MiB", kHighestMessageLimit);
  AddBytes(app, "--max-memory-bytes", limits.max_memory_bytes,
           "Host memory for running calls; the default is a third of the host's");
  AddBytes(app, "--max-device-bytes", limits.max_device_bytes,
           "GPU memory for running calls; the default is a third of the GPU's");
  AddBytes(app, "--max-stored-bytes", limits.max_stored_bytes,
           "The quota of stored tensors; the default is half of the GPU's memory, or a quarter of "
           "the host's");
  AddBytes(app, "--max-request-bytes", limits.max_request_bytes,
           "The most bytes of unary requests that run or wait");
  app.add_option("--max-calls", limits.max_calls, "The most calls that run or wait")
      ->check(CLI::Range(1, 1 << 16).description(""));
  AddSeconds(app, "--idle-timeout", limits.idle_timeout,
             "How long a stream may wait for its client to send or to read");
  app.add_option("--data-root", options.data_root, "Let callers name the files under this folder")
      ->type_name("FOLDER");
  AddAccumulatorFlags(app, options.accumulators);
  app.add_option("--max-elements", options.limits.max_elements, "The most elements in a view")
      ->check(CLI::Range(int64_t{1}, std::numeric_limits<int64_t>::max()).description(""));
  app.add_option("--streams", options.streams, "Pieces of work that run on the backend at once")
      ->check(CLI::Range(1, 256).description(""));
  app.add_option("--threads", options.threads, "Threads of the CPU backend; 0 is one for each core")
      ->check(CLI::Range(0, 4096).description(""));
  AddChoice(app, "--log-level", level,
            {{"debug", spdlog::level::debug},
             {"info", spdlog::level::info},
             {"warn", spdlog::level::warn},
             {"error", spdlog::level::err}},
            "debug adds a line for each call");
}

int Serve(const ServerOptions& options) {
  // Blocked before any thread starts, so that every thread inherits the mask and only sigwait
  // receives them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A log reader that goes away must not end the server.
  std::signal(SIGPIPE, SIG_IGN);
  // Nor must a limit on the size of files, which is then a full disk.
  std::signal(SIGXFSZ, SIG_IGN);

  // gRPC receives into fresh buffers. If glibc hands each back to the system, the page faults cost
  // a quarter of a stream's speed.
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_MMAP_THRESHOLD, 8 << 20);

  const absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options);
  if (!server.ok()) {
    options.log->error("{}", server.status().message());
    return EXIT_FAILURE;
  }
  int received = 0;
  sigwait(&signals, &received);
  // A second signal ends the process at once.
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  options.log->info("{}: finishing the calls in flight", received == SIGINT ? "SIGINT" : "SIGTERM");
  return EXIT_SUCCESS;
}

int Main(int argc, char** argv) {
  ServerOptions options;
  spdlog::level::level_enum level = spdlog::level::info;
  CLI::App app("Serves tensor reductions over gRPC.", "reduced");
  AddFlags(app, options, level);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }
  options.log = std::make_shared<spdlog::logger>("reduced",
                                                 std::make_shared<spdlog::sinks::stderr_sink_mt>());
  options.log->set_level(level);
  return Serve(options);
}

}  // namespace
}  // namespace tensorreduce

int main(int argc, char** argv) { return tensorreduce::Main(argc, argv); }
