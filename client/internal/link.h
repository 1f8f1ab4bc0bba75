// A gRPC channel with the client's settings. Given a name, gRPC looks it up, connects to each of
// its addresses, and gives them the calls in turn.
//
//   const LinkPtr link = NewLink({.name = name, .dialed = name}, secrets);
//   if (link->Await(deadline)) link->stub->Reduce(...);

#ifndef TENSORREDUCE_CLIENT_INTERNAL_LINK_H_
#define TENSORREDUCE_CLIENT_INTERNAL_LINK_H_

#include <memory>
#include <string>

#include "absl/time/clock.h"
#include "client/internal/address.h"
#include "client/internal/secrets.h"
#include "grpcpp/channel.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"

namespace tensorreduce::client_internal {

using Stub = v1::ReduceService::Stub;

struct Target {
  // As the caller wrote it, and so as its certificate should name it.
  Address name;
  // The name again, or one of its IP addresses.
  Address dialed;
  // IP:PORT, in place of the system's.
  std::string dns_server = "";
};

// It stays open for as long as a call holds it.
struct Link {
  grpc_connectivity_state state() const { return channel->GetState(/*try_to_connect=*/false); }
  bool ready() const { return state() == GRPC_CHANNEL_READY; }
  bool failed() const { return state() == GRPC_CHANNEL_TRANSIENT_FAILURE; }
  // Connects if need be. False if that fails, or hasn't succeeded by the deadline.
  bool Await(absl::Time deadline) const;

  std::shared_ptr<grpc::Channel> channel;
  std::unique_ptr<Stub> stub;
  Target target = {};
  std::shared_ptr<const TlsFiles> tls = nullptr;
  absl::Time made = absl::Now();
};
using LinkPtr = std::shared_ptr<const Link>;

// Connects nothing. A `patient` link waits minutes for the answer to a ping.
LinkPtr NewLink(const Target& target, Secrets& secrets, bool patient = false);

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_LINK_H_
