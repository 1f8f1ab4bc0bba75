// reducectl's exit statuses. Scripts test for 1, so it is split into kinds only on request.

#ifndef TENSORREDUCE_CLIENT_CLI_EXIT_CODE_H_
#define TENSORREDUCE_CLIENT_CLI_EXIT_CODE_H_

#include <string_view>

#include "absl/status/status.h"

namespace tensorreduce::cli {

inline constexpr int kWrongCommandLine = 2;

// What --check-finite, --atol or --rtol found, which has a status of its own.
absl::Status Verdict(std::string_view message);

// For a command that ran.
int ExitCode(const absl::Status& status, bool detailed);

std::string_view DescribeExitCodes();

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_EXIT_CODE_H_
