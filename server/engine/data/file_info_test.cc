#include "server/engine/data/file_info.h"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/error_reason.h"

namespace tensorreduce {
namespace {

namespace fs = std::filesystem;
using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string Length(uint64_t bytes) { return {reinterpret_cast<const char*>(&bytes), sizeof bytes}; }

// Bytes named `prefix`0, `prefix`1 and so on.
std::string Safetensors(std::string_view prefix, int count = 1) {
  std::string json;
  for (int i = 0; i < count; ++i) {
    absl::StrAppendFormat(&json, R"(%s"%s%d":{"dtype":"U8","shape":[1],"data_offsets":[%d,%d]})",
                          i == 0 ? "{" : ",", prefix, i, i, i + 1);
  }
  return Length(json.size() + 1) + json + "}" + std::string(count, 'x');
}

// Its client goes away after some checks.
class ImpatientCall final : public Call {
 public:
  using Call::Call;
  absl::Status Check() const override {
    return --patience < 0 ? absl::CancelledError("gone") : absl::OkStatus();
  }

  mutable int patience = 1 << 30;
};

class FileInfoTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(top_);
    Write("m/a.safetensors", Safetensors("a", 2));
    Write("m/b.safetensors", Safetensors("b"));
  }
  void TearDown() override { fs::remove_all(top_); }

  void Write(const std::string& path, std::string_view bytes) const {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << bytes;
  }

  absl::StatusOr<v1::FileInfo> Describe(const std::string& path, const FileInfoLimits& most = {}) {
    v1::GetFileInfoRequest request;
    request.set_path(path);
    request.set_return_tensors(true);
    Admission admission(limits_);
    Admission::Ticket ticket = admission.Enter(0).value();
    ImpatientCall call(ticket);
    call.patience = patience_;
    const DataRoot root = DataRoot::Open(root_, {root_ / "m/key"}).value();
    absl::StatusOr<v1::FileInfo> info = DescribeFile(root, limits_, request, call, most);
    reserved_ = admission.usage().memory.host;
    return info;
  }
  absl::Status Refusal(const std::string& path, const FileInfoLimits& most = {}) {
    return Describe(path, most).status();
  }
  std::vector<std::string> Places(const std::string& path) {
    const v1::FileInfo info = Describe(path).value();
    std::vector<std::string> places;
    places.reserve(info.tensors_size());
    for (const v1::FileInfo::Member& member : info.tensors())
      places.push_back(member.key() + " " + member.tensor().file().path());
    return places;
  }

  const fs::path top_ = fs::path(testing::TempDir()) / "file_info_test";
  const fs::path root_ = top_ / "root";
  Limits limits_ = WithDefaults({.max_message_bytes = 4 << 20, .max_memory_bytes = 1 << 30}, 0);
  int patience_ = 1 << 30;
  int64_t reserved_ = 0;
};

TEST_F(FileInfoTest, GivesEachTensorsRangeAndVersion) {
  const v1::FileInfo info = Describe("m/a.safetensors").value();
  const v1::Tensor& last = info.tensors(1).tensor();
  EXPECT_EQ(last.dtype(), v1::DATA_TYPE_UINT8);
  EXPECT_THAT(last.shape(), ElementsAre(1));
  EXPECT_EQ(last.file().offset_bytes(), std::ssize(Safetensors("a", 2)) - 1);
  EXPECT_EQ(last.file().size_bytes(), 1);
  EXPECT_EQ(last.file().version(), info.version());
  EXPECT_NE(info.version(), "");
  EXPECT_EQ(reserved_, 0) << "a small call waits for no memory";
}

TEST_F(FileInfoTest, FollowsAFoldersIndexOrTakesEveryShard) {
  EXPECT_THAT(Places("m"),
              ElementsAre("a0 m/a.safetensors", "a1 m/a.safetensors", "b0 m/b.safetensors"));
  Write("blobs/1", Safetensors("c"));
  fs::create_symlink("../blobs/1", root_ / "m/c");
  Write("m/m.safetensors.index.json", R"({"weight_map":{"b0":"b.safetensors","c0":"c"}})");
  for (const char* path : {"m", "m/", "m/m.safetensors.index.json"})
    EXPECT_THAT(Places(path), ElementsAre("b0 m/b.safetensors", "c0 m/c"));
}

TEST_F(FileInfoTest, AShardIsConfinedAsAnyOtherPath) {
  Write("../outside", Safetensors("c"));
  Write("m/key", Safetensors("c"));
  fs::create_symlink("../../outside", root_ / "m/relative");
  fs::create_symlink(top_ / "outside", root_ / "m/absolute");
  ASSERT_EQ(mkfifo((root_ / "m/pipe").c_str(), 0600), 0);
  const auto code = [&](const std::string& shard) {
    Write("m/i.json", R"({"weight_map":{"c0":")" + shard + "\"}}");
    return Refusal("m/i.json").code();
  };
  for (const char* shard : {"relative", "absolute", "key"})
    EXPECT_EQ(code(shard), StatusCode::kPermissionDenied) << shard;
  for (const char* shard : {"../../outside", "..", ".", "pipe"})
    EXPECT_EQ(code(shard), StatusCode::kInvalidArgument) << shard;
  EXPECT_EQ(code("absent"), StatusCode::kNotFound);
  fs::rename(root_ / "m/relative", root_ / "m/c.safetensors");
  EXPECT_EQ(Refusal("m").code(), StatusCode::kPermissionDenied);
  EXPECT_EQ(Refusal("..").code(), StatusCode::kPermissionDenied);
}

TEST_F(FileInfoTest, OnlyAFileThatShowsNoFormatIsOfUnknownFormat) {
  const auto reason = [&](const std::string& path, std::string_view bytes) {
    Write(path, bytes);
    EXPECT_EQ(Refusal(path).code(), StatusCode::kInvalidArgument) << path;
    return ReasonOf(Refusal(path));
  };
  for (const std::string& bytes : {std::string(), std::string("{\"a"), Length(7) + "{numbers"})
    EXPECT_EQ(reason("raw", bytes), v1::ERROR_REASON_UNKNOWN_FORMAT);
  for (const char* bytes : {"\x93NUMPY", "PK\3\4", "\x89HDF\r\n"})
    EXPECT_EQ(reason("other", bytes), v1::ERROR_REASON_UNSPECIFIED);
  for (const char* path : {"x.npy", "x.safetensors", "x.json"})
    EXPECT_EQ(reason(path, "junk"), v1::ERROR_REASON_UNSPECIFIED);
}

TEST_F(FileInfoTest, KeepsToEachLimit) {
  const int64_t headers = std::ssize(Safetensors("a", 2) + Safetensors("b")) - 3;
  EXPECT_EQ(Refusal("m", {headers, 2, 3, 2}), absl::OkStatus());
  EXPECT_THAT(Refusal("m", {.header_bytes = headers - 1}).message(), HasSubstr("bytes of headers"));
  EXPECT_THAT(Refusal("m", {.shards = 1}).message(), HasSubstr("more than 1 shards"));
  EXPECT_THAT(Refusal("m", {.tensors = 2}).message(), HasSubstr("more than 2 tensors"));
  EXPECT_THAT(Refusal("m", {.names = 1}).message(), HasSubstr("more than 1 names"));
  EXPECT_EQ(ReasonOf(Refusal("m", {.shards = 1})), v1::ERROR_REASON_OVER_LIMIT);
  limits_.max_message_bytes = 100;
  EXPECT_EQ(LimitOf(Refusal("m")), "max-message-bytes");
}

TEST_F(FileInfoTest, RefusesAHugeHeaderOrIndexUnread) {
  for (const char* path : {"huge.safetensors", "huge.json"}) {
    Write(path, Length(100'000'000).substr(0, path[5] == 's' ? 8 : 0) + "{\"");
    fs::resize_file(root_ / path, int64_t{1} << 40);
    EXPECT_THAT(Refusal(path).message(), HasSubstr("more than 100000000 bytes of headers"));
    EXPECT_EQ(reserved_, 0);
  }
}

TEST_F(FileInfoTest, ReservesMemoryForWhatItParses) {
  for (int i = 0; i < 20; ++i) {
    const std::string name = absl::StrFormat("s%d.", i);
    Write("m/" + name + "safetensors", Safetensors(name, 200));
  }
  const v1::FileInfo info = Describe("m").value();
  EXPECT_EQ(info.tensors_size(), 4003);
  EXPECT_GT(reserved_, info.SpaceUsedLong());
  limits_.max_memory_bytes = 1 << 20;
  EXPECT_EQ(LimitOf(Refusal("m")), "max-memory-bytes");
}

TEST_F(FileInfoTest, StopsWhereverItsCallIsCancelled) {
  for (patience_ = 0; !Refusal("m").ok(); ++patience_)
    ASSERT_EQ(Refusal("m").code(), StatusCode::kCancelled);
  EXPECT_GT(patience_, 6);
}

}  // namespace
}  // namespace tensorreduce
