#include "client/internal/connections.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/internal/diagnosis.h"
#include "tensor/status_macros.h"

namespace tensorreduce::client_internal {
namespace {

// How long an address in a list keeps its turn while it connects.
constexpr absl::Duration kHeadStart = absl::Milliseconds(250);
// After this, a name's link that is still connecting may be dialing an address that is out of date.
constexpr absl::Duration kStuck = absl::Seconds(1);
// How long an answer shows that its replica is there to move to.
constexpr absl::Duration kRecent = absl::Seconds(10);

// Waits only for a connection that this starts, so a silent replica delays just one call.
bool ConnectsSoon(const Link& link, absl::Duration timeout = kHeadStart) {
  const grpc_connectivity_state state = link.state();
  if (state != GRPC_CHANNEL_IDLE) return state == GRPC_CHANNEL_READY;
  return link.Await(absl::Now() + std::min(timeout, kHeadStart));
}

// On a channel that failed to connect, any call ends at once and tells why.
std::string CauseOfFailure(const Link& link, absl::Duration timeout) {
  if (!link.failed()) return "no answer in " + absl::FormatDuration(timeout);
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  v1::ServerInfo unused;
  return link.stub->GetServerInfo(&context, {}, &unused).error_message();
}

// Of the errors of several addresses, one that says what is wrong with security tells the most.
void KeepMostTelling(absl::Status& kept, const absl::Status& error) {
  if (kept.ok() || (!DiagnosisOf(kept) && DiagnosisOf(error))) kept = error;
}

}  // namespace

// Clients that make one call each must not all start with the same address.
Connections::Connections(std::string_view text, std::vector<Address> addresses, NameService names,
                         std::unique_ptr<Secrets> secrets)
    : text_(text),
      addresses_(std::move(addresses)),
      names_(std::move(names)),
      secrets_(std::move(secrets)),
      turn_(std::random_device()()) {}

absl::StatusOr<std::shared_ptr<Connections>> Connections::To(std::string_view address,
                                                             const Credentials& credentials,
                                                             const NameService& names) {
  TR_ASSIGN_OR_RETURN(const std::vector<Address> addresses, ParseAddresses(address));
  TR_ASSIGN_OR_RETURN(std::unique_ptr<Secrets> secrets, Secrets::Load(credentials, addresses));
  return std::shared_ptr<Connections>(
      new Connections(address, addresses, names, std::move(secrets)));
}

std::shared_ptr<Connections> Connections::Over(std::shared_ptr<grpc::Channel> channel) {
  std::shared_ptr<Connections> connections(
      new Connections("", {}, {}, Secrets::Load({}, {}).value()));
  auto stub = std::make_unique<Stub>(channel);
  connections->given_ = std::make_shared<Link>(std::move(channel), std::move(stub));
  return connections;
}

absl::StatusOr<Ticket> Connections::Open(const Route& route, absl::Duration timeout, bool patient) {
  if (!has_lanes()) return Ticket{given_, nullptr};
  const int64_t second = absl::ToUnixSeconds(absl::Now());
  if (reloaded_second_.exchange(second) != second) secrets_->Reload();
  TR_ASSIGN_OR_RETURN(LinkPtr link, route.named ? OpenHome(timeout) : OpenAny(route.lane, timeout));
  if (patient) {
    TR_ASSIGN_OR_RETURN(link, FirstToConnect({NewLink(link->target, *secrets_, patient)}, timeout));
  }
  return Ticket{std::move(link), secrets_->authorization()};
}

LinkPtr Connections::Find(const Address& address, int lane, bool revive) {
  const auto dial = [&] { return NewLink({address, address, names_.dns_server}, *secrets_); };
  const auto outlived = [&](const LinkPtr& link, absl::Duration age) {
    return address.IsName() && absl::Now() - link->made > age;
  };
  const absl::MutexLock lock(mutex_);
  Slot& slot = slots_[{address, lane}];
  if (slot.successor != nullptr && slot.successor->ready()) slot = {slot.successor};
  if (slot.link == nullptr || slot.link->tls != secrets_->tls() ||
      (revive && (slot.link->failed() || (!slot.link->ready() && outlived(slot.link, kStuck))))) {
    slot = {dial()};
  } else if (outlived(slot.successor != nullptr ? slot.successor : slot.link, names_.max_age)) {
    slot.successor = dial();
    slot.successor->channel->GetState(/*try_to_connect=*/true);
  }
  return slot.link;
}

absl::StatusOr<LinkPtr> Connections::OpenAny(int lane, absl::Duration timeout) {
  const uint64_t turn = turn_++;
  const auto in_turn = [&](size_t i) -> auto& {
    return addresses_[(turn + i) % addresses_.size()];
  };
  const absl::Time deadline = absl::Now() + timeout;
  for (size_t i = 0; i < addresses_.size(); ++i) {
    LinkPtr link = Find(in_turn(i), lane);
    // An only address has no turn to lose, and all of the timeout below.
    if (addresses_.size() == 1 ? link->ready() : ConnectsSoon(*link, deadline - absl::Now())) {
      // Or the address after a dead one would get the calls of both.
      turn_ += i;
      return link;
    }
  }
  secrets_->Reload();
  std::vector<LinkPtr> links(addresses_.size());
  for (size_t i = 0; i < links.size(); ++i) links[i] = Find(in_turn(i), lane, /*revive=*/true);
  return FirstToConnect(links, timeout);
}

absl::StatusOr<LinkPtr> Connections::OpenHome(absl::Duration timeout) {
  if (addresses_.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "stored tensors, accumulators and a server's files live on one replica, but the address "
        "lists ",
        addresses_.size(), "; give the address of that one"));
  }
  const Address& name = addresses_.front();
  if (!name.IsName()) return OpenAny(/*lane=*/0, timeout);
  absl::ReleasableMutexLock reading(mutex_);
  LinkPtr old = home_;
  reading.Release();
  if (old != nullptr && old->ready() && old->tls == secrets_->tls()) return old;

  secrets_->Reload();
  TR_ASSIGN_OR_RETURN(const std::vector<Address> candidates, HomeCandidates(old, name));
  absl::Status error;
  // One at a time, so that clients choose alike whichever is quickest.
  for (const Address& address : candidates) {
    absl::StatusOr<LinkPtr> link = FirstToConnect({NewLink({name, address}, *secrets_)}, timeout);
    if (link.ok()) {
      const absl::MutexLock lock(mutex_);
      // Another thread may have replaced it first.
      if (home_ == old) home_ = *std::move(link);
      return home_;
    }
    KeepMostTelling(error, link.status());
  }
  return error;
}

absl::StatusOr<std::vector<Address>> Connections::HomeCandidates(const LinkPtr& old,
                                                                 const Address& name) {
  // Looked up anew, as an old address may have passed to another replica.
  const std::vector<std::string> hosts = names_.look_up(name.host);
  if (hosts.empty()) {
    return absl::UnavailableError(
        absl::StrCat("can't reach a server at ", name.ToString(), "; the name doesn't resolve"));
  }
  std::vector<Address> all;
  for (const std::string& host : std::set(hosts.begin(), hosts.end()))
    all.push_back({host, name.port});
  std::ranges::stable_sort(all, {}, &Address::is_ipv6);
  const auto ipv6 = std::ranges::count_if(all, &Address::is_ipv6);
  if (ipv6 > 1 || std::ssize(all) - ipv6 > 1) name_has_replicas_ = true;

  if (old == nullptr) return all;
  const Address& home = old->target.dialed;
  if (std::ranges::count(all, home) > 0) return std::vector{home};
  // The name has always meant one server, which has moved.
  if (!name_has_replicas_) return all;
  return absl::UnavailableError(absl::StrCat(
      "the replica at ", home.ToString(),
      " holds this client's stored tensors and accumulators, and is no longer among those of ",
      name.ToString(), "; for those, give the stable address of one replica"));
}

absl::StatusOr<LinkPtr> Connections::FirstToConnect(const std::vector<LinkPtr>& links,
                                                    absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  do {
    for (const LinkPtr& link : links) {
      if (link->Await(std::min(deadline, absl::Now() + kHeadStart))) return link;
    }
  } while (absl::Now() < deadline && !std::ranges::all_of(links, &Link::failed));
  absl::Status error;
  for (const LinkPtr& link : links) {
    const std::string cause = CauseOfFailure(*link, timeout);
    if (link->ready()) return link;
    const Security security = link->tls == nullptr     ? Security::kPlainText
                              : link->tls->key.empty() ? Security::kTls
                                                       : Security::kMutualTls;
    KeepMostTelling(error, ConnectionError(text_, cause, security));
  }
  return error;
}

void Connections::NoteOutcome(const std::string& peer, bool served) {
  reached_ = true;
  const absl::Time now = absl::Now();
  const absl::MutexLock lock(mutex_);
  serving_[peer] = served ? now : absl::InfinitePast();
  std::erase_if(serving_, [&](const auto& entry) { return entry.second < now - kRecent; });
}

bool Connections::HasAnother(int lane, const std::set<std::string>& tried) {
  for (const Address& address : addresses_) {
    if (!tried.contains(address.ToString()) && ConnectsSoon(*Find(address, lane))) return true;
  }
  // gRPC doesn't tell what is behind a name, but its answers do.
  const auto is_new = [&](const auto& entry) { return !tried.contains(entry.first); };
  const absl::MutexLock lock(mutex_);
  return std::ranges::any_of(addresses_, &Address::IsName) && std::ranges::any_of(serving_, is_new);
}

bool Connections::HasNewerToken(const Ticket& ticket) {
  secrets_->Reload();
  return secrets_->authorization() != ticket.authorization;
}

}  // namespace tensorreduce::client_internal
