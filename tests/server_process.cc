#include "tests/server_process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"

namespace tensorreduce {
namespace {

// False if `done` never holds within `patience`.
bool Await(absl::FunctionRef<bool()> done, absl::Duration patience = absl::Minutes(2)) {
  for (const absl::Time deadline = absl::Now() + patience; !done();) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return true;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ServerProcess>> ServerProcess::Start(
    const std::string& program, std::vector<std::string> flags) {
  if (std::ranges::none_of(flags, [](const auto& flag) { return flag.starts_with("--listen"); }))
    flags.insert(flags.begin(), {"--listen", "127.0.0.1:0"});
  flags.insert(flags.begin(), program);
  // The default folder is the user's own.
  if (program.ends_with("reduced") && std::getenv("REDUCED_STATE_DIR") == nullptr &&
      std::ranges::none_of(flags, [](const auto& flag) { return flag.starts_with("--state-dir"); }))
    flags.insert(flags.end(), {"--state-dir", "none"});
  std::vector<char*> arguments(flags.size() + 1);
  for (size_t i = 0; i < flags.size(); ++i) arguments[i] = flags[i].data();

  std::unique_ptr<ServerProcess> server(new ServerProcess);
  std::FILE* const log = std::tmpfile();
  if (log == nullptr) return absl::ErrnoToStatus(errno, "can't make a log file");
  server->log_ = dup(fileno(log));
  std::fclose(log);
  // Unlike fork, this runs none of gRPC's handlers and copies no page tables.
  const pid_t pid = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(server->log_, STDERR_FILENO);
    execv(arguments[0], arguments.data());
    _exit(127);
  }
  if (pid < 0) return absl::ErrnoToStatus(errno, "can't start a process");
  server->pid_ = pid;

  Await(
      [&] {
        server->address_ = server->AddressAfter("listening on ");
        if (server->address_.empty() && waitpid(pid, nullptr, WNOHANG) == pid) server->pid_ = -1;
        return !server->address_.empty() || server->pid_ < 0;
      },
      absl::Minutes(5));
  if (!server->address_.empty()) return server;
  return absl::UnavailableError(absl::StrCat(program, " never listened; it said: ", server->Log()));
}

ServerProcess::~ServerProcess() {
  Kill().IgnoreError();
  if (log_ >= 0) close(log_);
}

absl::Status ServerProcess::Kill() {
  const pid_t pid = std::exchange(pid_, -1);
  if (pid < 0) return absl::OkStatus();
  int status = 0;
  kill(pid, SIGKILL);
  waitpid(pid, &status, 0);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("the server ended with status ", status, ": ", Log()));
}

void ServerProcess::Signal(int signal) const {
  if (pid_ > 0) kill(pid_, signal);
}

absl::StatusOr<int> ServerProcess::Wait() {
  if (pid_ < 0) return absl::FailedPreconditionError("the server has already ended");
  int status = 0;
  if (!Await([&] { return waitpid(pid_, &status, WNOHANG) == pid_; }))
    return absl::DeadlineExceededError(absl::StrCat("the server never ended: ", Log()));
  pid_ = -1;
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  return absl::InternalError(
      absl::StrCat("signal ", WTERMSIG(status), " ended the server: ", Log()));
}

absl::Status ServerProcess::Stop() {
  Signal(SIGTERM);
  const absl::StatusOr<int> status = Wait();
  if (!status.ok() || *status == 0) return status.status();
  return absl::InternalError(absl::StrCat("the server exited with ", *status, ": ", Log()));
}

// The line may be text or JSON.
std::string ServerProcess::AddressAfter(std::string_view words) const {
  const std::string said = Log();
  const size_t start = said.find(words);
  const size_t end = said.find_first_of("\"\n", start);
  if (end == std::string::npos) return "";
  return said.substr(start + words.size(), end - start - words.size());
}

absl::Status ServerProcess::AwaitLog(std::string_view text, int times) const {
  const auto said = [&] {
    const std::vector<std::string> between = absl::StrSplit(Log(), text);
    return std::ssize(between) > times;
  };
  if (Await(said)) return absl::OkStatus();
  return absl::DeadlineExceededError(absl::StrCat("the server never said \"", text, "\": ", Log()));
}

std::string ServerProcess::Log() const {
  std::string text;
  std::array<char, 4096> block;
  for (ssize_t size = 0; (size = pread(log_, block.data(), block.size(), std::ssize(text))) > 0;)
    text.append(block.data(), size);
  return text;
}

int64_t ServerProcess::PeakResidentBytes() const {
  std::ifstream status(absl::StrCat("/proc/", pid_, "/status"));
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (int64_t size = 0; (word == "VmHWM:" || word == "VmRSS:") && status >> size)
      kibibytes = std::max(kibibytes, size);
  }
  return kibibytes * 1024;
}

}  // namespace tensorreduce
