#include "server/accumulators/slots.h"

#include <thread>
#include <vector>

#include "server/accumulators/testing.h"

namespace tensorreduce::accumulators {
namespace {

TEST(Slots, ServeWaitersInOrderAndLetThemGiveUp) {
  Slots slots(1);
  Slots::Held held = slots.Take(StillWanted).value();
  EXPECT_THAT(slots.Take([] { return absl::CancelledError("gone"); }),
              Fails(absl::StatusCode::kCancelled, "gone"));
  std::vector<int> order;
  {
    std::vector<std::jthread> waiters;
    for (int i = 0; i < 4; ++i) {
      waiters.emplace_back([&, i] {
        const Slots::Held slot = slots.Take(StillWanted).value();
        order.push_back(i);
      });
      while (slots.waiting() <= i) std::this_thread::yield();
    }
    EXPECT_THAT(order, testing::IsEmpty());
    held.reset();
  }
  EXPECT_THAT(order, testing::ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(slots.held(), 0);
}

}  // namespace
}  // namespace tensorreduce::accumulators
