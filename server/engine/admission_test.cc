#include "server/engine/admission.h"

#include <future>
#include <latch>
#include <optional>
#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kMiB = 1 << 20;

absl::Status GiveUp() { return absl::CancelledError("would wait"); }

class AdmissionTest : public testing::Test {
 protected:
  Admission::Ticket Holding(int64_t mebibytes) {
    Admission::Ticket ticket = admission_.Enter(0).value();
    EXPECT_EQ(ticket.Reserve({.host = mebibytes * kMiB}, GiveUp), absl::OkStatus());
    return ticket;
  }
  absl::Status Try(MemoryNeed need) { return admission_.Enter(0)->Reserve(need, GiveUp); }

  Admission admission_{{.max_memory_bytes = 100 * kMiB,
                        .max_device_bytes = 10 * kMiB,
                        .max_window_bytes = 3 * kMiB,
                        .max_calls = 5,
                        .max_request_bytes = 3 * kMiB}};
};

TEST_F(AdmissionTest, MoreThanALimitIsRefusedWithItsFlag) {
  EXPECT_THAT(Try({.host = 101 * kMiB}).message(), HasSubstr("--max-memory-bytes"));
  EXPECT_THAT(Try({.backend = 11 * kMiB}).message(), HasSubstr("--max-device-bytes"));
  EXPECT_EQ(Try({100 * kMiB, 10 * kMiB}), absl::OkStatus());
}

TEST_F(AdmissionTest, WithoutADeviceTheBackendsMemoryIsTheHosts) {
  Admission cpu({.max_memory_bytes = 10 * kMiB});
  EXPECT_EQ(cpu.Enter(0)->Reserve({5 * kMiB, 5 * kMiB}, GiveUp), absl::OkStatus());
  EXPECT_TRUE(absl::IsResourceExhausted(cpu.Enter(0)->Reserve({5 * kMiB, 6 * kMiB}, GiveUp)));
}

TEST_F(AdmissionTest, ACallThatGivesUpLeavesNothingBehind) {
  {
    const Admission::Ticket holder = Holding(60);
    EXPECT_EQ(Try({.host = 60 * kMiB}), GiveUp());
    EXPECT_EQ(admission_.usage().memory.host, 60 * kMiB);
  }
  EXPECT_EQ(admission_.usage().memory.host, 0);
  EXPECT_EQ(admission_.usage().calls, 0);
}

TEST_F(AdmissionTest, SmallCallsPassAHugeOneButCannotStarveIt) {
  std::optional<Admission::Ticket> holder(Holding(30));
  std::promise<void> waiting;
  std::jthread huge([&] {
    bool told = false;
    EXPECT_EQ(admission_.Enter(0)->Reserve({.host = 90 * kMiB},
                                           [&] {
                                             if (!std::exchange(told, true)) waiting.set_value();
                                             return absl::OkStatus();
                                           }),
              absl::OkStatus());
  });
  waiting.get_future().wait();
  const Admission::Ticket passed = Holding(10);
  EXPECT_EQ(Try({.host = kMiB}), GiveUp()) << "the huge one would never fit beside both";
  EXPECT_EQ(Try({.host = 4096}), absl::OkStatus());
  holder.reset();
  huge.join();
}

TEST_F(AdmissionTest, BoundsTheBytesOfRequestsButNeverRefusesTheOnlyOne) {
  const absl::StatusOr<Admission::Ticket> only = admission_.Enter(4 * kMiB);
  ASSERT_EQ(only.status(), absl::OkStatus());
  const absl::Status second = admission_.Enter(kMiB).status();
  EXPECT_TRUE(IsOverloaded(second));
  EXPECT_THAT(second.message(), HasSubstr("--max-request-bytes"));
  EXPECT_EQ(admission_.Enter(4096).status(), absl::OkStatus());
}

TEST_F(AdmissionTest, BoundsTheWindowsOfStreamsButNeverRefusesTheOnlyOne) {
  std::optional<Admission::Ticket> only(admission_.Enter(0).value());
  EXPECT_EQ(only->GrowWindow(kMiB), absl::OkStatus());
  EXPECT_EQ(only->GrowWindow(4 * kMiB), absl::OkStatus());
  EXPECT_EQ(admission_.usage().window_bytes, 4 * kMiB);
  EXPECT_TRUE(IsOverloaded(admission_.Enter(0)->GrowWindow(kMiB)));
  EXPECT_EQ(admission_.Enter(0)->GrowWindow(4096), absl::OkStatus());
  only.reset();
  EXPECT_EQ(admission_.usage().window_bytes, 0);
}

TEST_F(AdmissionTest, ClosingRefusesNewCallsAndWaitsForTheOld) {
  std::optional<Admission::Ticket> ticket(Holding(1));
  EXPECT_FALSE(admission_.Close(absl::ZeroDuration()));
  EXPECT_TRUE(absl::IsUnavailable(admission_.Enter(0).status()));
  ticket.reset();
  EXPECT_TRUE(admission_.Close(absl::ZeroDuration()));
}

}  // namespace
}  // namespace tensorreduce
