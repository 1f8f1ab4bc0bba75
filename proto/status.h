// Statuses on their way to and from gRPC. The two libraries share their codes.

#ifndef TENSORREDUCE_PROTO_STATUS_H_
#define TENSORREDUCE_PROTO_STATUS_H_

#include <cstddef>

#include "absl/status/status.h"
#include "grpcpp/support/status.h"

namespace tensorreduce {

// A status travels as metadata, and a client that gets over 8 KiB of that reports its own error
// instead. Percent-encoding can triple a message.
inline constexpr size_t kMaxStatusMessageBytes = 2048;

// A longer message than kMaxStatusMessageBytes loses its middle.
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_PROTO_STATUS_H_
