// The flags of `reduced`. Each is also read from the environment: --max-calls as REDUCED_MAX_CALLS.

#ifndef TENSORREDUCE_SERVER_FLAGS_H_
#define TENSORREDUCE_SERVER_FLAGS_H_

#include <optional>
#include <string>
#include <vector>

#include "server/monitoring/log.h"
#include "server/options.h"
#include "spdlog/common.h"

namespace tensorreduce {

struct Flags {
  // With no log yet.
  ServerOptions server;
  spdlog::level::level_enum log_level = spdlog::level::info;
  LogFormat log_format = LogFormat::kText;
  // The server stops when this descriptor reaches its end.
  std::optional<int> exit_with_fd;
  // The variables that were used. The command line wins over them.
  std::vector<std::string> variables;
};

// Returns an exit status if there is nothing to serve: it has printed the help, the version, or
// what is wrong.
std::optional<int> ParseFlags(int argc, const char* const* argv, Flags& flags);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_FLAGS_H_
