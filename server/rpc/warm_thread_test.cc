#include "server/rpc/warm_thread.h"

#include <vector>

#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

std::thread::id RunnerOf(WarmThread& warm) {
  std::thread::id runner;
  warm.Run([&] { runner = std::this_thread::get_id(); });
  return runner;
}

TEST(WarmThreadTest, TakesOverOnceTasksComeCloseTogether) {
  WarmThread warm(std::chrono::seconds(30));
  RunnerOf(warm);
  RunnerOf(warm);
  EXPECT_NE(RunnerOf(warm), std::this_thread::get_id());
}

TEST(WarmThreadTest, LeavesTasksThatAreFarApartToTheirCallers) {
  WarmThread warm(std::chrono::seconds(0));
  for (int i = 0; i < 5; ++i) EXPECT_EQ(RunnerOf(warm), std::this_thread::get_id());
}

TEST(WarmThreadTest, RunsEachTaskOnceBeforeItsCallReturns) {
  WarmThread warm(std::chrono::microseconds(20));
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int runs = 0, i = 1; i <= 300; ++i) {
        warm.Run([&] { ++runs; });
        ASSERT_EQ(runs, i);
      }
    });
  }
}

}  // namespace
}  // namespace tensorreduce
