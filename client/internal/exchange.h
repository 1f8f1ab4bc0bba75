// Sends one request over one connection, as a unary RPC or as a Stream, whichever suits the sizes
// and the server.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_EXCHANGE_H_
#define TENSORREDUCE_CLIENT_INTERNAL_EXCHANGE_H_

#include "absl/status/statusor.h"
#include "client/client_options.h"
#include "client/internal/call.h"
#include "client/internal/meter.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::client_internal {

// The reply has the kind of the request. `meter` and `sink` may be null. With a sink, the request's
// `values` must have been encoded.
absl::StatusOr<v1::StreamReply> Exchange(Call& call, const Route& route,
                                         const v1::StreamHeader& request, Meter* meter,
                                         OutputSink* sink);

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_EXCHANGE_H_
