// Which options go together. One that would have no meaning is an error, so that nobody believes it
// took effect.

#ifndef TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTION_RULES_H_
#define TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTION_RULES_H_

#include "absl/status/status.h"
#include "client/cli/command.h"
#include "client/cli/options/command_line.h"

namespace tensorreduce::cli {

// `command` is what was read from `line`.
absl::Status CheckOptions(const Command& command, const CommandLine& line);

// For one of several ops: the reduction without the options that are for others.
v1::Reduction ReductionFor(v1::Op op, v1::Reduction reduction);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTION_RULES_H_
