// Messages to and from gRPC's buffers. Cord fields share the bytes.

#ifndef TENSORREDUCE_SERVER_RPC_WIRE_H_
#define TENSORREDUCE_SERVER_RPC_WIRE_H_

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "grpcpp/support/byte_buffer.h"

namespace tensorreduce {

// INVALID_ARGUMENT, naming the type, if the bytes are not one.
absl::Status Parse(grpc::ByteBuffer bytes, google::protobuf::Message& message);
absl::StatusOr<grpc::ByteBuffer> Serialize(const google::protobuf::Message& message);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_RPC_WIRE_H_
