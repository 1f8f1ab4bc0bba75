// Why a call failed, for programs. The reason rides on an absl::Status as a payload, and on the
// wire as the ErrorInfo of reduce.proto.
//
//   return OverLimit(absl::ResourceExhaustedError("too many elements"), "max-elements");
//   if (ReasonOf(status) == v1::ERROR_REASON_BUSY) TryLater();

#ifndef TENSORREDUCE_PROTO_ERROR_REASON_H_
#define TENSORREDUCE_PROTO_ERROR_REASON_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tensorreduce {
// From reduce.pb.h, which is slow to compile, and which most users of OverLimit don't need.
namespace v1 {
enum ErrorReason : int;
class Status;
}  // namespace v1

// These three leave OK as it is.
absl::Status WithReason(absl::Status status, v1::ErrorReason reason);
// With ERROR_REASON_OVER_LIMIT. `flag` has no leading dashes, and is empty for a fixed limit.
absl::Status OverLimit(absl::Status status, std::string_view flag);
// The same code and payloads, and so the same reason, in other words.
absl::Status Reworded(const absl::Status& status, std::string_view message);

// ERROR_REASON_UNSPECIFIED where the code says all.
v1::ErrorReason ReasonOf(const absl::Status& status);
// The flag that OverLimit was given, or an empty string.
std::string LimitOf(const absl::Status& status);

// A status travels as metadata, and a client that gets over 8 KiB of that reports its own error
// instead. The message is in it twice: percent-encoded, which can triple it, and in Base64.
inline constexpr size_t kMaxStatusMessageBytes = 1536;

// An error gets one ErrorInfo. A longer message than kMaxStatusMessageBytes loses its middle.
v1::Status ToProto(const absl::Status& status);
// Drops a reason that this build doesn't know, or that is of another domain.
absl::Status FromProto(const v1::Status& message);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_PROTO_ERROR_REASON_H_
