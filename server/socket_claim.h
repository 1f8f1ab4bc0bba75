// Makes it safe for gRPC to bind a Unix socket. By itself gRPC replaces any socket at the path,
// even a live server's, and opens the new one to whoever the umask allows.
//
//   TR_ASSIGN_OR_RETURN(const auto claim, SocketClaim::Take("/run/reduced.sock"));
//   server = builder.BuildAndStart();

#ifndef TENSORREDUCE_SERVER_SOCKET_CLAIM_H_
#define TENSORREDUCE_SERVER_SOCKET_CLAIM_H_

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace tensorreduce {

// While it lives, no other server can claim the path, and whatever this process creates is for its
// user alone.
class SocketClaim {
 public:
  // UNAVAILABLE, with only the cause, unless `path` is free or is a socket that nobody listens on.
  static absl::StatusOr<std::unique_ptr<SocketClaim>> Take(const std::string& path);
  SocketClaim(const SocketClaim&) = delete;
  SocketClaim& operator=(const SocketClaim&) = delete;
  ~SocketClaim();

 private:
  SocketClaim(std::string lock_path, int lock);

  const std::string lock_path_;
  const int lock_;
  const mode_t earlier_umask_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_SOCKET_CLAIM_H_
