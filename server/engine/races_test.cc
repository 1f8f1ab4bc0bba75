// Many threads at once on what all calls share.

#include <atomic>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "server/engine/admission.h"
#include "server/engine/worker_pool.h"

namespace tensorreduce {
namespace {

TEST(RacesTest, AdmissionKeepsWithinItsLimitsAndEndsEmpty) {
  constexpr int64_t kMiB = 1 << 20;
  Admission admission({.max_memory_bytes = 10 * kMiB, .max_calls = 4});
  std::atomic<int64_t> held = 0;
  const auto call = [&](int64_t bytes) {
    absl::StatusOr<Admission::Ticket> ticket = admission.Enter(bytes);
    if (!ticket.ok()) return false;
    EXPECT_EQ(ticket->Reserve({.host = bytes}, absl::OkStatus), absl::OkStatus());
    EXPECT_LE(held.fetch_add(bytes, std::memory_order_relaxed) + bytes, 10 * kMiB);
    EXPECT_LE(admission.usage().calls, 4);
    held.fetch_sub(bytes, std::memory_order_relaxed);
    return true;
  };
  {
    std::vector<std::jthread> callers(6);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int turn = 0; turn < 200; ++turn) {
          while (!call((1 + turn % 9) * kMiB)) std::this_thread::yield();
        }
      });
    }
  }
  const Admission::Usage usage = admission.usage();
  EXPECT_EQ(usage.calls, 0);
  EXPECT_EQ(usage.request_bytes, 0);
  EXPECT_EQ(usage.memory.host, 0);
}

TEST(RacesTest, AWorkerPoolRunsEachTaskOfRacingSubmittersOnce) {
  std::vector<int> runs(2000);
  {
    WorkerPool pool(3);
    std::vector<std::jthread> submitters(4);
    for (size_t first = 0; first < 4; ++first) {
      submitters[first] = std::jthread([&, first] {
        for (size_t i = first; i < runs.size(); i += 4) pool.Submit([&, i] { ++runs[i]; });
      });
    }
  }
  EXPECT_EQ(runs, std::vector(2000, 1));
}

}  // namespace
}  // namespace tensorreduce
