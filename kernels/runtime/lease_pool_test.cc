#include "kernels/runtime/lease_pool.h"

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

struct Resource {
  std::atomic<int> holders = 0;
  int uses = 0;
};

TEST(LeasePoolTest, LendsEachResourceToOneThreadAtATime) {
  LeasePool<Resource> pool;
  for (int i = 0; i < 2; ++i) pool.Add(std::make_unique<Resource>());
  {
    std::vector<std::jthread> borrowers(5);
    for (std::jthread& borrower : borrowers) {
      borrower = std::jthread([&] {
        for (int turn = 0; turn < 200; ++turn) {
          const auto loan = pool.Borrow();
          // Relaxed, so that the pool alone orders the uses.
          EXPECT_EQ(loan->holders.fetch_add(1, std::memory_order_relaxed), 0);
          ++loan->uses;
          if (turn % 20 == 0) std::this_thread::yield();
          loan->holders.fetch_sub(1, std::memory_order_relaxed);
        }
      });
    }
  }
  const auto first = pool.Borrow();
  const auto second = pool.Borrow();
  EXPECT_EQ(first->uses + second->uses, 1000);
}

TEST(LeasePoolTest, LendsTheLastOneReturnedFirst) {
  LeasePool<Resource> pool;
  for (int i = 0; i < 2; ++i) pool.Add(std::make_unique<Resource>());
  const Resource* const warm = pool.Borrow().get();
  EXPECT_EQ(pool.Borrow().get(), warm);
}

}  // namespace
}  // namespace tensorreduce
