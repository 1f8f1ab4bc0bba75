#include "kernels/cpu/allowance.h"

#include <sched.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/cpu/thread_pool.h"

namespace tensorreduce::cpu {
namespace {

using ::testing::FieldsAre;

constexpr int64_t kGiB = int64_t{1} << 30;
constexpr char kVersion2[] =
    "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
constexpr char kVersion1[] =
    "31 30 0:27 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "32 30 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n";
constexpr char kNoLimit[] = "9223372036854771712";

// On a machine of 64 GiB and 96 cores. The names of `files` are under /sys/fs/cgroup.
Allowance Read(const std::string& mounts, const std::string& groups,
               const std::map<std::string, std::string>& files) {
  const std::string root = testing::TempDir() + "/machine";
  std::filesystem::remove_all(root);
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << text << '\n';
  };
  write("/proc/self/mountinfo", mounts);
  write("/proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write("/sys/fs/cgroup/" + name, text);
  return WithinControlGroups({64 * kGiB, 96}, root);
}

TEST(Allowance, IsTheMachineWhereNoGroupHasALowerLimit) {
  EXPECT_THAT(Read("", "", {}), FieldsAre(64 * kGiB, 96));
  EXPECT_THAT(Read(kVersion2, "0::/a", {{"a/memory.max", "max"}, {"a/cpu.max", "max 100000"}}),
              FieldsAre(64 * kGiB, 96));
  EXPECT_THAT(Read(kVersion2, "0::/a", {{"a/cpu.max", "20000000 100000"}, {"b/memory.max", "1"}}),
              FieldsAre(64 * kGiB, 96));
  EXPECT_THAT(Read(kVersion1, "2:memory:/\n1:cpu,cpuacct:/",
                   {{"memory/memory.limit_in_bytes", kNoLimit},
                    {"cpu,cpuacct/cpu.cfs_quota_us", "-1"},
                    {"cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
              FieldsAre(64 * kGiB, 96));
}

TEST(Allowance, IsTheLowestOfNestedVersion2Groups) {
  EXPECT_THAT(Read(kVersion2, "0::/a/b:c/d",
                   {{"a/memory.max", "2147483648"},
                    {"a/cpu.max", "800000 100000"},
                    {"a/b:c/cpu.max", "250000 100000"},
                    {"a/b:c/d/memory.max", "4294967296"}}),
              FieldsAre(2 * kGiB, 3));
  EXPECT_THAT(Read(kVersion2, "0::/", {{"memory.high", "1073741824"}, {"cpu.max", "5000 100000"}}),
              FieldsAre(kGiB, 1));
}

TEST(Allowance, IsTheLowestOfNestedVersion1Groups) {
  EXPECT_THAT(Read(kVersion1, "2:memory:/a/b\n1:cpu,cpuacct:/c/d\n0::/",
                   {{"memory/memory.limit_in_bytes", kNoLimit},
                    {"memory/a/memory.limit_in_bytes", "1073741824"},
                    {"memory/a/b/memory.limit_in_bytes", kNoLimit},
                    {"memory/c/memory.limit_in_bytes", "4096"},
                    {"cpu,cpuacct/c/cpu.cfs_quota_us", "100000"},
                    {"cpu,cpuacct/c/cpu.cfs_period_us", "50000"}}),
              FieldsAre(kGiB, 2));
}

TEST(Allowance, FollowsAContainerWhoseMountsStartAtItsOwnGroup) {
  const std::string mounts =
      "31 30 0:27 /pods/a\\134x2db /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu\n"
      "32 30 0:28 /pods/a\\134x2db /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n";
  EXPECT_THAT(Read(mounts, "2:memory:/pods/a\\x2db\n1:cpu:/pods/a\\x2db/inner",
                   {{"memory/memory.limit_in_bytes", kNoLimit},
                    {"memory/memory.stat", "rss 5\nhierarchical_memory_limit 3221225472"},
                    {"cpu/inner/cpu.cfs_quota_us", "400000"},
                    {"cpu/inner/cpu.cfs_period_us", "100000"}}),
              FieldsAre(3 * kGiB, 4));
}

TEST(Allowance, SizesAPoolByTheAffinityMask) {
  const auto threads_on_one_core = [] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    std::_Exit(ThreadPool(0).threads());
  };
  EXPECT_EXIT(threads_on_one_core(), testing::ExitedWithCode(1), "");
}

}  // namespace
}  // namespace tensorreduce::cpu
