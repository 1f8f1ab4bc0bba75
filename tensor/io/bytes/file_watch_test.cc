// Files that change while they are read.

#include "tensor/io/bytes/file_watch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/io/file.h"
#include "tensor/io/testing.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr size_t kBytes = 3 << 20;

void Overwrite(const std::string& path) {
  std::fstream(path, std::ios::in | std::ios::out).seekp(-1, std::ios::end).put('2');
}

class FileWatchTest : public FolderTest {
 protected:
  // Takes half of the file, calls `meanwhile`, and takes the rest.
  static absl::Status ReadAround(const std::string& path, const std::function<void()>& meanwhile) {
    const absl::Cord bytes = ReadFile(path).value();
    FileWatch watch;
    TR_RETURN_IF_ERROR(watch.Take(bytes.Subcord(0, kBytes / 2)).status());
    meanwhile();
    TR_RETURN_IF_ERROR(watch.Take(bytes.Subcord(kBytes / 2, kBytes)).status());
    return watch.Check();
  }
  std::string Ones() const { return Write("a", std::string(kBytes, '1')); }
  std::string Version(const std::string& path) const {
    return OpenTensorFile(path).value().members.at(0).version;
  }
};

TEST_F(FileWatchTest, AWriteInTheTickOfTheLastOneIsSeen) {
  const std::string path = Ones();
  for (int i = 0; i < 20; ++i) {
    const absl::Status status = ReadAround(path, [&] { Overwrite(path); });
    EXPECT_EQ(status.code(), absl::StatusCode::kAborted);
    EXPECT_THAT(status.message(), StartsWith(path + ": changed while it was read"));
  }
}

TEST_F(FileWatchTest, AWriteIsSeenThoughItsTimeIsSetBack) {
  const std::string path = Ones();
  const fs::file_time_type time = fs::last_write_time(path);
  EXPECT_TRUE(absl::IsAborted(ReadAround(path, [&] {
    Overwrite(path);
    fs::last_write_time(path, time);
  })));
}

TEST_F(FileWatchTest, AWriteThroughAMappingIsSeenOnDiskAndInSharedMemory) {
  for (const int file : {open(Ones().c_str(), O_RDWR), memfd_create("shared", 0)}) {
    ASSERT_EQ(ftruncate(file, kBytes), 0);
    auto* const shared =
        static_cast<char*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    // No later write to these pages alters the file's times.
    std::fill_n(shared, kBytes, '1');
    const std::string path = absl::StrCat("/proc/self/fd/", file);
    EXPECT_EQ(ReadAround(path, [] {}), absl::OkStatus());
    EXPECT_TRUE(absl::IsAborted(ReadAround(path, [&] { std::fill_n(shared, kBytes, '2'); })));

    const absl::Cord bytes = ReadFile(path).value();
    EXPECT_EQ(FileWatch().Add(bytes), absl::OkStatus());
    EXPECT_EQ(CheckAllWatches(), absl::OkStatus());
    shared[0] = '3';
    EXPECT_TRUE(absl::IsAborted(CheckAllWatches()));
    munmap(shared, kBytes);
    close(file);
  }
}

TEST_F(FileWatchTest, AFileThatIsReplacedOrDeletedStaysGood) {
  EXPECT_EQ(ReadAround(Ones(), [&] { Write("a", "new"); }), absl::OkStatus());
  EXPECT_EQ(ReadAround(Ones(), [&] { fs::remove(Path("a")); }), absl::OkStatus());
}

TEST_F(FileWatchTest, ACopyOfLostPagesIsAnErrorAndNoSignal) {
  const absl::Cord bytes = ReadFile(Ones()).value();
  fs::resize_file(Path("a"), 1);
  EXPECT_THAT(FileWatch().Copy(bytes).status().message(), HasSubstr("became shorter"));
}

TEST_F(FileWatchTest, NoMemberOfAChangedFileLoads) {
  const Tensor tensor = CountingTensor(DType::kFloat32, {100'000});
  for (const std::string format : {"npy", "npz", "safetensors", "csv"}) {
    const std::string path =
        Write(absl::StrCat(format, "/a.", format), Encoded(format, {{"a", tensor}}));
    const TensorFile file = OpenTensorFile(format == "safetensors" ? Path(format) : path).value();
    EXPECT_EQ(file.members.at(0).Load().status(), absl::OkStatus());
    Overwrite(path);
    EXPECT_TRUE(absl::IsAborted(file.members.at(0).Load().status())) << format;
  }
}

TEST_F(FileWatchTest, AVersionIsOfTheCanonicalPathTheSizeAndTheTime) {
  const std::string bytes = Encoded("safetensors", {{"a", CountingTensor(DType::kInt8, {2})}});
  const std::string path = Write("m/a.safetensors", bytes);
  const std::string version = Version(path);
  const fs::file_time_type time = fs::last_write_time(path);
  fs::create_symlink(path, Path("link"));
  EXPECT_EQ(Version(Path("link")), version);
  EXPECT_EQ(Version(Path("m")), version);
  EXPECT_EQ(Version(Write("m/i.json", R"({"weight_map":{"a":"a.safetensors"}})")), version);

  fs::last_write_time(Write("other", bytes), time);
  EXPECT_NE(Version(Path("other")), version);
  EXPECT_NE(Version(Write("m/a.safetensors", bytes)), version);
  fs::last_write_time(path, time);
  EXPECT_EQ(Version(path), version);
}

}  // namespace
}  // namespace tensorreduce
