#include "tensor/io/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <iterator>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/io/testing.h"

namespace tensorreduce {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

using FileTest = FolderTest;

TEST_F(FileTest, ReadsAnEmptyFile) { EXPECT_EQ(ReadFile(Write("a", "")).value(), ""); }

TEST_F(FileTest, ReplacingAFileLeavesAnEarlierReadIntact) {
  const std::string old_text(100000, 'x');
  const absl::Cord before = ReadFile(Write("a", old_text)).value();
  EXPECT_EQ(ReadFile(Write("a", "new")).value(), "new");
  EXPECT_EQ(before, old_text);
  EXPECT_EQ(std::distance(fs::directory_iterator(directory_), {}), 1);
}

TEST_F(FileTest, ReplacingFollowsALinkAndKeepsPermissions) {
  const std::string path = Write("a", "old");
  const fs::perms mine = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, mine);
  fs::create_symlink(path, directory_ + "/link");
  EXPECT_TRUE(fs::is_symlink(Write("link", "new")));
  EXPECT_EQ(ReadFile(path).value(), "new");
  EXPECT_EQ(fs::status(path).permissions(), mine);
}

TEST_F(FileTest, WritesAndReadsAPipe) {
  std::array<int, 2> ends = {};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(WriteFile("/dev/fd/" + std::to_string(ends[1]), absl::Cord("piped")), absl::OkStatus());
  close(ends[1]);
  EXPECT_EQ(ReadFile("/dev/fd/" + std::to_string(ends[0])).value(), "piped");
  close(ends[0]);
}

TEST_F(FileTest, ADescriptorIsWrittenWhereItStands) {
  const int log = open(Write("log", "old ").c_str(), O_WRONLY | O_APPEND);
  const std::string path = "/dev/fd/" + std::to_string(log);
  fs::create_symlink(path, Path("link"));
  EXPECT_EQ(WriteFile(path, absl::Cord("new ")), absl::OkStatus());
  EXPECT_EQ(WriteFile(Path("link"), absl::Cord("newer")), absl::OkStatus());
  close(log);
  EXPECT_THAT(WriteFile(Path("link"), absl::Cord()).message(), HasSubstr("Bad file descriptor"));
  EXPECT_EQ(ReadFile(Path("log")).value(), "old new newer");
}

TEST_F(FileTest, AWriterShowsNothingUntilItCommits) {
  const std::string path = Write("a", "old");
  for (const bool commit : {false, true}) {
    {
      FileWriter writer = FileWriter::Create(path).value();
      EXPECT_EQ(writer.Append(absl::Cord("ne")), absl::OkStatus());
      EXPECT_EQ(writer.Append(absl::Cord("w")), absl::OkStatus());
      EXPECT_EQ(ReadFile(path).value(), "old");
      EXPECT_TRUE(!commit || writer.Commit().ok());
    }
    EXPECT_EQ(ReadFile(path).value(), commit ? "new" : "old");
    EXPECT_EQ(std::distance(fs::directory_iterator(directory_), {}), 1);
  }
}

TEST_F(FileTest, AWriterThatFailedCannotCommit) {
  FileWriter writer = FileWriter::Create("/dev/full").value();
  EXPECT_THAT(writer.Append(absl::Cord("x")).message(), HasSubstr("No space left"));
  EXPECT_THAT(writer.Commit().message(), HasSubstr("No space left"));
}

TEST_F(FileTest, ErrorsNameThePathAndTheCause) {
  EXPECT_THAT(ReadFile(directory_ + "/absent").status().message(),
              HasSubstr("/absent: can't open: No such file"));
  EXPECT_THAT(ReadFile(directory_).status().message(), HasSubstr("is a directory"));
  EXPECT_THAT(WriteFile(directory_ + "/absent/a", absl::Cord()).message(),
              HasSubstr("/absent/a: can't write: No such file"));
  EXPECT_THAT(WriteFile(directory_, absl::Cord()).message(), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace tensorreduce
