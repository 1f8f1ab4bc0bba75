#include "server/rpc/wire.h"

#include "absl/strings/str_cat.h"
#include "grpcpp/impl/proto_utils.h"
#include "proto/status.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

using Traits = grpc::SerializationTraits<google::protobuf::Message>;

absl::Status Parse(grpc::ByteBuffer bytes, google::protobuf::Message& message) {
  if (Traits::Deserialize(&bytes, &message).ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the request's bytes are not a valid ", message.GetTypeName()));
}

absl::StatusOr<grpc::ByteBuffer> Serialize(const google::protobuf::Message& message) {
  grpc::ByteBuffer bytes;
  bool owned = false;
  TR_RETURN_IF_ERROR(FromGrpc(Traits::Serialize(message, &bytes, &owned)));
  return bytes;
}

}  // namespace tensorreduce
