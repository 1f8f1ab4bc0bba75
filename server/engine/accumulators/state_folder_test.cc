// What a server makes of a --state-dir that is damaged, foreign, in use or not there.

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "server/engine/accumulators/database.h"
#include "server/engine/accumulators/testing.h"

namespace tensorreduce::accumulators {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using testing::ElementsAre;

void RunOn(const fs::path& file, const std::string& sql) {
  ASSERT_EQ(Database::Open(file)->RunScript("PRAGMA foreign_keys = OFF; " + sql), absl::OkStatus());
}

void FlipBit(const fs::path& path, uintmax_t at) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(static_cast<std::streamoff>(at)).get();
  file.seekp(static_cast<std::streamoff>(at)).put(static_cast<char>(byte ^ 4));
}

class Damage : public Durable {
 protected:
  // Stops as kill -9 would, with twenty contributions in the log and a second accumulator.
  void SetUp() override {
    Durable::SetUp();
    ASSERT_TRUE(registry_->Create(Named("accumulators/sound")).ok());
    ASSERT_TRUE(Reset(Token()).ok());
    for (int i = 0; i < 20; ++i) ASSERT_TRUE(Commit(Make(absl::StrCat(i), {{1}, {2}})).ok());
    fs::copy(Folder(), killed(), fs::copy_options::recursive);
    Restore();
  }
  fs::path killed() const { return Folder().parent_path() / "killed"; }
  void Restore() {
    registry_.reset();
    fs::remove_all(Folder());
    fs::copy(killed(), Folder(), fs::copy_options::recursive);
  }

  void ExpectLoss(const std::string& text) {
    for (int restarts = 0; restarts < 2; ++restarts) {
      ASSERT_EQ(Restart(), absl::OkStatus());
      EXPECT_THAT(registry_->Find(kName), Fails(StatusCode::kDataLoss, text));
    }
    EXPECT_THAT(registry_->TakeDiskFailure(), Fails(StatusCode::kDataLoss, kName));
    EXPECT_THAT(registry_->Create(Named(kName)), Fails(StatusCode::kDataLoss, kName));
    EXPECT_TRUE(registry_->Find("accumulators/sound").ok());
    EXPECT_EQ(registry_->ListAfter("", 10)->size(), 2);
    EXPECT_EQ(registry_->Delete(kName), absl::OkStatus());
    EXPECT_TRUE(registry_->Create(Named(kName)).ok());
    Restore();
  }
};

TEST_F(Damage, InAnyTableStaysWithOneAccumulatorWhichCanBeDeleted) {
  for (const char* damage :
       {"UPDATE accumulators SET reduction = x'ff'", "UPDATE accumulators SET expire_micros = 1",
        "UPDATE accumulators SET allow_non_finite = 1", "DELETE FROM accumulators",
        "UPDATE generations SET token = 'other' WHERE closed", "UPDATE generations SET held = 1",
        "DELETE FROM generations WHERE closed", "DELETE FROM contributions WHERE id = x'37'",
        "UPDATE contributions SET digest = x''", "UPDATE tensors SET weight = 3",
        "UPDATE tensors SET count = 3", "UPDATE tensors SET form = 7",
        "UPDATE tensors SET key = x'00'", "DELETE FROM tensors WHERE position = 1",
        "UPDATE chunks SET first_output = 1", "UPDATE chunks SET data = zeroblob(8)",
        "DELETE FROM chunks", "DROP TABLE chunks", "PRAGMA application_id = 1"}) {
    SCOPED_TRACE(damage);
    RunOn(File(), damage);
    ExpectLoss("is damaged");
  }
}

TEST_F(Damage, ToTheLogIsNeverServedAsASmallerTotal) {
  const fs::path log = File("state.sqlite-wal");
  FlipBit(log, fs::file_size(log) / 5);
  ExpectLoss("but 21 were acknowledged");
  fs::resize_file(log, fs::file_size(log) - 1);
  ExpectLoss("holds 20 changes");
  fs::remove(log);
  ExpectLoss("holds 0 changes");
}

TEST_F(Damage, OfAnyFileCutOrRemovedIsFound) {
  for (const char* name : {"state.sqlite", "commits"}) {
    SCOPED_TRACE(name);
    fs::resize_file(File(name), 0);
    ExpectLoss("is damaged");
    fs::remove(File(name));
    ExpectLoss("is damaged");
  }
  fs::remove_all(File().parent_path());
  ExpectLoss("is damaged");
  fs::remove_all(Folder() / "accumulators");
  EXPECT_THAT(Restart(), Fails(StatusCode::kDataLoss, "is gone"));
}

TEST_F(Damage, LeavesTheLogForRescue) {
  const fs::path log = File("state.sqlite-wal");
  const uintmax_t size = fs::file_size(log);
  FlipBit(log, size / 5);
  ASSERT_EQ(Restart(), absl::OkStatus());
  FlipBit(log, size / 5);
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(ElementsAre(20), ElementsAre(40)));
}

TEST_F(Damage, ToTheVersionFileLosesNothing) {
  FlipBit(Folder() / "accumulators.sqlite", 70);
  ASSERT_EQ(Restart(), absl::OkStatus());
  fs::resize_file(Folder() / "accumulators.sqlite", 0);
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(ElementsAre(20), ElementsAre(40)));
}

TEST_F(Durable, MigratesTheLogOfSchema1UnlessItIsDamaged) {
  TearDown();
  fs::create_directories(Folder());
  const fs::path old = Folder() / "accumulators.sqlite";
  std::ofstream(old) << std::ifstream("tests/accumulators/version1.sqlite").rdbuf();
  RunOn(old, "PRAGMA journal_mode = WAL; CREATE TABLE a (x); CREATE TABLE b (x); DROP TABLE a");
  FlipBit(old.string() + "-wal", 1000);
  EXPECT_THAT(Restart(), Fails(StatusCode::kDataLoss, "its log is damaged"));
  FlipBit(old.string() + "-wal", 1000);
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_TRUE(registry_->Find("accumulators/golden").ok());
}

TEST_F(Durable, NeitherWritesIntoDeletedFilesNorOverAFolderThatWasPutBack) {
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  fs::rename(File().parent_path(), Folder() / "accumulators/b.acc");
  EXPECT_THAT(Commit(Make("y", {{1}})), Fails(StatusCode::kDataLoss, "nothing changed"));
  EXPECT_THAT(registry_->Create(Named("accumulators/b")),
              Fails(StatusCode::kFailedPrecondition, "restart"));
  EXPECT_TRUE(fs::exists(Folder() / "accumulators/b.acc/commits"));
}

TEST_F(Durable, RefusesASecondServerWhateverFilesTheFirstOpensAndCloses) {
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  for (const fs::path& path : fs::recursive_directory_iterator(Folder())) std::ifstream{path};
  fs::remove(Folder() / "lock");
  EXPECT_THAT(Registry::Open(options_, 1),
              Fails(StatusCode::kFailedPrecondition, "another server"));
  EXPECT_TRUE(Commit(Make("y", {{1}})).ok());
}

TEST_F(Durable, RefusesAFolderThatItCantRead) {
  const fs::path version = Folder() / "accumulators.sqlite";
  registry_.reset();
  RunOn(version, "PRAGMA user_version = 3");
  EXPECT_THAT(Restart(), Fails(StatusCode::kInvalidArgument, "schema version 3"));
  // As a server of schema 1 would leave it.
  fs::remove_all(Folder() / "accumulators");
  RunOn(version, "PRAGMA application_id = 7");
  EXPECT_THAT(Restart(), Fails(StatusCode::kDataLoss, "another program"));
  std::ofstream(version) << std::string(200, 'x');
  EXPECT_THAT(Restart(), Fails(StatusCode::kDataLoss, "not a database"));
  fs::resize_file(version, 0);
  EXPECT_THAT(Restart(), Fails(StatusCode::kDataLoss, "emptied"));
  Options on_a_file = options_;
  on_a_file.state_dir = version;
  EXPECT_THAT(Registry::Open(on_a_file, 1).status().message(), testing::HasSubstr("the folder"));
}

TEST_F(Durable, MakesADefaultFolderAtFirstNeedAndWaitsItsTurnForIt) {
  registry_.reset();
  fs::remove_all(Folder());
  options_.state_dir_is_default = true;
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_THAT(registry_->Find(kName), Fails(StatusCode::kNotFound, kName));
  EXPECT_FALSE(fs::exists(Folder()));
  Create();
  EXPECT_EQ(fs::status(Folder()).permissions(), fs::perms::owner_all);

  const std::unique_ptr<Registry> second = Registry::Open(options_, 1).value();
  EXPECT_THAT(second->Find(kName), Fails(StatusCode::kFailedPrecondition, "another server"));
  registry_.reset();
  EXPECT_TRUE(second->Find(kName).ok());
}

}  // namespace
}  // namespace tensorreduce::accumulators
