#include "client/cli/run.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <utility>
#include <variant>

#include "client/cli/commands/subcommand.h"
#include "client/cli/exit_code.h"
#include "client/cli/options/arguments.h"
#include "client/cli/options/security.h"
#include "client/cli/rendering/text.h"
#include "proto/error_reason.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

// `bazel run` starts a program in its runfiles, but the user means paths from where they typed.
absl::Status EnterCallersDirectory() {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  if (directory == nullptr || *directory == '\0' || chdir(directory) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "can't enter BUILD_WORKING_DIRECTORY");
}

// Each shard of a checkpoint stays open, and the usual soft limit is 1,024.
void AllowManyOpenFiles() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::Status Dispatch(const Command& command, Session& session) {
  TR_RETURN_IF_ERROR(EnterCallersDirectory());
  AllowManyOpenFiles();
  TR_RETURN_IF_ERROR(command.subcommand->run(command, session));
  return session.Flush();
}

// Adds what the command line could do about an error from the client or the server.
absl::Status WithAdvice(const Command& command, const absl::Status& error) {
  if (const std::string_view advice = SecurityAdvice(command.credentials, error); !advice.empty()) {
    return Advised(error, advice);
  }
  if (absl::IsDeadlineExceeded(error) && command.timeout) {
    return Advised(error, "raise --timeout, or leave it out");
  }
  if (const std::string limit = LimitOf(error);
      command.server.empty() && (limit == "max-memory-bytes" || limit == "max-device-bytes")) {
    return Advised(error,
                   "that flag is `reduced`'s: start one with a higher limit, and give --server");
  }
  const bool could_embed =
      !command.server.empty() && !command.files.empty() && Takes(*command.subcommand, "--backend");
  if (absl::IsUnavailable(error) && could_embed) {
    return Advised(error, "without --server, the work is done in this process");
  }
  return error;
}

}  // namespace

int Run(std::vector<std::string> arguments, const Streams& streams, const Embedder& embed,
        Lender* lender) {
  const absl::StatusOr<std::variant<Command, Help>> parsed = ParseArguments(std::move(arguments));
  if (!parsed.ok()) {
    streams.err << MessageLine(parsed.status().message());
    return kWrongCommandLine;
  }
  if (const Help* help = std::get_if<Help>(&*parsed)) {
    streams.out << help->text;
    return EXIT_SUCCESS;
  }
  const Command& command = std::get<Command>(*parsed);
  Session session(command, streams, embed, lender);
  const absl::Status status = Dispatch(command, session);
  if (!status.ok()) session.Note(WithAdvice(command, status).message());
  return ExitCode(status, command.detailed_exit_codes);
}

}  // namespace tensorreduce::cli
