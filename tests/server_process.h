// A `reduced` of one's own, on a free port of loopback.
//
//   TR_ASSIGN_OR_RETURN(auto server, ServerProcess::Start("server/reduced", {"--backend", "cpu"}));
//   TR_ASSIGN_OR_RETURN(const Client client, Client::Connect(server->address()));

#ifndef TENSORREDUCE_TESTS_SERVER_PROCESS_H_
#define TENSORREDUCE_TESTS_SERVER_PROCESS_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tensorreduce {

class ServerProcess {
 public:
  // Returns once it listens, or with its log if it ends first. It is killed if the calling thread
  // ends before it. `flags` may hold a --listen, such as the address of an earlier server.
  // Without a --state-dir, it keeps its accumulators in memory.
  static absl::StatusOr<std::unique_ptr<ServerProcess>> Start(const std::string& program,
                                                              std::vector<std::string> flags);
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess();

  // Sends SIGKILL and waits. An error, with the log, if it had ended by itself.
  absl::Status Kill();

  void Signal(int signal) const;
  // Waits for it to exit, and returns its exit status. An error, with the log, if a signal ended it
  // or it is still there after two minutes.
  absl::StatusOr<int> Wait();
  // Sends SIGTERM and waits. An error, with the log, unless it exits with 0.
  absl::Status Stop();

  pid_t pid() const { return pid_; }
  const std::string& address() const { return address_; }
  // Empty without the flag.
  std::string health_address() const { return AddressAfter("health on "); }
  std::string metrics_address() const { return AddressAfter("metrics on "); }
  std::string Log() const;
  // Waits until the log holds `text` so many times. An error, with the log, after two minutes.
  absl::Status AwaitLog(std::string_view text, int times = 1) const;
  // The most memory that it has had resident. Where the system keeps no peak, as in some sandboxes,
  // it is what is resident now.
  int64_t PeakResidentBytes() const;

 private:
  ServerProcess() = default;
  std::string AddressAfter(std::string_view words) const;

  int log_ = -1;
  pid_t pid_ = -1;
  std::string address_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TESTS_SERVER_PROCESS_H_
