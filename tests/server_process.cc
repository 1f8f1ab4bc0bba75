#include "tests/server_process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace tensorreduce {

absl::StatusOr<std::unique_ptr<ServerProcess>> ServerProcess::Start(
    const std::string& program, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {program, "--listen", "127.0.0.1:0"});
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

  constexpr std::string_view kReady = "listening on ";
  for (const absl::Time deadline = absl::Now() + absl::Minutes(5); absl::Now() < deadline;) {
    const std::string said = server->Log();
    const size_t start = said.find(kReady);
    if (const size_t end = said.find('\n', start); end != std::string::npos) {
      server->address_ = said.substr(start + kReady.size(), end - start - kReady.size());
      return server;
    }
    if (waitpid(pid, nullptr, WNOHANG) == pid) {
      server->pid_ = -1;
      break;
    }
    absl::SleepFor(absl::Milliseconds(5));
  }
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
