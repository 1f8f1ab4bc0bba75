// Gives each RPC of a Client and its copies a connected channel, and its credentials. gRPC balances
// within a name. It has no form for a list of names, so each has channels of its own.
//
//   TR_ASSIGN_OR_RETURN(const Ticket ticket, connections.Open(route, timeout));
//   const absl::Status status = FromGrpc(ticket.link->stub->Reduce(&context, request, &response));

#ifndef TENSORREDUCE_CLIENT_INTERNAL_CONNECTIONS_H_
#define TENSORREDUCE_CLIENT_INTERNAL_CONNECTIONS_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "client/client_options.h"
#include "client/internal/address.h"
#include "client/internal/link.h"
#include "client/internal/secrets.h"
#include "grpcpp/client_context.h"

namespace tensorreduce::client_internal {

// Where an RPC may go.
struct Route {
  // A number from 0. Each lane has its own connection to a replica.
  int lane = 0;
  // Cancels the RPC, and any further attempt.
  std::stop_token stop = {};
  // It involves a stored tensor, an accumulator or a server's file, so only one replica will do.
  bool named = false;
};

// What one RPC is made with.
struct Rpc {
  Stub& stub;
  grpc::ClientContext& context;
};

// Where one RPC goes, and what it shows there.
struct Ticket {
  LinkPtr link;
  // May be null.
  std::shared_ptr<const std::string> authorization;
};

struct NameService {
  // For stateless calls, and for those on named things.
  std::string dns_server = "";
  std::function<std::vector<std::string>(const std::string& host)> look_up = LookUp;
  // gRPC looks a name up again only when a connection closes, and so would never find an added
  // replica. A channel of this age is replaced.
  absl::Duration max_age = absl::Seconds(30);
};

// Thread-safe.
class Connections {
 public:
  // Checks the address and the credentials, and connects nothing yet.
  static absl::StatusOr<std::shared_ptr<Connections>> To(std::string_view address,
                                                         const Credentials& credentials,
                                                         const NameService& names = {});
  // A caller's channel, as the only lane.
  static std::shared_ptr<Connections> Over(std::shared_ptr<grpc::Channel> channel);

  bool has_lanes() const { return given_ == nullptr; }
  // Whether any RPC has had a connection.
  bool reached() const { return reached_; }

  // Connects if need be. An error has the address and the cause. With `patient`, the link is the
  // RPC's own, and waits minutes for the answer to a ping.
  absl::StatusOr<Ticket> Open(const Route& route, absl::Duration timeout, bool patient = false);
  // Takes the end of an RPC that had a connection to `peer`, as gRPC names it.
  void NoteOutcome(const std::string& peer, bool served);
  // Whether a stateless call has somewhere else to go than these peers and listed addresses.
  bool HasAnother(int lane, const std::set<std::string>& tried);
  // Whether the token file now holds another token than the ticket's.
  bool HasNewerToken(const Ticket& ticket);

 private:
  struct Slot {
    LinkPtr link;
    // Takes over once it has connected, so that a failed lookup changes nothing.
    LinkPtr successor = nullptr;
  };

  Connections(std::string_view text, std::vector<Address> addresses, NameService names,
              std::unique_ptr<Secrets> secrets);

  // With `revive`, a link that is stuck is replaced, as a new one connects at once.
  LinkPtr Find(const Address& address, int lane, bool revive = false);
  absl::StatusOr<LinkPtr> OpenAny(int lane, absl::Duration timeout);
  // Keeps the calls on named things to one replica of a name. gRPC's pick_first would move on when
  // that replica is down, and another's NOT_FOUND would then seem to settle a contribution in
  // doubt.
  absl::StatusOr<LinkPtr> OpenHome(absl::Duration timeout);
  // Where a link that replaces `old` may go, in an order that all clients agree on.
  absl::StatusOr<std::vector<Address>> HomeCandidates(const LinkPtr& old, const Address& name);
  absl::StatusOr<LinkPtr> FirstToConnect(const std::vector<LinkPtr>& links, absl::Duration timeout);

  const std::string text_;
  const std::vector<Address> addresses_;
  const NameService names_;
  const std::unique_ptr<Secrets> secrets_;
  // A caller's channel, which may be in-process and so have no connection to watch.
  LinkPtr given_;
  // Two addresses of one family have been seen at once. One server may have one of each.
  std::atomic<bool> name_has_replicas_ = false;
  std::atomic<uint64_t> turn_;
  std::atomic<bool> reached_ = false;
  std::atomic<int64_t> reloaded_second_ = 0;
  absl::Mutex mutex_;
  // To an IP address. Null until the first call on a named thing connects.
  LinkPtr home_ ABSL_GUARDED_BY(mutex_);
  std::map<std::pair<Address, int>, Slot> slots_ ABSL_GUARDED_BY(mutex_);
  // The peers that served the last call that they were given, and when.
  std::map<std::string, absl::Time> serving_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_CONNECTIONS_H_
