#include "server/listen_address.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// Returns errno, or 0.
int TryBind(const addrinfo& address) {
  const int descriptor = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return errno;
  // As gRPC does, so that the closing connections of an earlier server are no obstacle.
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const int error = bind(descriptor, address.ai_addr, address.ai_addrlen) == 0 ? 0 : errno;
  close(descriptor);
  return error;
}

// A name may have an address that this host can't use, such as ::1 with IPv6 turned off.
int TryBindAll(const addrinfo* addresses) {
  bool bound = false;
  int error = 0;
  for (const addrinfo* address = addresses; address != nullptr; address = address->ai_next) {
    error = TryBind(*address);
    if (error == EADDRINUSE) return error;
    bound = bound || error == 0;
  }
  return bound ? 0 : error;
}

bool OnLoopback(const addrinfo& address) {
  if (address.ai_family == AF_INET) {
    const in_addr ip = reinterpret_cast<const sockaddr_in*>(address.ai_addr)->sin_addr;
    return ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  const in6_addr& ip = reinterpret_cast<const sockaddr_in6*>(address.ai_addr)->sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&ip) ||
         (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[12] == IN_LOOPBACKNET);
}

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

// By itself gRPC replaces any socket at the path, even a live server's, and opens the new one to
// whoever the umask allows.
absl::Status BindSocket(const std::string& path, absl::FunctionRef<void()> bind) {
  // Two servers that start together would otherwise both find the path unused.
  const std::string lock_path = path + ".starting";
  const int lock = open(lock_path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (lock < 0) return Refusal(errno);
  const absl::Cleanup closer = [lock] { close(lock); };
  if (flock(lock, LOCK_EX | LOCK_NB) != 0)
    return Refusal(errno == EWOULDBLOCK ? EADDRINUSE : errno);
  const absl::Cleanup undo = [&lock_path, earlier = umask(S_IRWXG | S_IRWXO)] {
    umask(earlier);
    unlink(lock_path.c_str());
  };
  TR_RETURN_IF_ERROR(CheckUnused(path));
  bind();
  return absl::OkStatus();
}

std::string CantListen(std::string_view address, std::string_view why) {
  return absl::StrCat("can't listen on \"", absl::CHexEscape(address), "\": ", why);
}

}  // namespace

absl::StatusOr<ListenAddress> ListenAddress::Resolve(std::string_view address) {
  const size_t colon = address.rfind(':');
  const std::string_view host = address.substr(0, colon);
  std::string_view name = host;
  const bool bracketed = absl::ConsumePrefix(&name, "[") && absl::ConsumeSuffix(&name, "]");
  int port = 0;
  if (colon == std::string_view::npos || name.empty() ||
      (!bracketed && host.find_first_of(":[") != std::string_view::npos) ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 0 || port > 65535) {
    return absl::InvalidArgumentError(CantListen(
        address,
        "it must be HOST:PORT with a port of 0 to 65535, as in 127.0.0.1:50051 or [::1]:0"));
  }

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(std::string(name).c_str(), absl::StrCat(port).c_str(), &hints, &found)) {
    return absl::UnavailableError(CantListen(address, gai_strerror(error)));
  }
  ListenAddress resolved;
  resolved.text_ = address;
  resolved.found_.reset(found, freeaddrinfo);
  return resolved;
}

absl::StatusOr<ListenAddress> ListenAddress::ResolveOrSocket(std::string_view address) {
  std::string_view path = address;
  if (!absl::ConsumePrefix(&path, "unix:")) return Resolve(address);
  // gRPC's own spelling is unix:///PATH.
  while (path.starts_with("//")) path.remove_prefix(1);
  // Clients would take a comma for the end of the address.
  if (path.empty() || path.size() >= sizeof(sockaddr_un::sun_path) ||
      path.find(',') != std::string_view::npos) {
    return absl::InvalidArgumentError(
        CantListen(address, "a socket's path must have 1 to 107 bytes, and no comma"));
  }
  ListenAddress resolved;
  resolved.text_ = address;
  resolved.socket_path_ = path;
  return resolved;
}

bool ListenAddress::IsLoopback() const {
  for (const addrinfo* address = found_.get(); address != nullptr; address = address->ai_next) {
    if (!OnLoopback(*address)) return false;
  }
  return true;
}

absl::Status ListenAddress::CheckFree() const {
  const int error = TryBindAll(found_.get());
  if (error == 0) return absl::OkStatus();
  return absl::UnavailableError(CantListen(text_, std::generic_category().message(error)));
}

absl::Status ListenAddress::Bind(absl::FunctionRef<void()> bind) const {
  if (socket_path_.empty()) {
    TR_RETURN_IF_ERROR(CheckFree());
    bind();
    return absl::OkStatus();
  }
  const absl::Status bound = BindSocket(socket_path_, bind);
  return bound.ok() ? bound : absl::UnavailableError(CantListen(text_, bound.message()));
}

std::string ListenAddress::Uri() const {
  return socket_path_.empty() ? text_ : "unix:" + absl::StrReplaceAll(socket_path_, {{"%", "%25"}});
}

std::string ListenAddress::WithPort(int port) const {
  if (!socket_path_.empty()) return text_;
  return absl::StrCat(text_.substr(0, text_.rfind(':') + 1), port);
}

}  // namespace tensorreduce
