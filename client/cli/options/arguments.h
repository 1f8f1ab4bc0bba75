// reducectl's command line. Parsing it reads the environment, and touches no file.

#ifndef TENSORREDUCE_CLIENT_CLI_OPTIONS_ARGUMENTS_H_
#define TENSORREDUCE_CLIENT_CLI_OPTIONS_ARGUMENTS_H_

#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"

namespace tensorreduce::cli {

// The answer to --help or --version.
struct Help {
  std::string text;
};

// `arguments` leaves out the program's name. Errors are INVALID_ARGUMENT and name the option.
absl::StatusOr<std::variant<Command, Help>> ParseArguments(std::vector<std::string> arguments);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_OPTIONS_ARGUMENTS_H_
