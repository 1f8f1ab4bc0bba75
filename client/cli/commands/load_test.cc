#include "client/cli/commands/load.h"

#include <atomic>
#include <latch>

#include "gtest/gtest.h"

namespace tensorreduce::cli {
namespace {

TEST(LoadTest, MakesExactlyTheCallsAskedFor) {
  std::atomic<int> calls = 0;
  const Timings timings = RunLoad({.calls = 50, .threads = 4}, [&] {
                            ++calls;
                            return absl::OkStatus();
                          }).value();
  EXPECT_EQ(calls, 50);
  EXPECT_EQ(timings.call_seconds.size(), 50);
}

TEST(LoadTest, CallsOverlap) {
  std::latch all(3);
  EXPECT_TRUE(RunLoad({.calls = 3, .threads = 3}, [&] {
                all.arrive_and_wait();
                return absl::OkStatus();
              }).ok());
}

TEST(LoadTest, MakesOneCallEvenInNoTime) {
  EXPECT_EQ(RunLoad({.duration = absl::ZeroDuration()}, absl::OkStatus)->call_seconds.size(), 1);
}

TEST(LoadTest, AFailureEndsTheRun) {
  EXPECT_EQ(RunLoad({}, [] { return absl::AbortedError("no"); }).status(),
            absl::AbortedError("no"));
}

TEST(LoadTest, APercentileIsTheNearestRank) {
  const Timings timings = {.call_seconds = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}};
  EXPECT_EQ(timings.Percentile(50), 5);
  EXPECT_EQ(timings.Percentile(90), 9);
  EXPECT_EQ(timings.Percentile(99), 10);
}

}  // namespace
}  // namespace tensorreduce::cli
