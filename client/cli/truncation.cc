#include "client/cli/truncation.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "client/cli/text.h"

namespace tensorreduce::cli {
namespace {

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

std::optional<struct stat> Describe(const std::string& path) {
  struct stat info{};
  const int result = path == "-" ? fstat(STDIN_FILENO, &info) : stat(path.c_str(), &info);
  return result == 0 && S_ISREG(info.st_mode) ? std::optional(info) : std::nullopt;
}

}  // namespace

void ExitOnLostPages() {
  struct sigaction action{};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

TruncationWatch::TruncationWatch(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (const std::optional<struct stat> info = Describe(path)) files_.emplace_back(path, *info);
  }
}

absl::Status TruncationWatch::Check() const {
  for (const auto& [path, before] : files_) {
    // A file that was replaced by name, as an output replaces one, is still whole where it is
    // mapped.
    const std::optional<struct stat> now = Describe(path);
    if (now && now->st_ino == before.st_ino && now->st_size < before.st_size) {
      return About(path == "-" ? "standard input" : path,
                   absl::AbortedError("became shorter while it was read"));
    }
  }
  return absl::OkStatus();
}

}  // namespace tensorreduce::cli
