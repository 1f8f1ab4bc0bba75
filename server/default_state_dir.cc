#include "server/default_state_dir.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace tensorreduce {

std::string DefaultStateDirs() {
  // The XDG specification says to ignore a relative path.
  for (const auto& [variable, below] :
       {std::pair{"XDG_STATE_HOME", ""}, {"HOME", "/.local/state"}}) {
    const char* const folder = std::getenv(variable);
    if (folder != nullptr && folder[0] == '/') return absl::StrCat(folder, below, "/tensorreduce");
  }
  return "";
}

std::string DefaultStateDir(std::string_view listen) {
  const std::string parent = DefaultStateDirs();
  if (parent.empty()) return "";
  return absl::StrCat(parent, "/", absl::StrReplaceAll(listen, {{"%", "%25"}, {"/", "%2F"}}));
}

}  // namespace tensorreduce
