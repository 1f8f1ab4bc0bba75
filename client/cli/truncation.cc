#include "client/cli/truncation.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string_view>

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

}  // namespace

void ExitOnLostPages() {
  struct sigaction action{};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace tensorreduce::cli
