#include "server/engine/accumulators/buffers.h"

#include "gtest/gtest.h"

namespace tensorreduce::accumulators {
namespace {

TEST(Buffers, SendersWhoTakeTurnsShareOne) {
  Buffers buffers(8);
  const std::byte* const first = buffers.Take(400, 500).value()->data();
  for (int i = 0; i < 8; ++i) EXPECT_EQ(buffers.Take(400, 500).value()->data(), first);
  EXPECT_EQ(buffers.bytes(), 400);
}

TEST(Buffers, IdleOnesMakeWayAndHeldOnesStay) {
  Buffers buffers(3);
  const Buffers::Held held = buffers.Take(100, 500).value();
  EXPECT_NE(buffers.Take(100, 500).value()->data(), held->data());
  EXPECT_TRUE(buffers.Take(400, 500).ok());
  EXPECT_EQ(buffers.bytes(), 500);
  for (int size = 1; size <= 9; ++size) EXPECT_TRUE(buffers.Take(size, 1000).ok());
  EXPECT_EQ(buffers.bytes(), 100 + 8 + 9);
  buffers.Trim(absl::Hours(1));
  EXPECT_EQ(buffers.bytes(), 100 + 8 + 9);
  buffers.Trim(absl::ZeroDuration());
  EXPECT_EQ(buffers.bytes(), 100);
}

}  // namespace
}  // namespace tensorreduce::accumulators
