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
#include <vector>

#include "absl/status/statusor.h"

namespace tensorreduce {

class ServerProcess {
 public:
  // Returns once it listens, or with its log if it ends first. It is killed if the calling thread
  // ends before it.
  static absl::StatusOr<std::unique_ptr<ServerProcess>> Start(const std::string& program,
                                                              std::vector<std::string> flags);
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess();

  // Sends SIGKILL and waits. An error, with the log, if it had ended by itself.
  absl::Status Kill();

  const std::string& address() const { return address_; }
  std::string Log() const;
  // The most memory that it has had resident. Where the system keeps no peak, as in some sandboxes,
  // it is what is resident now.
  int64_t PeakResidentBytes() const;

 private:
  ServerProcess() = default;

  int log_ = -1;
  pid_t pid_ = -1;
  std::string address_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TESTS_SERVER_PROCESS_H_
