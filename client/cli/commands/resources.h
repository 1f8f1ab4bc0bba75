// What the commands for stored tensors and for accumulators share.

#ifndef TENSORREDUCE_CLIENT_CLI_COMMANDS_RESOURCES_H_
#define TENSORREDUCE_CLIENT_CLI_COMMANDS_RESOURCES_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/cli/rendering/table.h"
#include "client/cli/session.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::cli {

google::protobuf::Duration ToDuration(absl::Duration ttl);

Table DescribeAll(const std::vector<v1::StoredTensor>& tensors);
Table DescribeAll(const std::vector<v1::Accumulator>& accumulators);

// Removes each of the command's names. Like rm, it goes on past one that is missing, and then
// fails.
absl::Status RemoveEach(const Command& command, Session& session,
                        absl::FunctionRef<absl::Status(const Client&, const std::string&)> remove);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_COMMANDS_RESOURCES_H_
