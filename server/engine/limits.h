// How much callers may ask for. Each check gives RESOURCE_EXHAUSTED with the limit and its flag.

#ifndef TENSORREDUCE_SERVER_ENGINE_LIMITS_H_
#define TENSORREDUCE_SERVER_ENGINE_LIMITS_H_

#include <cstdint>
#include <string_view>

#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "absl/types/span.h"

namespace tensorreduce {

// Protocol Buffers stops at 2 GiB, and a reply holds a little more than its output and state.
inline constexpr int64_t kHighestMessageLimit = int64_t{2047} << 20;

// A request, a window or a need of memory up to this size counts against no limit but --max-calls.
inline constexpr int64_t kSmallCallBytes = 128 << 10;
// What a client may send on one stream before the server reads any of it.
inline constexpr int64_t kStreamWindowBytes = 16 << 20;

// A limit of 0 stands for a default that fits the machine; see WithDefaults.
struct Limits {
  // Of a unary request, and of the output and state in its reply. --max-message-bytes
  int64_t max_message_bytes = 0;
  // Of a view, which a zero stride can make far larger than its buffer. --max-elements
  int64_t max_elements = int64_t{1} << 36;

  // What all running calls hold on the host. --max-memory-bytes
  int64_t max_memory_bytes = 0;
  // And on the GPU. --max-device-bytes
  int64_t max_device_bytes = 0;
  // Of all stored tensors. --max-stored-bytes
  int64_t max_stored_bytes = 0;
  // What open streams may send before they are read. --max-window-bytes
  int64_t max_window_bytes = 0;

  // Calls that run or wait. --max-calls
  int64_t max_calls = 0;
  // Of the unary requests of those calls. --max-request-bytes
  int64_t max_request_bytes = 0;
  // How long a stream may wait for its client to send or to read. --idle-timeout
  absl::Duration idle_timeout = absl::Minutes(2);
  // --max-connections
  int max_connections = 0;
};

// The machine's memory, or the limit of the process's control group if that is lower.
int64_t HostMemoryBytes();

// The defaults, with that of the accumulators, keep "The worst case" of docs/server.md within
// `host_bytes`. `device_bytes` is the backend's. Where that is 0, so is max_device_bytes.
Limits WithDefaults(Limits limits, int64_t device_bytes, int64_t host_bytes = HostMemoryBytes());
int64_t DefaultAccumulatorBytes(int64_t host_bytes = HostMemoryBytes());

// gRPC's own bounds, on one message and on all that it has received. They lie beyond `limits`,
// which has its defaults filled in.
int64_t LargestMessage(const Limits& limits);
int64_t ReceiveQuota(const Limits& limits, int64_t host_bytes = HostMemoryBytes());

// UNAVAILABLE, saying why the server is too busy.
absl::Status Overloaded(std::string_view why);
bool IsOverloaded(const absl::Status& status);

absl::Status CheckRequestBytes(const Limits& limits, int64_t bytes);
absl::Status CheckReplyBytes(const Limits& limits, absl::int128 bytes);
// Takes a shape as it arrives. One that is not valid passes, for View::Create to explain.
absl::Status CheckElements(const Limits& limits, absl::Span<const int64_t> shape,
                           std::string_view field);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_LIMITS_H_
