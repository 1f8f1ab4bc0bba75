// Sends one request over one connection, as a unary RPC or as a Stream, whichever suits the sizes.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_EXCHANGE_H_
#define TENSORREDUCE_CLIENT_INTERNAL_EXCHANGE_H_

#include "absl/status/statusor.h"
#include "client/client_options.h"
#include "client/internal/call.h"
#include "client/internal/meter.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::client_internal {

// The reply has the kind of the request. `meter` and `sink` may be null. With a sink, the request's
// `values` must have been encoded.
//
// If a file that the request's buffers lie in changes, the call is ABORTED and has no effect. Where
// the request is one of several that only compute, `shared` takes note of what it read, and the
// caller checks that once all have succeeded.
absl::StatusOr<v1::StreamReply> Exchange(Call& call, const Route& route,
                                         const v1::StreamHeader& request, Meter* meter,
                                         OutputSink* sink, FileWatch* shared = nullptr);

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_EXCHANGE_H_
