#include "server/engine/accumulators/group_queue.h"

#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorreduce::accumulators {
namespace {

using ::testing::ElementsAre;

class GroupQueueTest : public ::testing::Test {
 protected:
  using Notice = GroupQueue<int>::Notice;

  // Adds 1 to `item`.
  void Run(int& item, Notice notice, absl::Duration patience) {
    const auto process = [&](absl::Span<int* const> group) {
      sizes_.push_back(group.size());
      for (int* member : group) ++*member;
    };
    queue_.Run(item, process, std::move(notice), patience);
  }
  std::jthread Start(Notice notice, absl::Duration patience = absl::InfiniteDuration()) {
    return std::jthread([this, patience, notice = std::move(notice)]() mutable {
      int item = 0;
      Run(item, std::move(notice), patience);
      EXPECT_EQ(item, 1);
    });
  }

  GroupQueue<int> queue_;
  std::vector<size_t> sizes_;
};

TEST_F(GroupQueueTest, ItemsOnTheirWayShareATurn) {
  std::vector<Notice> notices(5);
  for (Notice& notice : notices) notice = queue_.Announce();
  std::vector<std::jthread> callers(notices.size());
  for (size_t i = 0; i < callers.size(); ++i) callers[i] = Start(std::move(notices[i]));
  callers.clear();
  EXPECT_THAT(sizes_, ElementsAre(5));
}

TEST_F(GroupQueueTest, AnItemThatIsCalledOffIsNotWaitedFor) {
  Notice other = queue_.Announce();
  std::jthread caller = Start(queue_.Announce());
  other.reset();
  caller.join();
  EXPECT_THAT(sizes_, ElementsAre(1));
}

TEST_F(GroupQueueTest, AnItemThatStallsIsLeftBehind) {
  Notice stalled = queue_.Announce();
  Start(nullptr, absl::Milliseconds(1)).join();
  Start(std::move(stalled)).join();
  EXPECT_THAT(sizes_, ElementsAre(1, 1));
}

TEST_F(GroupQueueTest, EachItemIsProcessedOnceBeforeItsCallReturns) {
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([this] {
      for (int item = 0, i = 1; i <= 300; ++i) {
        Run(item, i % 3 == 0 ? nullptr : queue_.Announce(), absl::Microseconds(i % 50));
        ASSERT_EQ(item, i);
      }
    });
  }
}

}  // namespace
}  // namespace tensorreduce::accumulators
