// reducectl's command line. Parsing it touches no file.

#ifndef TENSORREDUCE_CLIENT_ARGUMENTS_H_
#define TENSORREDUCE_CLIENT_ARGUMENTS_H_

#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "client/command.h"

namespace tensorreduce {

// The answer to --help.
struct Help {
  std::string text;
};

// `arguments` leaves out the program's name. Errors are INVALID_ARGUMENT and name the option.
absl::StatusOr<std::variant<Command, Help>> ParseArguments(std::vector<std::string> arguments);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_CLIENT_ARGUMENTS_H_
