// The addresses that a caller gives a client.
//
//   TR_ASSIGN_OR_RETURN(const std::vector<Address> addresses, ParseAddresses("a:1,[::1]:2"));

#ifndef TENSORREDUCE_CLIENT_INTERNAL_ADDRESS_H_
#define TENSORREDUCE_CLIENT_INTERNAL_ADDRESS_H_

#include <compare>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tensorreduce::client_internal {

struct Address {
  // A name or an IP address, without brackets. With no port, the path of a Unix socket.
  std::string host;
  int port = 0;

  bool is_socket() const { return port == 0; }
  bool is_ipv6() const { return host.find(':') != std::string::npos; }
  // Whether the host has to be looked up.
  bool IsName() const;
  // By its text alone: a name other than "localhost" could come to mean anything.
  bool IsLoopback() const;
  // HOST:PORT or unix:PATH.
  std::string ToString() const;
  // As a target of gRPC's.
  std::string Uri(std::string_view dns_server) const;

  auto operator<=>(const Address&) const = default;
};

// One address or more, with commas between. Repeats are dropped.
absl::StatusOr<std::vector<Address>> ParseAddresses(std::string_view text);

// The IP addresses that the system has for a name. Empty if the lookup fails.
std::vector<std::string> LookUp(const std::string& host);

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_ADDRESS_H_
