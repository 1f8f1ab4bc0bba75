// The texts of --help, made from the tables of commands and options.

#ifndef TENSORREDUCE_CLIENT_CLI_OPTIONS_HELP_H_
#define TENSORREDUCE_CLIENT_CLI_OPTIONS_HELP_H_

#include <string>
#include <string_view>

#include "client/cli/commands/subcommand.h"

namespace tensorreduce::cli {

std::string Overview();
// For the first word of several commands, such as "acc".
std::string GroupHelp(std::string_view word);
std::string SubcommandHelp(const Subcommand& subcommand);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_OPTIONS_HELP_H_
