// What a request tells of its reply, before any server has checked it.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_REPLY_SIZE_H_
#define TENSORREDUCE_CLIENT_INTERNAL_REPLY_SIZE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::client_internal {

// The widest cell of a reducer's state (docs/state-format.md).
inline constexpr int64_t kMaxStateBytesPerOutput = 40;

// For each dimension whether it is reduced, or nullopt if a dim is out of range.
std::optional<std::vector<bool>> ReducedDims(const v1::Reduction& reduction, int rank);

// A generous guess at the size of the reply's buffers, or nullopt if it depends on what the server
// holds. It is a double so that no shape overflows it.
std::optional<double> ExpectedReplyBytes(const v1::StreamHeader& request);

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_REPLY_SIZE_H_
