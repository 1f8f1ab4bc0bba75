#include "server/rpc/process_tuning.h"

#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <vector>

#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

using std::chrono::milliseconds;

constexpr int64_t kMiB = 1 << 20;

int64_t ResidentBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGE_SIZE);
}

TEST(ReturnFreePages, LowersResidentMemoryAfterABurst) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "the sanitizer has its own malloc";
#endif
  TuneProcessForStreams();
  const int64_t before = ResidentBytes();
  std::vector<std::vector<char>> burst(128, std::vector<char>(kMiB, 'x'));
  // The last block stays, so that what is freed is not the top of the heap.
  burst.erase(burst.begin(), burst.end() - 1);
  ASSERT_GT(ResidentBytes(), before + 100 * kMiB);

  const std::jthread trimmer = ReturnFreePagesEvery(milliseconds(1));
  for (int tries = 0; tries < 6000 && ResidentBytes() >= before + 16 * kMiB; ++tries)
    std::this_thread::sleep_for(milliseconds(10));
  EXPECT_LT(ResidentBytes(), before + 16 * kMiB);
}

}  // namespace
}  // namespace tensorreduce
