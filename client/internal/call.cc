#include "client/internal/call.h"

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <stop_token>
#include <string_view>

#include "absl/random/random.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "proto/error_reason.h"

namespace tensorreduce::client_internal {
namespace {

constexpr int kMaxDoublings = 5;
// A server that asks for a longer wait gets none: the caller had better hear of it.
constexpr absl::Duration kMaxPushback = absl::Minutes(1);
// More would multiply an overload.
constexpr int kMaxMoves = 3;
// Other calls take turns too, so a move may come back to a replica that has refused this call.
constexpr int kMaxWastedMoves = 16;

// A server that dies during a call shows in several ways.
bool WasCutOff(const absl::Status& status) {
  return (absl::IsUnknown(status) || absl::IsInternal(status)) &&
         (absl::StrContains(status.message(), "Stream removed") ||
          absl::StrContains(status.message(), "RST_STREAM"));
}

// Only gRPC's wording tells that a ping, or TCP, got no answer.
bool MetSilence(const absl::Status& status) {
  return absl::IsUnavailable(status) && (absl::StrContains(status.message(), "ping timeout") ||
                                         absl::StrContains(status.message(), "keepalive timeout") ||
                                         absl::StrContains(status.message(), "timed out"));
}

// Nor does anything else tell this of a caller's channel, whose state can't be asked for.
bool FoundNoServer(const absl::Status& status) {
  return absl::IsUnavailable(status) &&
         (absl::StrContains(status.message(), "failed to connect to all addresses") ||
          absl::StrContains(status.message(), "errors resolving"));
}

std::optional<absl::Duration> PushbackOf(const grpc::ClientContext& context) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto found = trailers.find("grpc-retry-pushback-ms");
  if (found == trailers.end()) return std::nullopt;
  int64_t milliseconds = 0;
  const std::string_view text(found->second.data(), found->second.size());
  return absl::Milliseconds(absl::SimpleAtoi(text, &milliseconds) ? milliseconds : -1);
}

// False if it was stopped.
bool Sleep(absl::Duration pause, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoNanoseconds(pause),
                                         [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

// A server that stops may cancel its calls.
bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status);
}

absl::Time Call::Deadline() {
  std::call_once(deadline_fixed_, [&] { deadline_ = absl::Now() + options_.call_timeout; });
  return deadline_;
}

Call::Outcome Call::Try(const Route& route, absl::FunctionRef<absl::Status(Rpc)> attempt,
                        bool patient) {
  const absl::StatusOr<Ticket> ticket = connections_.Open(route, options_.connect_timeout, patient);
  if (!ticket.ok()) return {ticket.status()};

  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(Deadline()));
  if (ticket->authorization != nullptr)
    context.AddMetadata("authorization", *ticket->authorization);
  const std::stop_callback canceller(route.stop, [&] { context.TryCancel(); });
  Outcome outcome = {attempt({*ticket->link->stub, context})};
  if (WasCutOff(outcome.status)) outcome.status = absl::UnavailableError(outcome.status.message());
  outcome.connected = connections_.has_lanes() || !FoundNoServer(outcome.status);
  outcome.address = ticket->link->target.name.ToString();
  outcome.peer = context.peer();
  if (outcome.connected) connections_.NoteOutcome(outcome.peer, !IsTransient(outcome.status));
  if (absl::IsUnavailable(outcome.status)) outcome.pushback = PushbackOf(context);
  outcome.token_was_old =
      absl::IsUnauthenticated(outcome.status) && connections_.HasNewerToken(*ticket);
  if (absl::IsDeadlineExceeded(outcome.status) && Deadline() != absl::InfiniteFuture() &&
      ReasonOf(outcome.status) != v1::ERROR_REASON_TOO_FEW) {
    outcome.status =
        absl::DeadlineExceededError("no reply in " + absl::FormatDuration(options_.call_timeout));
  }
  return outcome;
}

bool Call::MayMove(const Outcome& outcome, const Route& route, Moves& moves) {
  if (route.stop.stop_requested()) return false;
  if (outcome.token_was_old) return moves.made++ < kMaxMoves;
  if (route.named || !outcome.connected || !IsTransient(outcome.status) ||
      outcome.pushback.value_or(absl::ZeroDuration()) < absl::ZeroDuration()) {
    return false;
  }
  // For a replica that died without a word, gRPC may give the channel's target as the peer.
  const bool wasted = moves.tried.contains(outcome.peer) && outcome.peer.starts_with("ipv");
  moves.tried.insert({outcome.address, outcome.peer});
  return connections_.HasAnother(route.lane, moves.tried) &&
         (wasted ? moves.wasted++ < kMaxWastedMoves : moves.made++ < kMaxMoves);
}

std::optional<absl::Duration> Call::PauseAfter(const Outcome& outcome, int attempts,
                                               bool ever_connected) {
  const absl::Duration asked = outcome.pushback.value_or(absl::ZeroDuration());
  if (!IsTransient(outcome.status) || asked < absl::ZeroDuration() || asked > kMaxPushback) {
    return std::nullopt;
  }
  absl::BitGen random;
  absl::Duration pause = asked + options_.retry_pause *
                                     (1 << std::min(attempts - 1, kMaxDoublings)) *
                                     absl::Uniform(random, 0.5, 1.0);
  const absl::Time now = absl::Now();
  if (repeat_ == Repeat::kWithinBudget) {
    if (!budget_end_) budget_end_ = now + options_.retry_budget;
    if (!connections_.reached() || now + asked >= *budget_end_) return std::nullopt;
    pause = std::min(pause, *budget_end_ - now);
  } else {
    const bool safe = repeat_ == Repeat::kFewTimes ? ever_connected : outcome.pushback.has_value();
    if (!safe || attempts >= options_.max_attempts) return std::nullopt;
  }
  if (now + pause >= Deadline()) return std::nullopt;
  return pause;
}

void Call::TrackDoubt(const absl::Status& status, bool delivered) {
  // With output given away, the status may be the sink's.
  switch (delivered && !status.ok() ? absl::StatusCode::kUnknown : status.code()) {
    // An answer about the request, and so about every attempt.
    case absl::StatusCode::kOk:
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kAlreadyExists:
      in_doubt_ = false;
      break;
    // Unless the server has forgotten what became of them.
    case absl::StatusCode::kFailedPrecondition:
      if (ReasonOf(status) != v1::ERROR_REASON_UNKNOWN_GENERATION) in_doubt_ = false;
      break;
    case absl::StatusCode::kDeadlineExceeded:
      in_doubt_ = ReasonOf(status) != v1::ERROR_REASON_TOO_FEW;
      break;
    // A refusal of this attempt.
    case absl::StatusCode::kAborted:
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kUnimplemented:
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kUnauthenticated:
      break;
    default:
      in_doubt_ = true;
  }
}

absl::Status Call::Run(const Route& route, absl::FunctionRef<absl::Status(Rpc)> attempt,
                       const bool* delivered) {
  bool ever_connected = false;
  Outcome outcome;
  Moves moves;
  bool patient = false;
  for (int attempts = 0;;) {
    // If a new connection is answered, the ping may only have been stuck behind a slow upload.
    patient = patient || MetSilence(outcome.status);
    outcome = Try(route, attempt, patient);
    ever_connected |= outcome.connected;
    const bool spent = delivered != nullptr && *delivered;
    if (repeat_ == Repeat::kWithinBudget && outcome.connected) TrackDoubt(outcome.status, spent);
    if (outcome.status.ok() || spent) return outcome.status;
    if (MayMove(outcome, route, moves)) continue;
    const std::optional<absl::Duration> pause = PauseAfter(outcome, ++attempts, ever_connected);
    if (!pause || !Sleep(*pause, route.stop)) return outcome.status;
  }
}

}  // namespace tensorreduce::client_internal
