#include "kernels/cpu/thread_pool.h"

#include <cstdint>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorreduce::cpu {
namespace {

TEST(ThreadPoolTest, ConcurrentCallersEachGetEveryIndexOnce) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&pool] {
      for (int count = 0; count < 300; ++count) {
        std::vector<int> visits(count);
        pool.ForEachRange(count, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) ++visits[i];
        });
        ASSERT_THAT(visits, testing::Each(1));
      }
    });
  }
}

}  // namespace
}  // namespace tensorreduce::cpu
