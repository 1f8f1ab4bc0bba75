// Finds the buffers in requests and replies. A StreamHeader stands for a request of any kind that
// has buffers, and a StreamReply for its response, whichever way they travel.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_BUFFERS_H_
#define TENSORREDUCE_CLIENT_INTERNAL_BUFFERS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::client_internal {

// True also of an empty tensor that has no storage at all.
inline bool HasValues(const v1::Tensor& tensor) {
  return tensor.storage_case() == v1::Tensor::STORAGE_NOT_SET;
}

// Whether the request involves a stored tensor, an accumulator or a server's file.
bool NamesSomething(const v1::StreamHeader& request);
// Whether it is a Reduce, Scan, Merge or BatchReduce.
bool OnlyComputes(const v1::StreamHeader& request);

// The size of the request's buffers, with `values` counted in their dtype.
int64_t BufferBytes(const v1::StreamHeader& request);

// Whether any `data` of the request lies in a file that ReadFile has mapped.
bool ReadsAFile(const v1::StreamHeader& request);

// Replaces each `data` with what `replace` makes of it, up to the first error.
absl::Status ReplaceBuffers(
    v1::StreamHeader& request,
    absl::FunctionRef<absl::StatusOr<absl::Cord>(const absl::Cord&)> replace);

// Replaces `values` with `data`. An invalid tensor is left for the server to explain.
void EncodeValues(v1::StreamHeader& request);

// Replaces `data` with `streamed_bytes`, and returns the bytes that a stream then sends, uncopied.
absl::StatusOr<absl::Cord> DetachBuffers(v1::StreamHeader& request);

// Gives `values` to each output whose input in `request` has them, as a unary call does.
absl::Status DecodeValues(const v1::StreamHeader& request, v1::StreamReply& reply);

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_BUFFERS_H_
