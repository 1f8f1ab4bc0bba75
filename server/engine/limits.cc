#include "server/engine/limits.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/cpu/allowance.h"
#include "proto/error_reason.h"
#include "tensor/view.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

constexpr int64_t kKiB = 1 << 10;
constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kGiB = 1 << 30;

// Callers design for these limits, so they come in steps. Each step lies between the sizes that
// machines are sold in, since a machine reports a little less than its size.
struct Step {
  int64_t least_host_bytes;
  int64_t message_bytes;
  int calls;
  int connections;
};
constexpr std::array<Step, 5> kSteps = {{{6 * kGiB, 64 * kMiB, 1024, 16384},
                                         {3 * kGiB, 32 * kMiB, 512, 8192},
                                         {1536 * kMiB, 16 * kMiB, 256, 4096},
                                         {768 * kMiB, 8 * kMiB, 64, 1024},
                                         {0, 4 * kMiB, 32, 512}}};

// A stream's chunks or a file's buffers, and a small result.
constexpr int64_t kLeastMemoryBytes = 40 * kMiB;
constexpr int64_t kLeastQuotaBytes = 16 * kMiB;

int64_t WholeMiB(int64_t bytes) { return bytes / kMiB * kMiB; }

// What is left of the host when calls hold all that `limits` allow. These are the rows of "The
// worst case" in docs/server.md, with --data-root and the default --streams.
int64_t Unclaimed(const Limits& limits, bool gpu, int64_t host_bytes) {
  const int64_t program = 80 * kMiB;
  const int64_t backend = gpu ? 384 * kMiB : 4 * (limits.max_message_bytes * 9 / 8 + 16 * kMiB);
  const int64_t callers = limits.max_calls * 512 * kKiB + limits.max_connections * (16 * kKiB);
  const int64_t idle = limits.max_memory_bytes + std::min(limits.max_memory_bytes, 224 * kMiB);
  return host_bytes - program - backend - callers - idle - limits.max_memory_bytes -
         ReceiveQuota(limits, host_bytes);
}

// The shares leave about a third of the host for stored tensors and accumulators.
Limits DefaultsOfCalls(bool gpu, int64_t host_bytes) {
  const Step& step = *std::ranges::find_if(
      kSteps, [&](const Step& one) { return host_bytes >= one.least_host_bytes; });
  Limits limits{.max_message_bytes = step.message_bytes,
                .max_calls = step.calls,
                .max_connections = step.connections};
  const int64_t spare = Unclaimed(limits, gpu, host_bytes);
  limits.max_memory_bytes = std::max(WholeMiB(spare / 7), kLeastMemoryBytes);
  limits.max_window_bytes = std::max(WholeMiB(spare / 12), kStreamWindowBytes);
  limits.max_request_bytes = std::clamp(WholeMiB(spare / 20), step.message_bytes, kGiB);
  return limits;
}

// Accumulators have one half of what calls leave, and on the CPU stored tensors have the other.
int64_t HalfOfTheRest(int64_t host_bytes) {
  const int64_t rest = Unclaimed(DefaultsOfCalls(false, host_bytes), false, host_bytes);
  return std::max(WholeMiB(rest / 2), kLeastQuotaBytes);
}

}  // namespace

int64_t HostMemoryBytes() { return cpu::ProcessAllowance().memory_bytes; }

Limits WithDefaults(Limits limits, int64_t device_bytes, int64_t host_bytes) {
  const bool gpu = device_bytes > 0;
  const Limits defaults = DefaultsOfCalls(gpu, host_bytes);
  for (const auto limit :
       {&Limits::max_message_bytes, &Limits::max_memory_bytes, &Limits::max_window_bytes,
        &Limits::max_calls, &Limits::max_request_bytes}) {
    if (limits.*limit == 0) limits.*limit = defaults.*limit;
  }
  if (limits.max_connections == 0) limits.max_connections = defaults.max_connections;
  if (limits.max_device_bytes == 0 || !gpu) limits.max_device_bytes = device_bytes / 3;
  if (limits.max_stored_bytes == 0)
    limits.max_stored_bytes = gpu ? device_bytes / 2 : HalfOfTheRest(host_bytes);
  return limits;
}

int64_t DefaultAccumulatorBytes(int64_t host_bytes) { return HalfOfTheRest(host_bytes); }

int64_t LargestMessage(const Limits& limits) {
  const int64_t ours = std::min(limits.max_message_bytes, kHighestMessageLimit);
  return std::min<int64_t>(4 * ours + 16 * kMiB, std::numeric_limits<int>::max());
}

// gRPC counts a buffer that it has received for as long as anything refers to it, so what running
// calls hold counts too. From 80% of its quota it reads in smaller buffers, and when that is spent
// it cancels calls and closes connections.
int64_t ReceiveQuota(const Limits& limits, int64_t host_bytes) {
  const int64_t admitted = limits.max_memory_bytes + limits.max_request_bytes +
                           limits.max_window_bytes + limits.max_calls * kSmallCallBytes;
  // For messages on their way in, which many callers may send at once however small the limits are.
  const int64_t headroom =
      std::max(2 * LargestMessage(limits), std::min(host_bytes / 8, 512 * kMiB));
  return admitted + admitted / 4 + headroom;
}

absl::Status Overloaded(std::string_view why) {
  return WithReason(absl::UnavailableError(
                        absl::StrCat("the server is overloaded: ", why, "; try again shortly")),
                    v1::ERROR_REASON_BUSY);
}

bool IsOverloaded(const absl::Status& status) { return ReasonOf(status) == v1::ERROR_REASON_BUSY; }

absl::Status CheckRequestBytes(const Limits& limits, int64_t bytes) {
  if (bytes <= limits.max_message_bytes) return absl::OkStatus();
  return OverLimit(absl::ResourceExhaustedError(absl::StrFormat(
                       "the request has %d bytes; the server's limit is %d (--max-message-bytes)",
                       bytes, limits.max_message_bytes)),
                   "max-message-bytes");
}

absl::Status CheckReplyBytes(const Limits& limits, absl::int128 bytes) {
  if (bytes <= limits.max_message_bytes) return absl::OkStatus();
  return OverLimit(
      absl::ResourceExhaustedError(absl::StrFormat(
          "the reply would have at least %d bytes; the server's limit is %d (--max-message-bytes)",
          bytes, limits.max_message_bytes)),
      "max-message-bytes");
}

absl::Status CheckElements(const Limits& limits, absl::Span<const int64_t> shape,
                           std::string_view field) {
  if (shape.size() > kMaxRank || std::ranges::any_of(shape, [](int64_t n) { return n < 0; })) {
    return absl::OkStatus();
  }
  const std::optional<int64_t> count = ElementCount(shape);
  if (count && *count <= limits.max_elements) return absl::OkStatus();
  return OverLimit(absl::ResourceExhaustedError(absl::StrFormat(
                       "%s.shape %s has %s elements; the server's limit is %d (--max-elements)",
                       field, ShapeToString(shape), count ? absl::StrCat(*count) : "2^63 or more",
                       limits.max_elements)),
                   "max-elements");
}

}  // namespace tensorreduce
