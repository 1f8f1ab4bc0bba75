// reducectl's options for TLS and tokens, their variables, and the advice that names them.

#ifndef TENSORREDUCE_CLIENT_CLI_OPTIONS_SECURITY_H_
#define TENSORREDUCE_CLIENT_CLI_OPTIONS_SECURITY_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/options/command_line.h"
#include "client/cli/options/options.h"
#include "client/client_options.h"

namespace tensorreduce::cli {

// Every command takes them, with --server.
const std::vector<Option>& SecurityOptions();
bool IsSecurityOption(std::string_view name);

// Comes before parsing, whose error for an unknown option would quote the token.
absl::Status RefuseTokenArgument(const std::vector<std::string>& arguments);

// If `line` has --server, adds the options that it leaves out and TENSORREDUCE_<OPTION> sets.
absl::Status AddSecurityVariables(CommandLine& line);

// Which option would mend `error`. Empty if it is not about security.
std::string_view SecurityAdvice(const Credentials& credentials, const absl::Status& error);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_OPTIONS_SECURITY_H_
