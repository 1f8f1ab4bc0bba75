#include "kernels/cpu/allowance.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace tensorreduce::cpu {
namespace {

using std::filesystem::path;
using Words = std::vector<std::string>;

// The first number in a file. It is 0 or less if the file is missing or says "max" or -1.
int64_t NumberIn(const path& file) {
  int64_t number = 0;
  std::ifstream(file) >> number;
  return number;
}

void LowerMemory(Allowance& allowance, int64_t bytes) {
  if (bytes > 0) allowance.memory_bytes = std::min(allowance.memory_bytes, bytes);
}

void LowerCores(Allowance& allowance, int64_t quota, int64_t period) {
  if (quota <= 0 || period <= 0) return;
  allowance.cores = static_cast<int>(std::min<int64_t>(allowance.cores, (quota - 1) / period + 1));
}

// A group has only the files of its own version and controllers.
void LowerTo(Allowance& allowance, const path& group) {
  for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"})
    LowerMemory(allowance, NumberIn(group / file));
  // Version 1 also tells the limit of the groups above, which a container can't see.
  std::ifstream statistics(group / "memory.stat");
  for (std::string word; statistics >> word;) {
    if (int64_t bytes = 0; word == "hierarchical_memory_limit" && statistics >> bytes)
      LowerMemory(allowance, bytes);
  }

  LowerCores(allowance, NumberIn(group / "cpu.cfs_quota_us"),
             NumberIn(group / "cpu.cfs_period_us"));
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  LowerCores(allowance, quota, period);
}

struct Mount {
  // The group that is seen at `point`. In a container it is often not the topmost.
  std::string top;
  std::string point;
  // Version 2 has one, with no name.
  Words controllers;
};

std::vector<Mount> GroupMounts(const std::string& root) {
  std::vector<Mount> mounts;
  std::ifstream table(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    // ID PARENT DEVICE TOP POINT ... - TYPE SOURCE OPTIONS
    const Words fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (type != "cgroup" && type != "cgroup2") continue;
    Mount mount{.controllers = absl::StrSplit(type == "cgroup" ? fields.back() : "", ',')};
    if (absl::CUnescape(fields[3], &mount.top) && absl::CUnescape(fields[4], &mount.point))
      mounts.push_back(mount);
  }
  return mounts;
}

int AffinityCores() {
  // One set holds 1,024 cores, and the call fails on a machine that may have more.
  std::array<cpu_set_t, 16> sets{};
  if (sched_getaffinity(0, sizeof sets, sets.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof sets, sets.data());
}

}  // namespace

Allowance WithinControlGroups(Allowance allowance, const std::string& root) {
  const std::vector<Mount> mounts = GroupMounts(root);
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // ID:CONTROLLERS:GROUP
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    const std::string controller = fields[1].substr(0, fields[1].find(','));
    for (const Mount& mount : mounts) {
      if (!absl::c_linear_search(mount.controllers, controller)) continue;
      path group = root + mount.point;
      LowerTo(allowance, group);
      for (const path& name : path(fields[2]).lexically_relative(mount.top)) {
        if (name == "..") break;
        LowerTo(allowance, group /= name);
      }
    }
  }
  return allowance;
}

const Allowance& ProcessAllowance() {
  static const Allowance allowance = WithinControlGroups(
      {int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGE_SIZE), AffinityCores()});
  return allowance;
}

}  // namespace tensorreduce::cpu
