// Reads the files that a command names and builds its request. A tensor goes as strides over the
// stretch of its file that the view spans, with no copy.

#ifndef TENSORREDUCE_CLIENT_REQUEST_H_
#define TENSORREDUCE_CLIENT_REQUEST_H_

#include <variant>

#include "absl/status/statusor.h"
#include "client/command.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

using Request = std::variant<v1::ReduceRequest, v1::ScanRequest, v1::MergeRequest>;

// `command` comes from ParseArguments.
absl::StatusOr<Request> BuildRequest(const Command& command);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_CLIENT_REQUEST_H_
