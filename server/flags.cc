#include "server/flags.h"

#include <fcntl.h>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <map>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "proto/version.h"
#include "server/default_state_dir.h"
#include "tensor/io/escape.h"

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
      ->default_str("")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(CLI::Range(int64_t{1}, most).description(""));
}

void AddSeconds(CLI::App& app, const std::string& flag, absl::Duration& value,
                const std::string& help, double least = 0) {
  const auto set = [&value, flag](double seconds) {
    if (std::isnan(seconds)) throw CLI::ValidationError(flag, "it must be a number");
    value = absl::Seconds(seconds);
  };
  app.add_option_function<double>(flag, set, help)
      ->type_name("SECONDS")
      ->default_str(std::to_string(absl::ToInt64Seconds(value)))
      ->check(CLI::Range(least, 1e9).description(""));
}

// An empty path is refused, or an unset shell variable would quietly turn off durability or TLS.
void AddPath(CLI::App& app, const std::string& flag, std::string& value, const std::string& kind,
             const std::string& help) {
  app.add_option(flag, value, help)
      ->type_name(absl::AsciiStrToUpper(kind))
      ->check(
          [kind](const std::string& text) { return text.empty() ? "it must name a " + kind : ""; });
}

void AddAccumulatorFlags(CLI::App& app, accumulators::Options& options) {
  AddPath(app, "--state-dir", options.state_dir, "folder",
          "Keep accumulators in this folder, or with `none` in memory only; the default is "
          "$XDG_STATE_HOME/tensorreduce/HOST:PORT");
  app.add_flag(
      "--temporary-state", options.temporary_state,
      "The --state-dir need not outlast a crash of the host, so don't sync its large files");
  app.add_option("--staging-slots", options.staging_slots,
                 "Contributions that are received at a time; other senders wait")
      ->check(CLI::Range(1, 4096).description(""));
  AddBytes(app, "--max-accumulator-bytes", options.max_bytes, "The quota of accumulators");
  AddBytes(app, "--max-kept-bytes", options.max_kept_bytes,
           "The quota of contributions in --state-dir; the default is half of its disk");
  app.add_option("--max-contributions", options.max_contributions,
                 "The most contributions in one generation of an accumulator")
      ->check(CLI::Range(int64_t{1}, std::numeric_limits<int64_t>::max()).description(""));
}

void AddServingFlags(CLI::App& app, ServerOptions& options) {
  app.add_option(
         "--listen", options.listen,
         "Where to serve; port 0 picks a free one, and unix:PATH is a socket for this user alone")
      ->type_name("HOST:PORT")
      ->check([](const std::string& text) { return text.empty() ? "it must be HOST:PORT" : ""; });
  AddChoice(app, "--backend", options.backend,
            {{"auto", BackendChoice::kAuto},
             {"cuda", BackendChoice::kCuda},
             {"cpu", BackendChoice::kCpu}},
            "auto is cuda when a usable GPU is there, and otherwise cpu");
  app.add_option("--streams", options.streams, "Pieces of work that run on the backend at once")
      ->check(CLI::Range(1, 256).description(""));
  app.add_option("--threads", options.threads, "Threads of the CPU backend; 0 is one for each core")
      ->check(CLI::Range(0, 4096).description(""));
  app.add_option("--data-root", options.data_root, "Let callers name the files under this folder")
      ->type_name("FOLDER");
  AddSeconds(app, "--drain-delay", options.drain_delay,
             "On SIGTERM, how long to go on taking calls after turning NOT_SERVING");
  AddSeconds(app, "--drain-timeout", options.drain_timeout,
             "How long the calls in flight then have to finish");
}

void AddExitFlag(CLI::App& app, std::optional<int>& descriptor) {
  const auto set = [&descriptor](int number) {
    if (fcntl(number, F_GETFD) < 0)
      throw CLI::ValidationError("--exit-with-fd", "that descriptor is not open");
    descriptor = number;
  };
  app.add_option_function<int>(
         "--exit-with-fd", set,
         "Stop, as on SIGTERM, when this inherited descriptor reaches end of file")
      ->type_name("N");
}

void AddLimitFlags(CLI::App& app, Limits& limits) {
  AddBytes(app, "--max-message-bytes", limits.max_message_bytes,
           "The largest unary request or reply, such as 268435456 or 256MiB", kHighestMessageLimit);
  AddBytes(app, "--max-memory-bytes", limits.max_memory_bytes, "Host memory for running calls");
  AddBytes(app, "--max-device-bytes", limits.max_device_bytes,
           "GPU memory for running calls; the default is a third of the GPU's");
  AddBytes(app, "--max-stored-bytes", limits.max_stored_bytes,
           "The quota of stored tensors; on a GPU the default is half of its memory");
  AddBytes(app, "--max-request-bytes", limits.max_request_bytes,
           "The most bytes of unary requests that run or wait");
  AddBytes(app, "--max-window-bytes", limits.max_window_bytes,
           "What open streams may send before they are read, at up to 16 MiB each");
  app.add_option("--max-calls", limits.max_calls, "The most calls that run or wait")
      ->default_str("")
      ->check(CLI::Range(1, 1 << 16).description(""));
  app.add_option("--max-connections", limits.max_connections, "The most open connections")
      ->default_str("")
      ->check(CLI::Range(1, 1 << 20).description(""));
  app.add_option("--max-elements", limits.max_elements, "The most elements in a view")
      ->check(CLI::Range(int64_t{1}, std::numeric_limits<int64_t>::max()).description(""));
  AddSeconds(app, "--idle-timeout", limits.idle_timeout,
             "How long a stream may wait for its client to send or to read", /*least=*/0.001);
}

void AddSecurityFlags(CLI::App& app, security::Options& options) {
  AddPath(app, "--tls-cert", options.tls_cert, "file",
          "Use TLS, with this certificate chain in PEM");
  AddPath(app, "--tls-key", options.tls_key, "file", "Its private key");
  AddPath(app, "--tls-client-ca", options.tls_client_ca, "file",
          "Let in only clients with a certificate from one of these authorities");
  AddPath(app, "--token-file", options.token_file, "file",
          "Let in only calls with one of these bearer tokens, one a line");
  app.add_flag("--allow-unauthenticated", options.allow_unauthenticated,
               "Listen beyond loopback with neither tokens nor client certificates");
}

void AddMonitoringFlags(CLI::App& app, Flags& flags) {
  app.add_option("--health-listen", flags.server.health_listen,
                 "Also answer gRPC health checks here, with no TLS")
      ->type_name("HOST:PORT");
  app.add_option("--metrics-listen", flags.server.metrics_listen,
                 "Serve Prometheus metrics here, at /metrics")
      ->type_name("HOST:PORT");
  AddChoice(app, "--log-level", flags.log_level,
            {{"debug", spdlog::level::debug},
             {"info", spdlog::level::info},
             {"warn", spdlog::level::warn},
             {"error", spdlog::level::err}},
            "debug adds a line for each call");
  AddChoice(app, "--log-format", flags.log_format,
            {{"text", LogFormat::kText}, {"json", LogFormat::kJson}},
            "json writes one object a line");
}

std::string VariableOf(const CLI::Option& option) {
  return "REDUCED_" +
         absl::AsciiStrToUpper(absl::StrReplaceAll(option.get_single_name(), {{"-", "_"}}));
}

// CLI11's own reading of the environment passes over a bad value in silence.
bool ReadEnvironment(CLI::App& app, std::vector<std::string>& variables) {
  for (CLI::Option* option : app.get_options()) {
    if (option->count() > 0 || option == app.get_help_ptr() || option == app.get_version_ptr())
      continue;
    const std::string variable = VariableOf(*option);
    const char* const value = std::getenv(variable.c_str());
    if (value == nullptr) continue;
    try {
      option->add_result(std::string(value))->run_callback();
    } catch (const CLI::ParseError& error) {
      std::cerr << variable << ": " << EscapeForTerminal(error.what()) << '\n';
      return false;
    }
    variables.push_back(variable);
  }
  return true;
}

}  // namespace

std::optional<int> ParseFlags(int argc, const char* const* argv, Flags& flags) {
  CLI::App app("Serves tensor reductions over gRPC.", "reduced");
  app.set_version_flag("--version", "reduced " + std::string(kVersion),
                       "Print the version and exit");
  app.footer(
      "Limits that show no default are fitted to the memory of the host or its control group.\n"
      "Each flag is also read from the environment: --max-calls as REDUCED_MAX_CALLS. The command "
      "line wins.");
  app.option_defaults()->always_capture_default();
  AddServingFlags(app, flags.server);
  AddExitFlag(app, flags.exit_with_fd);
  app.option_defaults()->group("LIMITS");
  AddLimitFlags(app, flags.server.limits);
  app.option_defaults()->group("ACCUMULATORS");
  AddAccumulatorFlags(app, flags.server.accumulators);
  app.option_defaults()->group("SECURITY");
  AddSecurityFlags(app, flags.server.security);
  app.option_defaults()->group("MONITORING");
  AddMonitoringFlags(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }
  if (!ReadEnvironment(app, flags.variables)) return kUsageError;
  accumulators::Options& accumulators = flags.server.accumulators;
  accumulators.state_dir_is_default = accumulators.state_dir.empty();
  if (accumulators.state_dir == "none") accumulators.state_dir.clear();
  if (accumulators.state_dir_is_default)
    accumulators.state_dir = DefaultStateDir(flags.server.listen);
  return std::nullopt;
}

}  // namespace tensorreduce
