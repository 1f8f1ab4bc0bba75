#include "server/engine/data/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/cpu/backend.h"
#include "proto/error_reason.h"
#include "server/engine/call.h"
#include "server/engine/data/file_info.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

namespace fs = std::filesystem;
using ::absl::StatusCode;
using ::testing::HasSubstr;
using ::testing::Not;

class FilesTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(top_);
    fs::create_directories(root_ / "a/b");
    std::ofstream(root_ / "a/data") << "0123456789";
    std::ofstream(top_ / "outside") << "outside";
    files_.emplace(DataRoot::Open(root_).value(), *backend_, 2);
  }
  void TearDown() override { fs::remove_all(top_); }

  absl::StatusOr<std::string> Read(const std::string& path, int64_t offset = 0,
                                   std::optional<int64_t> size = std::nullopt) {
    TR_ASSIGN_OR_RETURN(const auto source, files_->Open({path, offset, size}, "file", call_));
    TR_ASSIGN_OR_RETURN(const absl::Cord bytes, Load(*source, {0, source->size()}, call_));
    return std::string(bytes);
  }
  std::unique_ptr<Source> Open(int64_t offset = 0, std::optional<int64_t> size = std::nullopt) {
    return files_->Open({"a/data", offset, size}, "file", call_).value();
  }
  StatusCode CodeOf(const std::string& path) { return Read(path).status().code(); }

  const fs::path top_ = fs::path(testing::TempDir()) / "files_test";
  const fs::path root_ = top_ / "root";
  std::unique_ptr<Backend> backend_ = CreateCpuBackend({.threads = 1});
  std::optional<Files> files_;
  Admission admission_{{}};
  Admission::Ticket ticket_ = admission_.Enter(0).value();
  Call call_{ticket_};
};

TEST_F(FilesTest, ReadsARangeOrTheRest) {
  EXPECT_EQ(Read("a/data", 2, 3).value(), "234");
  EXPECT_EQ(Read("a/data", 7).value(), "789");
  EXPECT_EQ(Read("a/data", 10).value(), "");
}

TEST_F(FilesTest, NeverServesASecretByAnyName) {
  files_.emplace(DataRoot::Open(root_, {root_ / "key", root_ / "a/b", ""}).value(), *backend_, 2);
  std::ofstream(root_ / "a/b/state") << "state";
  std::ofstream(root_ / "key") << "key";
  fs::create_hard_link(root_ / "key", root_ / "alias");
  for (const char* path : {"key", "alias", "a/../key", "a/b/state"})
    EXPECT_EQ(CodeOf(path), StatusCode::kPermissionDenied) << path;
  EXPECT_EQ(Read("a/data", 2, 3).value(), "234");
}

TEST_F(FilesTest, RefusesARangeBeyondTheFile) {
  for (const auto& [offset, size] :
       {std::pair<int64_t, int64_t>{11, 0}, {-1, 1}, {0, -1}, {5, 6}, {5, INT64_MAX}}) {
    EXPECT_THAT(Read("a/data", offset, size).status().message(), HasSubstr("has 10 bytes"));
  }
}

TEST_F(FilesTest, FollowsLinksAndDotsThatStayInside) {
  fs::create_symlink("../data", root_ / "a/b/link");
  fs::create_directory_symlink("a/b", root_ / "folder");
  for (const char* path : {"./a//b/../data", "a/b/link", "folder/link", "folder/../data"})
    EXPECT_EQ(Read(path).value_or(path), "0123456789");
}

TEST_F(FilesTest, HasNoWayOut) {
  fs::create_symlink("../../outside", root_ / "a/relative");
  fs::create_symlink(top_ / "outside", root_ / "absolute");
  fs::create_directory_symlink("..", root_ / "up");
  for (const std::string& path :
       std::vector<std::string>{"../outside", "../missing", "a/../../outside", "../root/a/data",
                                top_ / "outside", "a/relative", "absolute", "up/outside"}) {
    EXPECT_EQ(CodeOf(path), StatusCode::kPermissionDenied) << path;
  }
}

TEST_F(FilesTest, TakesOnlyRegularFiles) {
  ASSERT_EQ(mkfifo((root_ / "pipe").c_str(), 0600), 0);
  fs::create_symlink("loop", root_ / "loop");
  for (const std::string& path : std::vector<std::string>{
           "", ".", "a", "pipe", "loop", std::string("a/data\0x", 8), std::string(5000, 'x')}) {
    EXPECT_EQ(CodeOf(path), StatusCode::kInvalidArgument) << path;
  }
  EXPECT_EQ(CodeOf("a/data/more"), StatusCode::kNotFound);
}

TEST_F(FilesTest, AMessageEscapesThePathAndHidesTheRoot) {
  const absl::Status status = Read("no\nsuch").status();
  EXPECT_EQ(status.code(), StatusCode::kNotFound);
  EXPECT_THAT(status.message(), HasSubstr("file.path is \"no\\x0asuch\""));
  EXPECT_THAT(status.message(), Not(HasSubstr(root_.string())));
}

TEST_F(FilesTest, AFileTruncatedWhileItIsReadIsAnError) {
  // Far more than is read ahead.
  fs::resize_file(root_ / "a/data", 100 << 20);
  const auto source = Open();
  const absl::Status status =
      ReadInOrder(*source, {0, source->size()}, call_, [&](int64_t, const absl::Cord&) {
        fs::resize_file(root_ / "a/data", 10);
        return absl::OkStatus();
      });
  EXPECT_EQ(status.code(), StatusCode::kAborted);
  EXPECT_EQ(ReasonOf(status), v1::ERROR_REASON_FILE_CHANGED);
  EXPECT_THAT(status.message(), HasSubstr("became shorter"));
}

TEST_F(FilesTest, AFileDeletedAndMadeAgainIsAnErrorEvenWithTheSameInode) {
  const auto source = Open();
  fs::remove(root_ / "a/data");
  // Longer than a tick of the clock that stamps files.
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  std::ofstream(root_ / "a/data") << "9876543210";
  EXPECT_EQ(Load(*source, {0, 10}, call_).status().code(), StatusCode::kAborted);
}

TEST_F(FilesTest, AFileReplacedSinceItWasMeasuredIsAnError) {
  const auto source = Open();
  std::ofstream(root_ / "new") << "9876543210";
  fs::rename(root_ / "new", root_ / "a/data");
  EXPECT_EQ(Load(*source, {0, 10}, call_).status().code(), StatusCode::kAborted);
}

TEST_F(FilesTest, AFileOverwrittenWhileItIsReadIsAnError) {
  const auto source = Open();
  const absl::Status status = ReadInOrder(*source, {0, 10}, call_, [&](int64_t, const absl::Cord&) {
    std::ofstream(root_ / "a/data") << "9876543210";
    return absl::OkStatus();
  });
  EXPECT_EQ(status.code(), StatusCode::kAborted);
  EXPECT_THAT(status.message(), HasSubstr(R"(file.path is "a/data", which changed while)"));
}

TEST_F(FilesTest, AWriteThroughAMappingIsAnErrorDuringARangeAndBetweenTwo) {
  // Far more than is read ahead.
  constexpr int64_t kBytes = 64 << 20;
  fs::resize_file(root_ / "a/data", kBytes);
  const OpenFile file(open((root_ / "a/data").c_str(), O_RDWR));
  auto* const shared =
      static_cast<char*>(mmap(nullptr, kBytes, PROT_WRITE, MAP_SHARED, file.get(), 0));
  // No later write to this page alters the file's times.
  shared[0] = 1;
  const auto read = [&](Source& source, char first_byte) {
    return ReadInOrder(source, {0, source.size()}, call_, [&](int64_t, const absl::Cord&) {
      shared[0] = first_byte;
      return absl::OkStatus();
    });
  };
  EXPECT_EQ(read(*Open(), 1), absl::OkStatus());
  EXPECT_EQ(read(*Open(), 2).code(), StatusCode::kAborted);

  const auto first = Open(0, 5);
  const auto second = Open(5, 5);
  EXPECT_EQ(read(*first, 2), absl::OkStatus());
  EXPECT_EQ(read(*second, 3).code(), StatusCode::kAborted);
  munmap(shared, kBytes);
}

TEST_F(FilesTest, AVersionOutlastsTheServerButNoWriteOrReplacement) {
  const auto open = [&](const std::string& version) {
    return files_->Open({.path = "a/data", .version = version}, "file", call_).status().code();
  };
  const auto describe = [&](const char* path) {
    v1::GetFileInfoRequest request;
    request.set_path(path);
    return DescribeFile(files_->root(), WithDefaults({}, 0), request, call_);
  };
  const v1::FileInfo info = describe("a/data").value();
  EXPECT_EQ(info.size_bytes(), 10);
  files_.emplace(DataRoot::Open(root_).value(), *backend_, 2);
  EXPECT_EQ(open(info.version()), StatusCode::kOk);
  std::ofstream(root_ / "a/data") << "9876543210";
  EXPECT_EQ(open(info.version()), StatusCode::kAborted);

  const std::string next = describe("a/data").value().version();
  std::ofstream(root_ / "new") << "0123456789";
  fs::rename(root_ / "new", root_ / "a/data");
  EXPECT_EQ(open(next), StatusCode::kAborted);
  EXPECT_EQ(describe("../outside").status().code(), StatusCode::kPermissionDenied);
}

}  // namespace
}  // namespace tensorreduce
