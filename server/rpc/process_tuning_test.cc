#include "server/rpc/process_tuning.h"

#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "server/engine/host_memory.h"

namespace tensorreduce {
namespace {

using std::chrono::milliseconds;

constexpr int64_t kMiB = 1 << 20;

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
