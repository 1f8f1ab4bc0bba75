#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "server/accumulators/schema.h"
#include "server/accumulators/testing.h"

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

class Durable : public RegistryFixture {
 protected:
  void SetUp() override {
    options_.state_dir = fs::path(testing::TempDir()) / NewToken() / "state";
    RegistryFixture::SetUp();
  }
  void TearDown() override { fs::remove_all(fs::path(options_.state_dir).parent_path()); }

  fs::path File() const { return fs::path(options_.state_dir) / kDatabaseFile; }

  absl::Status RestartAfter(const std::string& sql) {
    registry_.reset();
    EXPECT_EQ(Database::Open(File())->RunScript("PRAGMA foreign_keys = OFF; " + sql),
              absl::OkStatus());
    return Restart();
  }

  // No file can grow beyond `bytes` while the result lives.
  static auto FillDisk(rlim_t bytes) {
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit full{bytes, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &full);
    return absl::Cleanup([before] { setrlimit(RLIMIT_FSIZE, &before); });
  }
};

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
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(registry_->Create({name(i)}).ok());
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

  registry_.reset();
  const auto any_row = [](Database::Row) { return absl::InternalError("a row is left"); };
  EXPECT_EQ(
      Database::Open(File())->Query(
          "SELECT 1 FROM chunks UNION SELECT 1 FROM contributions UNION SELECT 1 FROM tensors", {},
          any_row),
      absl::OkStatus());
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
    EXPECT_THAT(registry_->Delete(kName), full);
    EXPECT_THAT(registry_->Create({"accumulators/b"}), full);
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
  EXPECT_TRUE(synced([&] { return registry_->Create({kName}); }));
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

TEST_F(Durable, FindsDamageInEveryTable) {
  for (const char* damage :
       {"UPDATE accumulators SET reduction = x'ff'", "UPDATE accumulators SET expire_micros = 1",
        "UPDATE generations SET token = 'other'", "DELETE FROM generations",
        "DELETE FROM contributions WHERE id = x'78'", "UPDATE contributions SET digest = x''",
        "UPDATE tensors SET weight = 3", "UPDATE tensors SET count = 3",
        "UPDATE tensors SET form = 7", "UPDATE tensors SET key = x'00'",
        "DELETE FROM tensors WHERE position = 1", "UPDATE chunks SET first_output = 1"}) {
    ASSERT_TRUE(Commit(Make("x", {{1}, {2}})).ok());
    ASSERT_TRUE(Commit(Make("y", {{1}, {2}})).ok());
    EXPECT_THAT(RestartAfter(damage), Fails(StatusCode::kDataLoss, kName)) << damage;
    registry_.reset();
    TearDown();
    SetUp();
  }
}

TEST_F(Durable, LoadsMoreThanALoweredQuota) {
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  options_.max_bytes = 1;
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_THAT(OutputsOf(Reset(Token())), ElementsAre(ElementsAre(1)));
}

TEST_F(Durable, RefusesASecondServer) {
  const auto in_use = Fails(StatusCode::kFailedPrecondition, "another server");
  EXPECT_THAT(Registry::Open(options_, 1), in_use);
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_THAT(Registry::Open(options_, 1), in_use);
  EXPECT_TRUE(Commit(Make("x", {{1}})).ok());
}

TEST_F(Durable, RefusesWhatItCantRead) {
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  EXPECT_THAT(RestartAfter("UPDATE chunks SET data = zeroblob(8)"),
              Fails(StatusCode::kDataLoss, "\"accumulators/a\": a chunk of its state is damaged"));
  EXPECT_THAT(RestartAfter("DELETE FROM chunks"), Fails(StatusCode::kDataLoss, "missing"));
  EXPECT_THAT(RestartAfter("PRAGMA user_version = 2"),
              Fails(StatusCode::kInvalidArgument, "schema version 2"));
  EXPECT_THAT(RestartAfter("PRAGMA application_id = 0"),
              Fails(StatusCode::kInvalidArgument, "another program"));
  std::ofstream(File()) << std::string(200, 'x');
  EXPECT_THAT(Restart(), Fails(StatusCode::kDataLoss, "not a database"));
  Options on_a_file = options_;
  on_a_file.state_dir = File();
  EXPECT_THAT(Registry::Open(on_a_file, 1).status().message(), testing::HasSubstr("the folder"));
}

}  // namespace
}  // namespace tensorreduce::accumulators
