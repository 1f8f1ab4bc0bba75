// Cuts a reply into messages that a client with gRPC's default limits accepts.

#ifndef TENSORREDUCE_SERVER_RPC_REPLY_WRITER_H_
#define TENSORREDUCE_SERVER_RPC_REPLY_WRITER_H_

#include <functional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

class ReplyWriter {
 public:
  using Write = std::function<absl::Status(const v1::StreamResponse&)>;

  explicit ReplyWriter(Write write) : write_(std::move(write)) {}

  // The next bytes of tensor number `index`, ahead of the reply. `tensor` has `streamed_bytes`.
  absl::Status WriteTensorBytes(int index, const v1::Tensor& tensor, const absl::Cord& bytes);
  // Writes each `data` in it as chunks, and then the rest.
  absl::Status WriteReply(v1::StreamReply reply);

 private:
  absl::Status WriteChunks(v1::ReplyChunk first, const absl::Cord& bytes);
  absl::Status WriteBuffer(int index, v1::Tensor& tensor);
  absl::Status WriteBuffer(int index, v1::State& state);
  absl::Status WriteSecondOutput(int index, v1::Tensor& tensor);
  // For a reply with long lists, which `lists_of` find in any reply of its kind.
  template <typename... ListsOf>
  absl::Status WriteLists(v1::StreamReply& reply, ListsOf... lists_of);
  template <typename AccumulatorOf>
  absl::Status WriteAccumulator(v1::StreamReply& reply, AccumulatorOf of);
  absl::Status WriteRest(v1::StreamReply& reply);

  Write write_;
  // Tensors whose first chunk has gone.
  absl::flat_hash_set<int> begun_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_RPC_REPLY_WRITER_H_
