#include "tensor/io/read.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/io/file.h"
#include "tensor/io/testing.h"
#include "tensor/io/write.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using namespace std::string_literals;

using ReadTest = FolderTest;

std::string FromStandardInput(int descriptor, const ReadOptions& options = {}) {
  const int saved = dup(STDIN_FILENO);
  dup2(descriptor, STDIN_FILENO);
  const absl::StatusOr<TensorFile> file = OpenTensorFile("-", options);
  dup2(saved, STDIN_FILENO);
  close(saved);
  close(descriptor);
  return Contents(file);
}

std::string Piped(std::string_view bytes, const ReadOptions& options = {}) {
  std::array<int, 2> ends = {};
  EXPECT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(write(ends[1], bytes.data(), bytes.size()), std::ssize(bytes));
  close(ends[1]);
  return FromStandardInput(ends[0], options);
}

TEST_F(ReadTest, NeverAdvisesReadingAHeaderAsRawBytes) {
  const ReadOptions options = {.dtype = DType::kBFloat16};
  for (const std::string_view format : {"npy", "npz", "safetensors"}) {
    std::string file = Encoded(format, {{"a", DenseTensor(DType::kFloat64, {2}, {1.5, 2})}});
    file.resize(file.size() - 2);
    const auto refused = Decode("x.bin", file, options);
    ASSERT_FALSE(refused.ok()) << format;
    EXPECT_THAT(Contents(refused), ::testing::Not(HasSubstr("--input-format raw")));
  }
  EXPECT_THAT(Contents(Decode("x.bin", "\1\0\0\0\0\0\0\0{\0"s, options)),
              HasSubstr("--input-format raw"));
}

TEST_F(ReadTest, NeverTakesAHeaderForRawElements) {
  for (const std::string_view format : {"npy", "npz", "safetensors"}) {
    const std::string file = Encoded(format, {{"a", CountingTensor(DType::kUint8, {2})}});
    EXPECT_THAT(Contents(Decode("x", file, {.format = "raw", .dtype = DType::kUint8})),
                HasSubstr("leave out --input-format"));
  }
  EXPECT_EQ(Contents(Decode("x", "PK\3\4", {.format = "raw", .dtype = DType::kUint8})),
            "uint8 (4,) 80 75 3 4");
}

TEST_F(ReadTest, RecognizesStandardInputAndMisnamedFilesByContent) {
  for (const std::string_view format : {"npy", "npz", "safetensors", "csv", "tsv"}) {
    const std::string file =
        Encoded(format, {{"a", DenseTensor(DType::kFloat64, {1, 2}, {1.5, 2})}});
    EXPECT_THAT(Piped(file), EndsWith("float64 (1, 2) 1.5 2"));
    EXPECT_THAT(Contents(Decode("x.TXT", file)), EndsWith("float64 (1, 2) 1.5 2"));
  }
  EXPECT_EQ(Piped(""), "standard input: is empty");
  EXPECT_THAT(Piped("1\n2\n", {.max_unpacked_bytes = 3}), HasSubstr("limit of 3 bytes"));
}

TEST_F(ReadTest, StandardInputStartsWhereAnEarlierReaderStopped) {
  const int file = open(Write("a", "1\n2\n").c_str(), O_RDONLY);
  lseek(file, 2, SEEK_SET);
  EXPECT_EQ(FromStandardInput(file), "float64 (1, 1) 2");
}

TEST_F(ReadTest, RawBytesTakeADTypeAndAShape) {
  const std::string bytes = "\1\0\2\0\3\0\4\0"s;
  const auto read = [&](const Extents& shape) {
    return Contents(Decode("x", bytes, {.dtype = DType::kInt16, .shape = shape}));
  };
  EXPECT_EQ(Piped(bytes, {.dtype = DType::kInt16}), "int16 (4,) 1 2 3 4");
  EXPECT_EQ(read({-1, 2}), "int16 (2, 2) 1 2 3 4");
  for (const Extents& shape : {Extents{3}, {3, -1}, {0, -1}, {}})
    EXPECT_THAT(read(shape), HasSubstr("doesn't fit its 4 elements"));
  EXPECT_THAT(read({-1, -1}), HasSubstr("but for one -1"));
  EXPECT_THAT(Piped(bytes), HasSubstr("give --dtype and --shape"));
  EXPECT_THAT(Piped("\1\2\3", {.dtype = DType::kInt16}),
              HasSubstr("3 bytes aren't a whole number"));
}

TEST_F(ReadTest, BytesThatMayBeTextOrRawNeedAFormat) {
  EXPECT_THAT(Piped("1,2\n", {.dtype = DType::kUint8}), HasSubstr("may be text or raw bytes"));
  EXPECT_THAT(Piped("\xe9,b\n,\n1,2\n", {.dtype = DType::kUint8}), HasSubstr("may be text or"));
  EXPECT_EQ(Piped("1,2\n", {.format = "raw", .dtype = DType::kUint8}), "uint8 (4,) 49 44 50 10");
  EXPECT_EQ(Piped("1,2\n", {.format = "csv", .dtype = DType::kUint8}), "uint8 (1, 2) 1 2");
  EXPECT_EQ(Piped("1,2\n", {.dtype = DType::kInt64}), "int64 (1, 2) 1 2");
  EXPECT_THAT(Piped("1", {.format = "xls"}), HasSubstr("not one of npy, safetensors"));
}

TEST_F(ReadTest, ADTypeOrShapeIsNeverIgnored) {
  const std::string npy = Encoded("npy", {{"", CountingTensor(DType::kInt8, {2})}});
  EXPECT_EQ(Piped(npy, {.dtype = DType::kInt8, .shape = Extents{-1}}), "int8 (2,) 0 1");
  EXPECT_THAT(Piped(npy, {.dtype = DType::kUint8}), HasSubstr("holds int8, but --dtype is uint8"));
  EXPECT_THAT(Piped(npy, {.shape = Extents{1, 2}}), HasSubstr("but --shape is (1, 2)"));
}

TEST_F(ReadTest, RefusesPicklesByContentOrExtension) {
  const std::string old_torch = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.data";
  for (const auto& [name, bytes] :
       {std::pair{"x"s, "\x80\x04K\x01."s}, {"x.bin", old_torch}, {"x.PKL", "I1\n."}}) {
    EXPECT_THAT(Contents(Decode(name, bytes, {.dtype = DType::kUint8})),
                HasSubstr("can run code when loaded"));
  }
  EXPECT_EQ(Contents(Decode("x.bin", "\x80\x02\x01", {.dtype = DType::kUint8})),
            "uint8 (3,) 128 2 1");
}

TEST_F(ReadTest, PathsInMessagesAreEscaped) {
  EXPECT_THAT(Contents(OpenTensorFile("a\x1b.npy")), StartsWith(R"(a\x1b.npy: can't open)"));
  EXPECT_THAT(Contents(Decode("a\x1b.npy", "x")), StartsWith(R"(a\x1b.npy: not a .npy file)"));
}

constexpr int64_t kMiB = 1 << 20;

void Touch(const absl::Cord& bytes) {
  for (const std::string_view chunk : bytes.Chunks()) {
    for (size_t at = 0; at < chunk.size(); at += 4096) ASSERT_EQ(chunk[at], 7);
  }
}

TEST_F(ReadTest, MemberByMemberKeepsLittleResident) {
  const Tensor part = {View::Dense(DType::kUint8, {kMiB}), absl::Cord(std::string(kMiB, 7))};
  std::vector<NamedTensor> tensors;
  for (char name = 'A'; name < 'A' + 26; ++name) tensors.push_back({{name}, part});
  for (const std::string& path : {Path("a.safetensors"), Path("a.npz")}) {
    ASSERT_EQ(WriteTensorFile(path, tensors), absl::OkStatus());
    const TensorFile file = OpenTensorFile(path).value();
    for (const Member& member : file.members) {
      const Tensor tensor = member.Load().value();
      Touch(tensor.data);
      EXPECT_GT(ResidentBytes(path), 0);
      EXPECT_LE(ResidentBytes(path), 10 * kMiB) << path;
    }
  }
}

TEST_F(ReadTest, TransientPiecesKeepLittleOfOneTensorResident) {
  const std::string path = Write("a", std::string(26 * kMiB, 7));
  const absl::Cord bytes = ReadFile(path).value();
  for (size_t at = 0; at < bytes.size(); at += kMiB) {
    absl::Cord piece("\7");
    piece.Append(bytes.Subcord(at, kMiB));
    Touch(Transient(piece));
    EXPECT_LE(ResidentBytes(path), 6 * kMiB);
  }
  Touch(bytes);
  EXPECT_GT(ResidentBytes(path), 6 * kMiB);
}

TEST_F(ReadTest, ReleasingLeavesOtherMemoryAlone) {
  const absl::Cord mapped = ReadFile(Write("a", "1")).value();
  const absl::Cord heap(std::string(4 * kMiB, 7));
  ReleasePages(heap);
  Touch(heap);
}

}  // namespace
}  // namespace tensorreduce
