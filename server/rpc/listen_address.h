// Checks an address before gRPC binds it. gRPC gives its caller no reason for a failure, takes a
// missing port as 443, and is content with one of a name's addresses when another is in use.

#ifndef TENSORREDUCE_SERVER_RPC_LISTEN_ADDRESS_H_
#define TENSORREDUCE_SERVER_RPC_LISTEN_ADDRESS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensorreduce {

// Returns the HOST of a HOST:PORT that can be bound now. A malformed address is INVALID_ARGUMENT;
// one that can't be bound is UNAVAILABLE, with the system's reason.
absl::StatusOr<std::string> CheckListenAddress(std::string_view address);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_RPC_LISTEN_ADDRESS_H_
