#include "kernels/runtime/scratch.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

// Has room for buffers of up to 8 MiB.
class CountingBackend : public Backend {
 public:
  std::string_view name() const override { return "counting"; }
  std::string description() const override { return ""; }
  int capacity() const override { return 0; }
  std::unique_ptr<Lease> Acquire() override { return nullptr; }
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    if (bytes > 8 << 20) return absl::ResourceExhaustedError("no room");
    ++allocations;
    return std::make_shared<std::byte>();
  }

  int allocations = 0;
};

TEST(ScratchTest, ASteadyLoadAllocatesNothing) {
  CountingBackend backend;
  Scratch scratch(backend);
  ASSERT_TRUE(scratch.Reserve(0).ok());
  EXPECT_EQ(backend.allocations, 0);
  for (const int64_t bytes : {3 << 20, 4096, (3 << 20) + 1, 3 << 20})
    ASSERT_TRUE(scratch.Reserve(bytes).ok());
  EXPECT_EQ(backend.allocations, 1);
}

TEST(ScratchTest, ServesAgainAfterRunningOutOfMemory) {
  CountingBackend backend;
  Scratch scratch(backend);
  ASSERT_TRUE(scratch.Reserve(4096).ok());
  EXPECT_EQ(scratch.Reserve(9 << 20).status().code(), absl::StatusCode::kResourceExhausted);
  EXPECT_NE(scratch.Reserve(4096).value(), nullptr);
}

}  // namespace
}  // namespace tensorreduce
