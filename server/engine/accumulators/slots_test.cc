#include "server/engine/accumulators/slots.h"

#include <thread>
#include <vector>

#include "server/engine/accumulators/testing.h"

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

TEST(Slots, PassASlowSenderWithinTheMemoryLimit) {
  Slots slots(1);
  const Upload stalled{.memory = 4, .memory_limit = 10, .bytes_left = [] { return 1; }};
  const Slots::Held first = slots.Take(StillWanted, stalled).value();
  const Slots::Held second = slots.Take(StillWanted, stalled).value();
  const auto until_both_are_slow = [&] {
    return slots.held() == 0 ? absl::CancelledError("no room") : absl::OkStatus();
  };
  EXPECT_THAT(slots.Take(until_both_are_slow, stalled),
              Fails(absl::StatusCode::kCancelled, "no room"));
}

}  // namespace
}  // namespace tensorreduce::accumulators
