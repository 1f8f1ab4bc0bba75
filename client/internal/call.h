// One call of a Client's method: the deadline that its RPCs share, and when they are repeated.
//
//   Call call(connections, options, Repeat::kFewTimes);
//   TR_RETURN_IF_ERROR(call.Run({}, [&](Rpc rpc) { return FromGrpc(rpc.stub.Foo(...)); }));

#ifndef TENSORREDUCE_CLIENT_INTERNAL_CALL_H_
#define TENSORREDUCE_CLIENT_INTERNAL_CALL_H_

#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/client_options.h"
#include "client/internal/connections.h"

namespace tensorreduce::client_internal {

// When an RPC that failed in passing is made again.
enum class Repeat {
  // Only if the server asks for it, which shows that it had no effect.
  kIfTurnedAway,
  // Up to `max_attempts` in all, once one has had a connection.
  kFewTimes,
  // For `retry_budget`, if the client has ever had a connection.
  kWithinBudget,
};

// Whether the failure lies with the connection or the moment, and not with the request.
bool IsTransient(const absl::Status& status);

// Thread-safe, except with kWithinBudget.
class Call {
 public:
  Call(Connections& connections, const ClientOptions& options, Repeat repeat)
      : connections_(connections), options_(options), repeat_(repeat) {}

  const ClientOptions& options() const { return options_; }

  // Runs `attempt` until it succeeds or may not be repeated, and returns the last status. An
  // attempt sets `*delivered` once it has given away output that rules out another.
  absl::Status Run(const Route& route, absl::FunctionRef<absl::Status(Rpc)> attempt,
                   const bool* delivered = nullptr);

  // With kWithinBudget: an attempt may have taken effect, and no later answer settled that.
  bool in_doubt() const { return in_doubt_; }

 private:
  struct Outcome {
    absl::Status status;
    bool connected = false;
    // How long the server asked the client to wait. Negative means for ever.
    std::optional<absl::Duration> pushback = std::nullopt;
    // The token was refused, and has been replaced meanwhile.
    bool token_was_old = false;
    // The address as the caller listed it, and the replica as gRPC names it.
    std::string address = "";
    std::string peer = "";
  };
  // The attempts that followed at once, and which don't count as attempts.
  struct Moves {
    std::set<std::string> tried;
    int made = 0;
    int wasted = 0;
  };

  Outcome Try(const Route& route, absl::FunctionRef<absl::Status(Rpc)> attempt, bool patient);
  // Whether another attempt can do better with no pause.
  bool MayMove(const Outcome& outcome, const Route& route, Moves& moves);
  // How long to wait before another attempt, or nullopt if there is to be none.
  std::optional<absl::Duration> PauseAfter(const Outcome& outcome, int attempts,
                                           bool ever_connected);
  void TrackDoubt(const absl::Status& status, bool delivered);
  // Fixed by the first use.
  absl::Time Deadline();

  Connections& connections_;
  const ClientOptions& options_;
  const Repeat repeat_;
  std::once_flag deadline_fixed_;
  absl::Time deadline_;
  std::optional<absl::Time> budget_end_;
  bool in_doubt_ = false;
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_CALL_H_
