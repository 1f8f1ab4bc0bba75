// reducectl: reduces or scans a .npy file, on a server or on one embedded in this process.

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string_view>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "client/arguments.h"
#include "client/client.h"
#include "client/output.h"
#include "client/request.h"
#include "server/server.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr int kUsageError = 2;

// `bazel run` starts a program in its runfiles, but the user means paths from where they typed.
absl::Status EnterCallersDirectory() {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  if (directory == nullptr || *directory == '\0' || chdir(directory) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "can't enter BUILD_WORKING_DIRECTORY");
}

absl::Status Call(const Client& client, const Command& command, const Request& request) {
  const auto report = [&](const v1::Execution& execution) {
    if (command.verbose) std::cerr << MessageLine(Describe(execution));
  };
  return std::visit(
      absl::Overload(
          [&](const v1::ReduceRequest& reduce) -> absl::Status {
            TR_ASSIGN_OR_RETURN(const v1::ReduceResponse response, client.Reduce(reduce));
            report(response.execution());
            return Deliver(command, response.output(), response.state(), std::cout);
          },
          [&](const v1::ScanRequest& scan) -> absl::Status {
            TR_ASSIGN_OR_RETURN(const v1::ScanResponse response, client.Scan(scan));
            report(response.execution());
            return Deliver(command, response.output(), v1::State(), std::cout);
          },
          [&](const v1::MergeRequest& merge) -> absl::Status {
            TR_ASSIGN_OR_RETURN(const v1::MergeResponse response, client.Merge(merge));
            return Deliver(command, response.output(), response.state(), std::cout);
          }),
      request);
}

absl::Status CallEmbedded(const ClientOptions& client_options, const Command& command,
                          const Request& request) {
  ServerOptions options{
      .listen = "", .limits = {.max_message_bytes = kHighestMessageLimit}, .streams = 1};
  if (command.backend == "cuda") options.backend = BackendChoice::kCuda;
  if (command.backend == "cpu") options.backend = BackendChoice::kCpu;
  TR_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(options));
  absl::Status status = Call(Client(server->InProcessChannel(), client_options), command, request);

  // The server's message points to a flag of `reduced`, which would not help here.
  constexpr std::string_view kFlag = " (--max-message-bytes)";
  std::string_view message = status.message();
  if (!message.ends_with(kFlag)) return status;
  message.remove_suffix(kFlag.size());
  return absl::ResourceExhaustedError(
      absl::StrCat(message, ", since a message carries less than 2 GiB; work in pieces"));
}

absl::Status Run(const Command& command) {
  TR_RETURN_IF_ERROR(EnterCallersDirectory());
  TR_ASSIGN_OR_RETURN(const Request request, BuildRequest(command));
  ClientOptions options;
  if (command.timeout_seconds) {
    options.call_timeout = absl::Seconds(*command.timeout_seconds);
    options.connect_timeout = std::min(options.connect_timeout, options.call_timeout);
  }
  if (command.server.empty()) return CallEmbedded(options, command, request);
  TR_ASSIGN_OR_RETURN(const Client client, Client::Connect(command.server, options));
  return Call(client, command, request);
}

int Main(int argc, char** argv) {
  const absl::StatusOr<std::variant<Command, Help>> parsed =
      ParseArguments({argv + 1, argv + argc});
  if (!parsed.ok()) {
    std::cerr << MessageLine(parsed.status().message());
    return kUsageError;
  }
  if (const Help* help = std::get_if<Help>(&*parsed)) {
    std::cout << help->text;
    return EXIT_SUCCESS;
  }
  const absl::Status status = Run(std::get<Command>(*parsed));
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << MessageLine(status.message());
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace tensorreduce

int main(int argc, char** argv) { return tensorreduce::Main(argc, argv); }
