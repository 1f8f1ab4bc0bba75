#include "server/default_state_dir.h"

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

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
  std::string name(listen);
  // One relative path means different servers in different folders.
  if (absl::ConsumePrefix(&listen, "unix:")) {
    std::error_code unused;
    name = "unix:" + std::filesystem::absolute(listen, unused).lexically_normal().string();
  }
  return absl::StrCat(parent, "/", absl::StrReplaceAll(name, {{"%", "%25"}, {"/", "%2F"}}));
}

}  // namespace tensorreduce
