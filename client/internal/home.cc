#include "client/internal/home.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tensorreduce::client_internal {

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

LinkPtr Home::link() {
  const absl::MutexLock lock(mutex_);
  return link_;
}

absl::StatusOr<std::vector<Address>> Home::Candidates(const LinkPtr& old, const Address& name,
                                                      const std::vector<std::string>& hosts) {
  if (hosts.empty()) {
    return absl::UnavailableError(
        absl::StrCat("can't reach a server at ", name.ToString(), "; the name doesn't resolve"));
  }
  std::vector<Address> all;
  for (const std::string& host : std::set(hosts.begin(), hosts.end()))
    all.push_back({host, name.port});
  std::ranges::stable_sort(all, {}, &Address::is_ipv6);
  const auto ipv6 = std::ranges::count_if(all, &Address::is_ipv6);
  if (ipv6 > 1 || std::ssize(all) - ipv6 > 1) several_ = true;

  if (old == nullptr) return all;
  const Address& home = old->target.dialed;
  if (std::ranges::count(all, home) > 0) return std::vector{home};
  // The name has always meant one server, which has moved.
  if (!several_) return all;
  return absl::UnavailableError(absl::StrCat(
      "the replica at ", home.ToString(),
      " holds this client's stored tensors and accumulators, and is no longer among those of ",
      name.ToString(), "; for those, give the stable address of one replica"));
}

LinkPtr Home::Replace(const LinkPtr& old, LinkPtr fresh) {
  const absl::MutexLock lock(mutex_);
  if (link_ == old) link_ = std::move(fresh);
  return link_;
}

}  // namespace tensorreduce::client_internal
