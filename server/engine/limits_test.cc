#include "server/engine/limits.h"

#include <algorithm>

#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kGiB = 1 << 30;
constexpr int64_t kGpuBytes = 80 * kGiB;

// "The worst case" in docs/server.md, row by row, with --data-root and the default four streams.
int64_t WorstCase(int64_t host, int64_t device) {
  const Limits limits = WithDefaults({}, device, host);
  const int64_t calls = limits.max_memory_bytes;
  const int64_t received = ReceiveQuota(limits, host);
  const int64_t lasting = DefaultAccumulatorBytes(host) + (device ? 0 : limits.max_stored_bytes);
  const int64_t callers = limits.max_calls * kMiB / 2 + int64_t{limits.max_connections} * 16 * 1024;
  const int64_t idle = limits.max_memory_bytes + std::min(limits.max_memory_bytes, 224 * kMiB);
  const int64_t backend = device ? 384 * kMiB : 4 * (limits.max_message_bytes * 9 / 8 + 16 * kMiB);
  return calls + received + lasting + callers + idle + backend + 80 * kMiB;
}

TEST(DefaultLimits, AddUpToNoMoreThanTheHostHas) {
  for (int64_t host = 512 * kMiB; host <= 16'384 * kGiB; host += host / 200) {
    EXPECT_LE(WorstCase(host, 0), host);
    EXPECT_GE(WorstCase(host, 0), host / 100 * 99);
    if (host >= kGiB) {
      EXPECT_LE(WorstCase(host, kGpuBytes), host);
    }
  }
  for (const int64_t host : {kGiB, 3 * kGiB / 2, 3 * kGiB, 6 * kGiB}) {
    EXPECT_LE(WorstCase(host, 0), host);
    EXPECT_LE(WorstCase(host, kGpuBytes), host);
  }
}

// The first request and the first stream are let in whatever their limits say.
TEST(DefaultLimits, HaveRoomForOneCallOfEachKindOnAnyHost) {
  for (int64_t host = 64 * kMiB; host <= 64 * kGiB; host += host / 20) {
    for (const int64_t device : {int64_t{0}, kGpuBytes}) {
      const Limits limits = WithDefaults({}, device, host);
      EXPECT_GE(limits.max_message_bytes, 4 * kMiB);
      EXPECT_GE(limits.max_request_bytes, limits.max_message_bytes);
      EXPECT_GE(limits.max_window_bytes, 16 * kMiB);
      EXPECT_GE(limits.max_memory_bytes, 40 * kMiB);
      EXPECT_GE(limits.max_stored_bytes, 16 * kMiB);
      EXPECT_GE(DefaultAccumulatorBytes(host), 16 * kMiB);
    }
  }
}

TEST(DefaultLimits, LetAHostOf16GiBAverageAHundredMillionParametersOverRounds) {
  constexpr int64_t kParameters = 100'000'000;
  for (const int64_t host : {16 * kGiB, 47 * kGiB / 2}) {
    EXPECT_GT(DefaultAccumulatorBytes(host), 3 * 8 * kParameters);
    EXPECT_GT(WithDefaults({}, 0, host).max_memory_bytes, 4 * 4 * kParameters);
  }
}

TEST(DefaultLimits, KeepWhatWasSet) {
  const Limits limits = WithDefaults({.max_message_bytes = kGiB, .max_calls = 7}, 0, kGiB);
  EXPECT_EQ(limits.max_message_bytes, kGiB);
  EXPECT_EQ(limits.max_calls, 7);
  EXPECT_EQ(limits.max_memory_bytes, WithDefaults({}, 0, kGiB).max_memory_bytes);
}

}  // namespace
}  // namespace tensorreduce
