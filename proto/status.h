// Statuses on their way to and from gRPC. The two libraries share their codes.

#ifndef TENSORREDUCE_PROTO_STATUS_H_
#define TENSORREDUCE_PROTO_STATUS_H_

#include "absl/status/status.h"
#include "grpcpp/support/status.h"

namespace tensorreduce {

// The reason travels in `grpc-status-details-bin`. error_reason.h says how a long message is cut.
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_PROTO_STATUS_H_
