// Which of reducectl's options go with which operations. One that would have no meaning is an
// error, so that nobody believes it took effect.

#ifndef TENSORREDUCE_CLIENT_OPTION_RULES_H_
#define TENSORREDUCE_CLIENT_OPTION_RULES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/command.h"

namespace tensorreduce {

// `operation` is OP as it was typed, and `given` holds the long name of each option that was.
// Requires at least one file.
absl::Status CheckOptions(const Command& command, std::string_view operation,
                          const std::vector<std::string>& given);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_CLIENT_OPTION_RULES_H_
