#include "server/watchdog.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <functional>
#include <thread>
#include <utility>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/cpu/backend.h"
#include "server/forwarding_backend.h"

namespace tensorreduce {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(1);

// Stand-ins for the time that a driver takes.
struct Hooks {
  std::function<void()> acquire = [] {};
  std::function<void()> wait = [] {};
  std::function<absl::Status()> check = absl::OkStatus;
};

class HookedLease final : public ForwardingLease {
 public:
  HookedLease(std::unique_ptr<Lease> lease, const Hooks& hooks)
      : ForwardingLease(std::move(lease)), hooks_(hooks) {}
  absl::Status Wait() override {
    hooks_.wait();
    return absl::OkStatus();
  }
  absl::Status Download(const std::byte*, absl::Span<std::byte>) override { return Wait(); }

 private:
  const Hooks& hooks_;
};

class HookedBackend final : public ForwardingBackend {
 public:
  explicit HookedBackend(Hooks hooks)
      : ForwardingBackend(CreateCpuBackend({.threads = 1, .leases = 1})),
        hooks_(std::move(hooks)) {}
  std::unique_ptr<Lease> Acquire() override {
    hooks_.acquire();
    return std::make_unique<HookedLease>(ForwardingBackend::Acquire(), hooks_);
  }
  absl::Status Check() override { return hooks_.check(); }

 private:
  Hooks hooks_;
};

std::unique_ptr<Backend> Device(Hooks hooks) {
  return Watched(std::make_unique<HookedBackend>(std::move(hooks)), kPatience);
}

void ExpectHung(const absl::Status& status) {
  EXPECT_EQ(status.code(), absl::StatusCode::kUnavailable);
  EXPECT_THAT(status.message(), testing::HasSubstr("hung on the device for 1s"));
}

void ExpectFailureDuring(const std::function<void(Lease&)>& use) {
  absl::Notification released;
  const auto device = Device({.wait = [&] { released.WaitForNotification(); }});
  std::jthread caller([&] { use(*device->Acquire()); });
  for (int turn = 0; turn < 3000 && device->Check().ok(); ++turn)
    absl::SleepFor(absl::Milliseconds(10));
  ExpectHung(device->Check());
  released.Notify();
  caller.join();
  ExpectHung(device->Check());
}

TEST(Watchdog, WorkThatHangsFailsTheDeviceForGood) {
  ExpectFailureDuring([](Lease& lease) { lease.Wait().IgnoreError(); });
  ExpectFailureDuring([](Lease& lease) { lease.Download(nullptr, {}).IgnoreError(); });
}

TEST(Watchdog, WorkThatHangsAsItsLeaseEndsFailsTheDevice) {
  ExpectFailureDuring([](Lease&) {});
}

TEST(Watchdog, AnswersEvenIfTheDriverBlocksTheCheck) {
  absl::Notification released;
  const auto device = Device({.check = [&] {
    released.WaitForNotification();
    return absl::OkStatus();
  }});
  ExpectHung(device->Check());
  released.Notify();
}

TEST(Watchdog, PassesOnTheDevicesOwnFailureAtOnce) {
  EXPECT_EQ(Device({.check = [] { return absl::UnavailableError("ECC"); }})->Check(),
            absl::UnavailableError("ECC"));
}

TEST(Watchdog, WaitingForALeaseIsNoHang) {
  const auto device = Device({.acquire = [] { absl::SleepFor(2 * kPatience); }});
  EXPECT_EQ(device->Acquire()->Wait(), absl::OkStatus());
  EXPECT_EQ(device->Check(), absl::OkStatus());
}

TEST(Watchdog, BeingStoppedInMidPieceIsNoHang) {
  const pid_t child = fork();
  if (child == 0) {
    const auto device = Device({.wait = [] {
      raise(SIGSTOP);
      // Long enough for the watchdog to look.
      absl::SleepFor(kPatience / 4);
    }});
    device->Acquire();
    std::_Exit(device->Check().ok() ? 0 : 1);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, WUNTRACED), child);
  ASSERT_TRUE(WIFSTOPPED(status));
  absl::SleepFor(2 * kPatience);
  kill(child, SIGCONT);
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tensorreduce
