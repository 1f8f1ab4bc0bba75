// Where a reply holds tensors and states. The server and the client number its chunks by this.

#ifndef TENSORREDUCE_PROTO_REPLY_BUFFERS_H_
#define TENSORREDUCE_PROTO_REPLY_BUFFERS_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

struct ReplyBuffers {
  v1::Tensor* tensor = nullptr;
  v1::State* state = nullptr;
  v1::Tensor* second_output = nullptr;
};
using OutputVisitor = absl::FunctionRef<absl::Status(int index, ReplyBuffers buffers)>;

// Calls `visit` with each position that a ReplyChunk can name, until it fails. A pointer is null if
// the reply has no such field.
absl::Status ForEachOutput(v1::StreamReply& reply, OutputVisitor visit);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_PROTO_REPLY_BUFFERS_H_
