// The gRPC channels of a client: one for each replica and lane in use.
//
//   const std::shared_ptr<const Link> link = channels.Find(replica, /*lane=*/0);
//   if (link->Await(deadline) == GRPC_CHANNEL_READY) link->stub->Reduce(...);

#ifndef TENSORREDUCE_CLIENT_INTERNAL_CHANNELS_H_
#define TENSORREDUCE_CLIENT_INTERNAL_CHANNELS_H_

#include <map>
#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "client/internal/replicas.h"
#include "client/internal/secrets.h"
#include "grpcpp/channel.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"

namespace tensorreduce::client_internal {

using Stub = v1::ReduceService::Stub;

// A channel, which stays open for as long as a call holds it.
struct Link {
  grpc_connectivity_state state() const { return channel->GetState(/*try_to_connect=*/false); }
  // Connects if need be. The state once that has succeeded or failed, or at the deadline.
  grpc_connectivity_state Await(absl::Time deadline) const;

  std::shared_ptr<grpc::Channel> channel;
  std::unique_ptr<Stub> stub;
  Replica replica = {};
  std::shared_ptr<const TlsFiles> tls = nullptr;
};

// Thread-safe.
class Channels {
 public:
  explicit Channels(Secrets& secrets) : secrets_(secrets) {}

  // Makes one if there is none, or if the certificates have changed since. Connects nothing.
  std::shared_ptr<const Link> Find(const Replica& replica, int lane);
  // One for the caller alone, which waits minutes for the answer to a ping.
  std::shared_ptr<const Link> NewPatient(const Replica& replica) const;
  void Drop(absl::FunctionRef<bool(const Link&)> unwanted);

 private:
  std::shared_ptr<const Link> NewLink(const Replica& replica, absl::Duration ping_timeout) const;

  Secrets& secrets_;
  absl::Mutex mutex_;
  std::map<std::pair<Replica, int>, std::shared_ptr<const Link>> links_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_CHANNELS_H_
