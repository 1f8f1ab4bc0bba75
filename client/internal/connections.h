// The channels of a Client and its copies. Every channel and every call's context is made here, so
// this is where credentials and metadata belong.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_CONNECTIONS_H_
#define TENSORREDUCE_CLIENT_INTERNAL_CONNECTIONS_H_

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"

namespace tensorreduce::client_internal {

using Stub = v1::ReduceService::Stub;

// What one RPC is made with.
struct Rpc {
  Stub& stub;
  grpc::ClientContext& context;
};

// Thread-safe. A lane is a number from 0, and each lane has a connection of its own.
class Connections {
 public:
  // Checks that `address` is HOST:PORT, and connects nothing yet.
  static absl::StatusOr<std::shared_ptr<Connections>> To(std::string_view address);
  // A caller's channel, as the only lane.
  static std::shared_ptr<Connections> Over(std::shared_ptr<grpc::Channel> channel);

  bool has_lanes() const { return !address_.empty(); }
  // Whether any RPC has had a connection.
  bool reached() const { return reached_; }

  // Connects if need be. An error is UNAVAILABLE, with the address and the cause.
  absl::StatusOr<std::shared_ptr<Stub>> Open(int lane, absl::Duration timeout);
  void Prepare(grpc::ClientContext& context, absl::Time deadline) const;
  // Takes the status of an RPC, and says whether it had a connection.
  bool NoteOutcome(const absl::Status& status);

 private:
  struct Lane {
    std::shared_ptr<grpc::Channel> channel;
    std::shared_ptr<Stub> stub;
  };

  Lane Find(int lane);

  // Empty for a caller's channel, which may be in-process and so have no connection to watch.
  std::string address_;
  std::atomic<bool> reached_ = false;
  absl::Mutex mutex_;
  std::map<int, Lane> lanes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_CONNECTIONS_H_
