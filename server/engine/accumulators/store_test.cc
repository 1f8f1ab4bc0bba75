#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <numeric>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "server/engine/accumulators/testing.h"

namespace {

std::atomic<int> syncs = 0;
std::atomic<int> syncs_to_fail = 0;

}  // namespace

// SQLite calls these in place of the C library's.
extern "C" int fsync(int file) {
  ++syncs;
  if (syncs_to_fail == 0) return static_cast<int>(syscall(SYS_fsync, file));
  --syncs_to_fail;
  errno = EIO;
  return -1;
}
extern "C" int fdatasync(int file) { return fsync(file); }

namespace tensorreduce::accumulators {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

// No file can grow beyond `bytes` while the result lives.
auto FillDisk(rlim_t bytes) {
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full{bytes, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &full);
  return absl::Cleanup([before] { setrlimit(RLIMIT_FSIZE, &before); });
}

// Of the files under `folder` that this process has open, deleted ones too.
int OpenFilesUnder(const fs::path& folder) {
  int count = 0;
  std::error_code error;
  for (const fs::path& link : fs::directory_iterator("/proc/self/fd"))
    count += fs::read_symlink(link, error).string().starts_with(fs::canonical(folder).string());
  return count;
}

TEST_F(Durable, KeepsBothGenerationsAndTheirIds) {
  std::vector<double> several_chunks(300'000);
  std::iota(several_chunks.begin(), several_chunks.end(), 0);
  const Contribution old = Make("x'; DROP TABLE chunks; --", {{7}, {}});
  ASSERT_TRUE(Commit(old).ok());
  ASSERT_TRUE(Reset(Token()).ok());
  const Contribution recent = Make(std::string("\0y", 2), {several_chunks}, 0.25);
  ASSERT_TRUE(Commit(recent).ok());
  ASSERT_TRUE(Commit(Make("z", {several_chunks}, 0.75)).ok());
  const int64_t bytes = registry_->bytes();

  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_EQ(registry_->bytes(), bytes);
  EXPECT_TRUE(Commit(old).value().duplicate);
  EXPECT_TRUE(Commit(recent).value().duplicate);
  EXPECT_THAT(OutputsOf(Reset(old.generation)), ElementsAre(ElementsAre(7), IsEmpty()));
  EXPECT_EQ(Token(), recent.generation);
  EXPECT_TRUE(OutputsOf(Read()).at(0) == several_chunks);
}

TEST_F(Durable, KeepsAStateThatChangedItsForm) {
  reduction_.op = Op::kMean;
  ASSERT_TRUE(Commit(Make("x", {{1, 2}})).ok());
  ASSERT_TRUE(Commit(Make("y", {{3, 4}}, 1e300)).ok());
  ASSERT_EQ(Restart(), absl::OkStatus());
  ASSERT_TRUE(Commit(Make("z", {{5, 6}}, 1e300)).ok());
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(ElementsAre(4, 5)));
}

TEST_F(Durable, KeepsWhatManyThreadsCommitToManyAccumulators) {
  const Contribution model = Make("", {{1}});
  const auto name = [](int i) { return absl::StrCat("accumulators/", i % 3); };
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(registry_->Create(Named(name(i))).ok());
  {
    std::vector<std::jthread> senders(9);
    for (int i = 0; i < 9; ++i) {
      senders[i] = std::jthread([&, accumulator = registry_->Find(name(i)).value()] {
        Contribution contribution = model;
        contribution.generation = accumulator->Describe()->generation;
        for (int id = 0; id < 20; ++id) {
          contribution.id = absl::StrCat(id);
          EXPECT_TRUE(accumulator->Commit(contribution, StillWanted).ok());
        }
      });
    }
  }
  ASSERT_EQ(Restart(), absl::OkStatus());
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(OutputsOf(registry_->Find(name(i)).value()->Read("", {}, Approved)),
                ElementsAre(ElementsAre(20)));
  }
}

TEST_F(Durable, ForgetsWhatWasDeletedOrExpiredWhileItWasDown) {
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  ASSERT_EQ(registry_->Delete(kName), absl::OkStatus());
  ASSERT_EQ(Restart(), absl::OkStatus());
  const absl::Time expiry = Create(absl::Seconds(5))->definition().expire_time;
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_EQ(Get()->definition().expire_time, expiry);
  registry_.reset();
  seconds_ += 5;
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_EQ(registry_->bytes(), 0);
  EXPECT_TRUE(fs::is_empty(Folder() / "accumulators"));
}

TEST_F(Durable, KeepsWhatIsHeldAndTheResultBeforeAnEmptyRound) {
  const std::string first = Token();
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  ASSERT_TRUE(Get()->Reset(first, {}, Approved, /*hold=*/true).ok());
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(Reset(Token()).ok());
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_EQ(Get()->Describe()->held_generation, first);
  EXPECT_THAT(OutputsOf(Reset(first)), ElementsAre(ElementsAre(1)));
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_EQ(Get()->Describe()->held_generation, "");
}

TEST_F(Durable, KeepsFewDatabasesOpenAndNoneThatAreIdle) {
  Contribution contribution = Make("x", {{1}});
  for (int i = 0; i < 50; ++i) {
    const std::string name = absl::StrCat("accumulators/", std::string(i + 1, '.'));
    contribution.generation = registry_->Create(Named(name)).value().generation;
    ASSERT_TRUE(registry_->Find(name).value()->Commit(contribution, StillWanted).ok());
  }
  EXPECT_LE(OpenFilesUnder(Folder() / "accumulators"), 64);
  for (int i = 0; i < 2; ++i, seconds_ += 60) registry_->Sweep();
  EXPECT_EQ(OpenFilesUnder(Folder() / "accumulators"), 0);
}

TEST_F(Durable, DeletesOnAFullDiskAndGivesTheSpaceBack) {
  ASSERT_TRUE(Commit(Make("x", {std::vector<double>(300'000, 1)})).ok());
  const auto disk = FillDisk(0);
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(Each(1)));
  EXPECT_FALSE(Reset(Token()).ok());
  const Registry::Handle in_use = Get();
  ASSERT_EQ(registry_->Delete(kName), absl::OkStatus());
  EXPECT_TRUE(fs::is_empty(Folder() / "accumulators"));
  EXPECT_EQ(OpenFilesUnder(Folder() / "accumulators"), 0);
}

TEST_F(Durable, AFullDiskFailsTheCallAndKeepsTheEarlierState) {
  const std::vector<double> ones(300'000, 1);
  const Contribution first = Make("x", {{1}, ones});
  const Contribution second = Make("y", {{1}, ones});
  ASSERT_TRUE(Commit(first).ok());
  ASSERT_EQ(Restart(), absl::OkStatus());
  const int64_t bytes = registry_->bytes();
  const auto full = Fails(StatusCode::kResourceExhausted, "can't write to --state-dir");
  {
    const auto disk = FillDisk(1 << 20);
    EXPECT_THAT(Commit(second), full);
    EXPECT_THAT(registry_->TakeDiskFailure(), full);
    EXPECT_EQ(registry_->TakeDiskFailure(), absl::OkStatus());
  }
  {
    const auto disk = FillDisk(0);
    EXPECT_THAT(Reset(Token()), full);
    EXPECT_THAT(registry_->Create(Named("accumulators/b")), full);
    EXPECT_TRUE(Commit(first).value().duplicate);
  }
  EXPECT_EQ(registry_->bytes(), bytes);
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(Each(1), Each(1)));
  EXPECT_TRUE(Commit(Make("z", {{1}, ones})).ok());
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_FALSE(Commit(second).value().duplicate);
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(Each(3), Each(3)));
}

TEST_F(Durable, SyncsEachChangeBeforeItAnswers) {
  const auto synced = [](const auto& change) {
    const int before = syncs;
    return change().ok() && syncs > before;
  };
  EXPECT_TRUE(synced([&] { return Commit(Make("x", {{1}})); }));
  EXPECT_TRUE(synced([&] { return Reset(Token()); }));
  EXPECT_TRUE(synced([&] { return registry_->Delete(kName); }));
  EXPECT_TRUE(synced([&] { return registry_->Create(Named(kName)); }));
}

TEST_F(Durable, SaysWhenAFailedSyncMayStillTakeEffect) {
  const absl::Cleanup mend = [] { syncs_to_fail = 0; };
  syncs_to_fail = 1;
  EXPECT_THAT(Commit(Make("x", {{1}})), Fails(StatusCode::kUnavailable, "nothing changed"));
  ASSERT_TRUE(Commit(Make("y", {{2}})).ok());
  syncs_to_fail = 1000;
  const auto in_doubt = Fails(StatusCode::kUnavailable, "may yet bring the change into effect");
  EXPECT_THAT(Commit(Make("z", {{4}})), in_doubt);
  {
    const auto disk = FillDisk(0);
    EXPECT_THAT(Commit(Make("z", {{4}})), in_doubt);
  }
  registry_.reset();
  syncs_to_fail = 0;
  ASSERT_EQ(Restart(), absl::OkStatus());
  ASSERT_TRUE(Commit(Make("z", {{4}})).ok());
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(ElementsAre(6)));
}

TEST_F(Durable, RefusesNoContributionForTheShapeOfOneThatWasNeverSaved) {
  const auto disk = FillDisk(0);
  std::vector<std::jthread> senders(6);
  for (size_t i = 0; i < senders.size(); ++i) {
    senders[i] = std::jthread([&, contribution = Make(absl::StrCat(i), {std::vector(i + 1, 1.0)})] {
      // The pause lets the others gather into a group.
      const auto slow = [] {
        absl::SleepFor(absl::Milliseconds(20));
        return absl::OkStatus();
      };
      EXPECT_EQ(Get()->Commit(contribution, slow).status().code(), StatusCode::kResourceExhausted);
    });
  }
}

TEST_F(Durable, LoadsMoreThanALoweredQuota) {
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  options_.max_bytes = 1;
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_THAT(OutputsOf(Reset(Token())), ElementsAre(ElementsAre(1)));
}

}  // namespace
}  // namespace tensorreduce::accumulators
