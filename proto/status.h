// Statuses on their way to and from gRPC. The two libraries share their codes.

#ifndef TENSORREDUCE_PROTO_STATUS_H_
#define TENSORREDUCE_PROTO_STATUS_H_

#include "absl/status/status.h"
#include "grpcpp/support/status.h"
#include "proto/short_message.h"

namespace tensorreduce {

// A longer message than kMaxStatusMessageBytes loses its middle.
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_PROTO_STATUS_H_
