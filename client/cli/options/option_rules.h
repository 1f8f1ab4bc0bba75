// Which options go together. One that would have no meaning is an error, so that nobody believes it
// took effect.

#ifndef TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTION_RULES_H_
#define TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTION_RULES_H_

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/command.h"

namespace tensorreduce::cli {

// `given` holds the long name of each option that was.
absl::Status CheckOptions(const Command& command, const std::vector<std::string_view>& given);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTION_RULES_H_
