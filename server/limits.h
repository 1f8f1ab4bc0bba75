// How much one call may ask for. Each check gives RESOURCE_EXHAUSTED with the limit and its flag.

#ifndef TENSORREDUCE_SERVER_LIMITS_H_
#define TENSORREDUCE_SERVER_LIMITS_H_

#include <cstdint>
#include <string_view>

#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "absl/types/span.h"

namespace tensorreduce {

// Protocol Buffers stops at 2 GiB, and a reply holds a little more than its output and state.
inline constexpr int64_t kHighestMessageLimit = int64_t{2047} << 20;

struct Limits {
  // Of a unary request, and of the output and state in its reply. --max-message-bytes
  int64_t max_message_bytes = int64_t{64} << 20;
  // Of a view, which a zero stride can make far larger than its buffer. --max-elements
  int64_t max_elements = int64_t{1} << 36;
};

absl::Status CheckRequestBytes(const Limits& limits, int64_t bytes);
absl::Status CheckReplyBytes(const Limits& limits, absl::int128 bytes);
// Takes a shape as it arrives. One that is not valid passes, for View::Create to explain.
absl::Status CheckElements(const Limits& limits, absl::Span<const int64_t> shape,
                           std::string_view field);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_LIMITS_H_
