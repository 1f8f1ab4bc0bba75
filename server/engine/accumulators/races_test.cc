// Senders at work while rounds close, names come and go, and the registry is swept.

#include <cstring>
#include <functional>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/engine/accumulators/testing.h"

namespace tensorreduce::accumulators {
namespace {

using testing::Each;
using Races = RegistryFixture;

// Calls `send` with 300 different numbers on several threads, and `meddle` until they are done.
void Race(const std::function<void(int)>& send, const std::function<void()>& meddle) {
  const std::jthread meddler([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      meddle();
      std::this_thread::yield();
    }
  });
  std::vector<std::jthread> senders(4);
  for (int first = 0; first < 4; ++first) {
    senders[first] = std::jthread([&, first] {
      for (int number = first; number < 300; number += 4) send(number);
    });
  }
}

TEST_F(Races, EachContributionIsInExactlyOneRound) {
  const Contribution model = Make("", {std::vector(3000, 1.0)});
  int64_t closed = 0;
  const auto close = [&] {
    if (Get()->Describe()->contribution_count == 0) return;
    const absl::StatusOr<Snapshot> round = Reset(Token());
    EXPECT_THAT(OutputsOf(round), Each(Each(round->contribution_count)));
    closed += round->contribution_count;
  };
  Race(
      [&](int number) {
        Contribution contribution = model;
        contribution.id = absl::StrCat(number);
        absl::Status status;
        do {
          contribution.generation = Token();
          status = Commit(contribution).status();
        } while (absl::IsFailedPrecondition(status));
        EXPECT_EQ(status, absl::OkStatus());
        if (number % 10 != 0) return;
        const absl::StatusOr<Snapshot> seen = Read();
        EXPECT_THAT(OutputsOf(seen), Each(Each(seen->contribution_count)));
      },
      close);
  close();
  EXPECT_EQ(closed, 300);
}

TEST_F(Races, DeletingAndExpiringUnderSendersGivesTheQuotaBack) {
  const Contribution model = Make("", {{1, 2, 3}});
  Race(
      [&](int number) {
        const absl::Time now = absl::FromUnixSeconds(seconds_);
        registry_->Create(Named(kName, now, absl::Seconds(1))).IgnoreError();
        const std::vector<Registry::Entry> all = registry_->ListAfter("", 10).value();
        for (const auto& [name, found] : all) {
          const Registry::Handle& accumulator = found.value();
          Contribution contribution = model;
          contribution.id = absl::StrCat(number);
          contribution.generation = accumulator->Describe().value_or(Snapshot{}).generation;
          const absl::Status status = accumulator->Commit(contribution, StillWanted).status();
          EXPECT_TRUE(status.ok() || absl::IsNotFound(status)) << status;
        }
        if (number % 7 == 0) registry_->Delete(kName).IgnoreError();
        if (number % 11 == 0) ++seconds_;
      },
      [&] { registry_->Sweep(); });
  seconds_ += 2;
  registry_->Sweep();
  EXPECT_EQ(registry_->bytes(), 0);
}

TEST_F(Races, NoTwoSendersShareAStagingBuffer) {
  Slots slots(2);
  Buffers buffers(2);
  Race(
      [&](int number) {
        const Slots::Held slot = slots.Take(StillWanted).value();
        const Buffers::Held buffer = buffers.Take(4096 << (number % 2), 1 << 30).value();
        std::memcpy(buffer->data(), &number, sizeof number);
        std::this_thread::yield();
        EXPECT_EQ(std::memcmp(buffer->data(), &number, sizeof number), 0);
      },
      [&] { buffers.Trim(absl::ZeroDuration()); });
  EXPECT_EQ(slots.held(), 0);
}

}  // namespace
}  // namespace tensorreduce::accumulators
