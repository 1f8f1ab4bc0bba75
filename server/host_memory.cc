#include "server/host_memory.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

namespace tensorreduce {
namespace {

// A file that is missing or says "max" sets no limit.
void Lower(int64_t& bytes, const std::filesystem::path& file) {
  int64_t limit = 0;
  if (std::ifstream(file) >> limit && limit > 0) bytes = std::min(bytes, limit);
}

int64_t Measure() {
  int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGE_SIZE);
  Lower(bytes, "/sys/fs/cgroup/memory/memory.limit_in_bytes");
  // With version 2, the group and each one above it may set a limit.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::")) continue;
    std::filesystem::path group = "/sys/fs/cgroup";
    Lower(bytes, group / "memory.max");
    for (const auto& name : std::filesystem::path(line.substr(3)).relative_path())
      Lower(bytes, (group /= name) / "memory.max");
  }
  return bytes;
}

}  // namespace

int64_t HostMemoryBytes() {
  static const int64_t bytes = Measure();
  return bytes;
}

int64_t ResidentBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGE_SIZE);
}

}  // namespace tensorreduce
