// Splits a command line into words and options. Only this file's source includes CLI11, which is
// slow to compile.

#ifndef TENSORREDUCE_CLIENT_CLI_OPTIONS_COMMAND_LINE_H_
#define TENSORREDUCE_CLIENT_CLI_OPTIONS_COMMAND_LINE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tensorreduce::cli {

struct OptionSyntax {
  // Such as "--output".
  std::string_view name;
  // What help calls its value. Empty for a flag.
  std::string_view value;
  // Such as "-o".
  std::string_view letter = "";
  bool repeats = false;
};

struct GivenOption {
  std::string_view name;
  std::string value;
};

struct CommandLine {
  bool Has(std::string_view option) const;

  std::vector<std::string> words;
  // In the order of the syntax, and then as typed.
  std::vector<GivenOption> options;
  // If set, nothing was checked.
  bool help = false;
};

// `arguments` leaves out the program's name. Errors are INVALID_ARGUMENT.
absl::StatusOr<CommandLine> SplitCommandLine(const std::vector<OptionSyntax>& syntax,
                                             std::vector<std::string> arguments);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_OPTIONS_COMMAND_LINE_H_
