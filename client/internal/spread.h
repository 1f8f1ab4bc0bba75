// Spreads a Reduce or BatchReduce over several connections, and joins the replies.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_SPREAD_H_
#define TENSORREDUCE_CLIENT_INTERNAL_SPREAD_H_

#include <optional>

#include "absl/status/statusor.h"
#include "client/client_options.h"
#include "client/internal/call.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::client_internal {

// The answer of one call, or nullopt if the request has to go whole: it is small or of another
// kind, can't be cut, or met an error whose message would describe a part. The sink has then not
// been called.
std::optional<absl::StatusOr<v1::StreamReply>> Spread(Call& call, const v1::StreamHeader& request,
                                                      const CallOptions& options);

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_SPREAD_H_
