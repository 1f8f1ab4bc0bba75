// Puts one reply's buffers where they belong: into the reply, or for outputs into a sink.
//
//   Receiver receiver(sink, share);
//   for (const v1::ReplyChunk& chunk : chunks) TR_RETURN_IF_ERROR(receiver.Take(chunk));
//   TR_RETURN_IF_ERROR(receiver.Complete(reply));

#ifndef TENSORREDUCE_CLIENT_INTERNAL_RECEIVER_H_
#define TENSORREDUCE_CLIENT_INTERNAL_RECEIVER_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "client/client_options.h"
#include "client/internal/meter.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::client_internal {

// An error is the sink's, or INTERNAL if the chunks and the reply disagree.
class Receiver {
 public:
  // `sink` may be null.
  Receiver(OutputSink* sink, Meter::Share& share) : sink_(sink), share_(share) {}

  absl::Status Take(const v1::ReplyChunk& chunk);
  // `reply` may have buffers of its own, as a unary one has.
  absl::Status Complete(v1::StreamReply& reply);

 private:
  struct Arrived {
    int64_t size = 0;
    int64_t announced = 0;
    // Empty if they went to the sink.
    absl::Cord bytes;
  };

  absl::Status Begin(int index, const v1::Tensor& tensor);
  absl::Status Append(int index, const absl::Cord& bytes);
  absl::Status CompleteTensor(int index, v1::Tensor& tensor, int64_t& inline_bytes);

  OutputSink* sink_;
  Meter::Share& share_;
  absl::flat_hash_map<int, Arrived> tensors_;
  absl::flat_hash_map<int, absl::Cord> states_;
  absl::flat_hash_map<int, absl::Cord> second_outputs_;
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_RECEIVER_H_
