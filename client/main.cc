// reducectl: reduces, scans and checks tensors, on a server or on one embedded in this process.

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <memory>
#include <string_view>

#include "absl/log/globals.h"
#include "absl/time/time.h"
#include "client/cli/run.h"
#include "client/cli/truncation.h"
#include "server/server.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

ServerOptions EmbeddedOptions(std::string_view backend) {
  ServerOptions options;
  options.listen = "";
  // These limits guard a server against other people's calls, and here there are none.
  options.limits.max_message_bytes = kHighestMessageLimit;
  options.limits.max_elements = std::numeric_limits<int64_t>::max();
  options.limits.idle_timeout = absl::InfiniteDuration();
  options.streams = 1;
  if (backend == "cuda") options.backend = BackendChoice::kCuda;
  if (backend == "cpu") options.backend = BackendChoice::kCpu;
  return options;
}

bool StderrIsTerminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

int Main(int argc, char** argv) {
  // gRPC would log a lost connection or a failed handshake, which the call's error reports.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  cli::ExitOnLostPages();
  std::unique_ptr<Server> server;
  return cli::Run(
      {argv + 1, argv + argc}, {std::cout, std::cerr, StderrIsTerminal()},
      [&](std::string_view backend, const ClientOptions& options) -> absl::StatusOr<Client> {
        TR_ASSIGN_OR_RETURN(server, Server::Start(EmbeddedOptions(backend)));
        return Client(server->InProcessChannel(), options);
      });
}

}  // namespace
}  // namespace tensorreduce

int main(int argc, char** argv) { return tensorreduce::Main(argc, argv); }
