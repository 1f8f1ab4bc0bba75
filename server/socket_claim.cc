#include "server/socket_claim.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::Status Refusal(int error) {
  return absl::UnavailableError(std::generic_category().message(error));
}

absl::Status CheckUnused(const std::string& path) {
  struct stat found{};
  if (lstat(path.c_str(), &found) != 0) return errno == ENOENT ? absl::OkStatus() : Refusal(errno);
  if (!S_ISSOCK(found.st_mode)) return absl::UnavailableError("a file that is no socket is there");

  // A server whose queue is full would block the probe, and so gives EAGAIN.
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (probe < 0) return Refusal(errno);
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const bool live =
      connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 || errno == EAGAIN;
  const int error = live ? EADDRINUSE : errno;
  close(probe);
  return error == ECONNREFUSED ? absl::OkStatus() : Refusal(error);
}

}  // namespace

absl::StatusOr<std::unique_ptr<SocketClaim>> SocketClaim::Take(const std::string& path) {
  // Two servers that start together would otherwise both find the path unused.
  std::string lock_path = path + ".starting";
  const int lock = open(lock_path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (lock < 0) return Refusal(errno);
  if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
    const int error = errno == EWOULDBLOCK ? EADDRINUSE : errno;
    close(lock);
    return Refusal(error);
  }
  std::unique_ptr<SocketClaim> claim(new SocketClaim(std::move(lock_path), lock));
  TR_RETURN_IF_ERROR(CheckUnused(path));
  return claim;
}

SocketClaim::SocketClaim(std::string lock_path, int lock)
    : lock_path_(std::move(lock_path)), lock_(lock), earlier_umask_(umask(S_IRWXG | S_IRWXO)) {}

SocketClaim::~SocketClaim() {
  umask(earlier_umask_);
  unlink(lock_path_.c_str());
  close(lock_);
}

}  // namespace tensorreduce
