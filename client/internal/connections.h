// Gives each RPC of a Client and its copies a connection to a fitting replica, and its credentials.
//
//   TR_ASSIGN_OR_RETURN(const Ticket ticket, connections.Open(route, timeout));
//   ticket.Prepare(context, deadline);
//   const absl::Status status = FromGrpc(ticket.link->stub->Reduce(&context, request, &response));

#ifndef TENSORREDUCE_CLIENT_INTERNAL_CONNECTIONS_H_
#define TENSORREDUCE_CLIENT_INTERNAL_CONNECTIONS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/client_options.h"
#include "client/internal/channels.h"
#include "client/internal/replicas.h"
#include "client/internal/route.h"
#include "client/internal/secrets.h"
#include "grpcpp/client_context.h"

namespace tensorreduce::client_internal {

// What one RPC is made with.
struct Rpc {
  Stub& stub;
  grpc::ClientContext& context;
};

// Where one RPC goes, and what it shows there.
struct Ticket {
  void Prepare(grpc::ClientContext& context, absl::Time deadline) const;

  std::shared_ptr<const Link> link;
  // May be null.
  std::shared_ptr<const std::string> authorization;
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

  // Connects if need be. An error has the address and the cause.
  absl::StatusOr<Ticket> Open(const Route& route, absl::Duration timeout);
  // Moves the ticket to a connection of its own, which waits minutes for the answer to a ping.
  void MakePatient(Ticket& ticket) const {
    if (has_lanes()) ticket.link = channels_.NewPatient(ticket.link->replica);
  }
  // Takes the status of an RPC, and says whether it had a connection.
  bool NoteOutcome(const absl::Status& status);

  // Keeps stateless calls away from the ticket's replica for a while, if they have another.
  void Shun(const Ticket& ticket, absl::Duration duration);
  // Whether a replica that is not shunned is connected, or can be at once.
  bool HasWillingReplica(int lane);
  // Whether the token file now holds another token than the ticket's.
  bool HasNewerToken(const Ticket& ticket);

 private:
  using LinkPtr = std::shared_ptr<const Link>;

  Connections(std::string_view address, const std::vector<Address>& addresses,
              const NameService& names, std::unique_ptr<Secrets> secrets);

  absl::StatusOr<LinkPtr> OpenAny(int lane, absl::Duration timeout);
  absl::StatusOr<LinkPtr> OpenHome(absl::Duration timeout);
  // Null if there is none.
  LinkPtr FindWilling(int lane, absl::Time deadline);
  // The first to connect. If that is none, it is null and `causes` has grown.
  LinkPtr Race(const std::vector<Replica>& replicas, int lane, absl::Duration timeout,
               std::vector<std::string>& causes);
  absl::Status Failure(const std::vector<std::string>& causes);
  // Takes up new credentials, and closes the connections to replicas that have left their name.
  void Tidy();

  const std::string address_;
  const std::unique_ptr<Secrets> secrets_;
  Replicas replicas_;
  Channels channels_;
  // A caller's channel, which may be in-process and so have no connection to watch.
  LinkPtr given_;
  std::atomic<bool> reached_ = false;
  std::atomic<int64_t> tidied_second_ = 0;
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_CONNECTIONS_H_
