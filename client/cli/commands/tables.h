// What the commands that print a row for each tensor share.

#ifndef TENSORREDUCE_CLIENT_CLI_COMMANDS_TABLES_H_
#define TENSORREDUCE_CLIENT_CLI_COMMANDS_TABLES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/cli/rendering/table.h"
#include "client/cli/session.h"

namespace tensorreduce::cli {

// Element i of a task's output, or its error.
absl::StatusOr<Scalar> ValueOf(const v1::BatchReduceResponse::Result& result, int64_t i = 0);

absl::Status CheckOutputFormat(const Command& command);
// Prints it or writes it.
absl::Status Deliver(const Command& command, const Table& table, Session& session);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_COMMANDS_TABLES_H_
