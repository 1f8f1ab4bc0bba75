// The table of reducectl's options. An option means the same in every command that takes it.

#ifndef TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTIONS_H_
#define TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTIONS_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/options/command_line.h"

namespace tensorreduce::cli {

struct Command;

struct Option {
  // Stores a value, which is empty for a flag.
  using Reader = std::function<absl::Status(const std::string& value, Command& command)>;

  OptionSyntax syntax;
  std::string_view help;
  Reader read;
};

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
};

// In the order of the help.
const std::vector<OptionGroup>& OptionGroups();

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTIONS_H_
