// Spreads a Reduce or BatchReduce over several connections, and joins the replies.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_SPREAD_H_
#define TENSORREDUCE_CLIENT_INTERNAL_SPREAD_H_

#include "absl/status/statusor.h"
#include "client/client_options.h"
#include "client/internal/call.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::client_internal {

// Sends a request of any kind: in parts where that helps, and otherwise whole. The answer is that
// of one call either way. With a sink, the request's `values` are replaced by `data`.
absl::StatusOr<v1::StreamReply> Dispatch(Call& call, v1::StreamHeader& request,
                                         const CallOptions& options);

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_SPREAD_H_
