#include "server/engine/worker_pool.h"

#include <atomic>
#include <latch>
#include <vector>

#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

TEST(WorkerPoolTest, RunsEveryTaskInOrderBeforeItGoes) {
  std::vector<int> order;
  {
    WorkerPool pool(1);
    for (int i = 0; i < 4; ++i) pool.Submit([&order, i] { order.push_back(i); });
  }
  EXPECT_EQ(order, (std::vector{0, 1, 2, 3}));
}

TEST(WorkerPoolTest, RunsATaskOnEachThreadAtOnce) {
  std::latch together(3);
  std::atomic<int> met = 0;
  {
    WorkerPool pool(3);
    for (int i = 0; i < 3; ++i) {
      pool.Submit([&] {
        together.arrive_and_wait();
        ++met;
      });
    }
  }
  EXPECT_EQ(met, 3);
}

}  // namespace
}  // namespace tensorreduce
