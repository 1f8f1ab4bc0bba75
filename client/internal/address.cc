#include "client/internal/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensorreduce::client_internal {
namespace {

std::optional<Address> ParseAddress(std::string_view text) {
  if (absl::ConsumePrefix(&text, "unix:")) {
    // gRPC's own spelling is unix:///PATH.
    while (text.starts_with("//")) text.remove_prefix(1);
    if (text.empty() || text.size() >= sizeof(sockaddr_un::sun_path)) return std::nullopt;
    return Address{std::string(text)};
  }
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::string_view host = text.substr(0, colon);
  const std::string_view digits = text.substr(colon + 1);
  const bool ipv6 = host.starts_with('[') && host.ends_with(']');
  if (ipv6) host = host.substr(1, host.size() - 2);
  const std::string_view punctuation = ipv6 ? ":.%" : ".-_";
  const auto fits_host = [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(punctuation, c);
  };
  int port = 0;
  if (host.empty() || !std::ranges::all_of(host, fits_host) ||
      !std::ranges::all_of(digits, absl::ascii_isdigit) || !absl::SimpleAtoi(digits, &port) ||
      port < 1 || port > 65535) {
    return std::nullopt;
  }
  return Address{std::string(host), port};
}

}  // namespace

bool Address::IsName() const {
  in_addr unused;
  return !is_socket() && !is_ipv6() && inet_pton(AF_INET, host.c_str(), &unused) != 1;
}

bool Address::IsLoopback() const {
  if (is_socket()) return true;
  if (in6_addr ip; inet_pton(AF_INET6, host.c_str(), &ip) == 1) return IN6_IS_ADDR_LOOPBACK(&ip);
  return absl::EqualsIgnoreCase(host, "localhost") || (!IsName() && host.starts_with("127."));
}

std::string Address::ToString() const {
  if (is_socket()) return "unix:" + host;
  return is_ipv6() ? absl::StrCat("[", host, "]:", port) : absl::StrCat(host, ":", port);
}

// With the scheme spelled out, gRPC can't take a host's name for one.
std::string Address::Uri(std::string_view dns_server) const {
  std::string uri = is_socket() ? "unix:" : absl::StrCat("dns://", dns_server, "/");
  for (const unsigned char c : is_socket() ? host : ToString()) {
    if (absl::ascii_isalnum(c) || absl::StrContains("/.:-_[]", c)) {
      uri += static_cast<char>(c);
    } else {
      absl::StrAppend(&uri, "%", absl::Hex(c, absl::kZeroPad2));
    }
  }
  return uri;
}

absl::StatusOr<std::vector<Address>> ParseAddresses(std::string_view text) {
  std::vector<Address> addresses;
  for (const std::string_view one : absl::StrSplit(text, ',')) {
    const std::optional<Address> address = ParseAddress(absl::StripAsciiWhitespace(one));
    if (!address) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the server's address is \"", absl::CHexEscape(text),
          "\"; it must be HOST:PORT, such as 127.0.0.1:50051, or unix:PATH with a path of up to "
          "107 bytes, or several with commas between"));
    }
    if (std::ranges::count(addresses, *address) == 0) addresses.push_back(*address);
  }
  return addresses;
}

std::vector<std::string> LookUp(const std::string& host) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<std::string> hosts;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> text;
    if (getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      hosts.emplace_back(text.data());
    }
  }
  return hosts;
}

}  // namespace tensorreduce::client_internal
