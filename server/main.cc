// reduced: serves tensor reductions over gRPC until SIGTERM or SIGINT.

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
  app.add_option("--max-message-bytes", options.limits.max_message_bytes,
                 "The largest request, and the largest reply, such as 268435456 or 256MiB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(CLI::Range(int64_t{1}, kHighestMessageLimit).description(""));
  app.add_option("--max-elements", options.limits.max_elements, "The most elements in a view")
      ->check(CLI::Range(int64_t{1}, std::numeric_limits<int64_t>::max()).description(""));
  app.add_option("--streams", options.streams, "Requests that run at once")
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
