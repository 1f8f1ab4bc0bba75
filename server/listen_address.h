// Checks an address before gRPC binds it. gRPC gives its caller no reason for a failure, takes a
// missing port as 443, and is content with one of a name's addresses when another is in use.
//
//   TR_ASSIGN_OR_RETURN(const ListenAddress address, ListenAddress::Resolve("localhost:0"));
//   TR_RETURN_IF_ERROR(address.CheckFree());

#ifndef TENSORREDUCE_SERVER_LISTEN_ADDRESS_H_
#define TENSORREDUCE_SERVER_LISTEN_ADDRESS_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct addrinfo;

namespace tensorreduce {

class ListenAddress {
 public:
  // Binds nothing. What is not HOST:PORT is INVALID_ARGUMENT, and an unknown name UNAVAILABLE.
  static absl::StatusOr<ListenAddress> Resolve(std::string_view address);
  // The same, but it takes unix:PATH too.
  static absl::StatusOr<ListenAddress> ResolveOrSocket(std::string_view address);

  // Whether only this machine can reach the socket, or every one of the host's addresses.
  bool IsLoopback() const;
  // UNAVAILABLE, with the system's reason, if it can't be bound now.
  absl::Status CheckFree() const;
  // Calls `bind`, which has gRPC bind the address, if the port is free or nobody listens on the
  // socket. Otherwise as CheckFree. A socket is made for this user alone.
  absl::Status Bind(absl::FunctionRef<void()> bind) const;

  const std::string& text() const { return text_; }
  // As gRPC must be given it.
  std::string Uri() const;
  // HOST:`port`, or unix:PATH.
  std::string WithPort(int port) const;

 private:
  ListenAddress() = default;

  std::string text_;
  // One of these two is set.
  std::shared_ptr<addrinfo> found_;
  std::string socket_path_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_LISTEN_ADDRESS_H_
