// .safetensors files, alone and as the shards of a checkpoint.

#include <sys/stat.h>

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/io/locate.h"
#include "tensor/io/safetensors/safetensors_header.h"
#include "tensor/io/testing.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

std::string Length(uint64_t length) {
  return {reinterpret_cast<const char*>(&length), sizeof length};
}

std::string File(std::string_view json, std::string_view data = "") {
  return absl::StrCat(Length(json.size()), json, data);
}

std::string Entry(std::string_view name, std::string_view dtype, std::string_view shape,
                  std::string_view offsets) {
  return absl::StrCat("\"", name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape,
                      R"(],"data_offsets":[)", offsets, "]}");
}

std::string Read(std::string_view entries, std::string_view data = "") {
  return Contents(Decode("m.safetensors", File(absl::StrCat("{", entries, "}  "), data)));
}

TEST(SafetensorsTest, GivesMembersInTheOrderOfTheirBytes) {
  EXPECT_EQ(Read(Entry("a", "BF16", "", "2,4") + R"(,"__metadata__":{"format":"pt"},)" +
                     Entry("z", "I8", "1,2", "0,2") + "," + Entry("e", "F32", "0", "2,2"),
                 "\x01\xff\xc0\x3f"),
            "z: int8 (1, 2) 1 -1\ne: float32 (0,)\na: bfloat16 () 1.5");
  EXPECT_EQ(Read(""), "");
}

TEST(SafetensorsTest, KnowsTheFormatsNameForEveryDType) {
  std::string codes;
  for (const DType dtype : kAllDTypes) codes += SafetensorsCode(dtype) + " ";
  EXPECT_EQ(codes, "BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64 F8_E4M3 F8_E5M2 ");
}

TEST(SafetensorsTest, AnUnknownDTypeFailsOnlyItsMember) {
  const std::string contents =
      Read(Entry("q\\u001b", "C8", "1", "0,1") + "," + Entry("b", "U8", "1", "1,2"), "\1\2");
  EXPECT_THAT(contents, HasSubstr(R"(m.safetensors: tensor "q\x1b": has the dtype "C8")"));
  EXPECT_THAT(contents, EndsWith("\nb: uint8 (1,) 2"));
}

TEST(SafetensorsTest, WidensTheFloatsThatTensorsLack) {
  const auto read = [](std::string_view dtype, std::string_view shape) {
    return Read(Entry("a", dtype, shape, "0,6"), std::string_view("\x00\x01\x40\x7f\x80\xff", 6));
  };
  EXPECT_EQ(read("F8_E4M3FNUZ", "6"), "a: bfloat16 (6,) 0 0.000976562 1 240 nan -240");
  EXPECT_EQ(read("F8_E5M2FNUZ", "6"), "a: bfloat16 (6,) 0 7.62939e-06 1 57344 nan -57344");
  EXPECT_EQ(read("F8_E8M0", "6"), "a: bfloat16 (6,) 5.87747e-39 1.17549e-38 1.0842e-19 1 2 nan");
  EXPECT_EQ(read("F4", "2,6"), "a: float8_e4m3fn (2, 6) 0 0 0.5 0 0 2 -6 6 0 -0 -6 -6");
  EXPECT_THAT(read("F4", "11"), HasSubstr("don't match shape (11,) of float4_e2m1fn"));
}

TEST(SafetensorsTest, WideningKeepsToTheLimitOnMemoryAndIsNotDoneInPlace) {
  const std::string file = File("{" + Entry("a", "F8_E8M0", "2", "0,2") + "}", "ab");
  EXPECT_THAT(Contents(Decode("m", file, {.max_unpacked_bytes = 3})), HasSubstr("needs 4 bytes"));
  EXPECT_THAT(LocateMembers(absl::Cord(file), file.size()).value().at(0).view.status().message(),
              HasSubstr("as a local FILE"));
}

TEST(SafetensorsTest, NamesTheDamage) {
  const std::string a = Entry("a", "U8", "2", "0,2");
  EXPECT_THAT(Read(a, "x"),
              HasSubstr("truncated: its tensors need 2 bytes of data, but the file has 1"));
  EXPECT_THAT(Read(a, "xyz"), HasSubstr("damaged: its tensors need 2"));
  EXPECT_THAT(Read(a + "," + a, "xy"), HasSubstr(R"("a" is given twice)"));
  EXPECT_THAT(Read(a + "," + Entry("b", "U8", "1", "1,2"), "xy"), HasSubstr("overlaps"));
  EXPECT_THAT(Read(Entry("a", "U8", "1", "1,2"), "xy"), HasSubstr("follows a gap"));
  EXPECT_THAT(Read(Entry("a", "U16", "2", "0,2"), "xy"), HasSubstr("don't match shape (2,)"));
  EXPECT_THAT(Read(Entry("a", "F32", "4611686018427387904", "0,0")), HasSubstr("don't match"));
  EXPECT_THAT(Read(Entry("a", "U8", "2", "2,0")), HasSubstr("not a begin and an end"));
  for (const std::string_view size : {"-1", "1.0", "[1]", "9223372036854775808"}) {
    EXPECT_THAT(Read(Entry("a", "U8", size, "0,1"), "x"), HasSubstr("needs one shape"));
  }
  EXPECT_THAT(Read(R"("a":{"dtype":"U8"})"), HasSubstr("has no shape"));
  EXPECT_THAT(Read(R"("a":1)"), HasSubstr("isn't a JSON object"));
  EXPECT_THAT(Read("\"a\""), HasSubstr("malformed at byte 5"));
  EXPECT_THAT(Contents(Decode("m.safetensors", "<html>404</html>")),
              HasSubstr("starts with \"<html>"));
}

TEST(SafetensorsTest, LimitsTheHeadersSizeAndDepth) {
  EXPECT_THAT(Contents(Decode("m", Length(100'000'001) + "{")),
              HasSubstr("the limit is 100000000"));
  EXPECT_THAT(Contents(Decode("m", Length(100'000'000) + "{")), HasSubstr("truncated"));
  EXPECT_THAT(Read("\"__metadata__\":" + std::string(100'000, '[')),
              HasSubstr("more than 32 deep"));
}

TEST(LocateTest, FindsRangesFromTheHeaderAlone) {
  for (const std::string_view format : {"npy", "safetensors"}) {
    const std::string file = Encoded(format, {{"a", CountingTensor(DType::kInt16, {2, 50})}});
    const int64_t size =
        HeaderSize(absl::Cord(file.substr(0, kHeaderProbeBytes)), file.size()).value();
    EXPECT_EQ(size, std::ssize(file) - 200);
    const absl::Cord header(file.substr(0, size));
    const MemberRange range = LocateMembers(header, file.size()).value().at(0);
    EXPECT_EQ(range.offset_bytes, size);
    EXPECT_EQ(range.size_bytes, 200);
    EXPECT_THAT(range.view->strides(), ElementsAre(50, 1));
    EXPECT_THAT(LocateMembers(header, file.size() - 1).status().message(), HasSubstr("truncated"));
    EXPECT_THAT(HeaderSize(header, size - 1).status().message(), HasSubstr("truncated"));
  }
}

TEST(LocateTest, RefusesWhatCannotBeReadInPlace) {
  EXPECT_THAT(HeaderSize(absl::Cord("1,2\n"), 4).status().message(), HasSubstr("isn't .npy or"));
  std::string file = Encoded("npy", {{"", CountingTensor(DType::kInt16, {2})}});
  file[file.find('<')] = '>';
  EXPECT_THAT(LocateMembers(absl::Cord(file), file.size()).status().message(),
              HasSubstr("big-endian"));
}

class CheckpointTest : public FolderTest {
 protected:
  void Shard(const std::string& file, const std::string& name, double value) const {
    Write(file, Encoded("safetensors", {{name, DenseTensor(DType::kInt8, {}, {value})}}));
  }
  std::string Index(std::string_view entries) const {
    return Write("m/model.safetensors.index.json",
                 absl::StrCat(R"({"metadata":{"total_size":2},"weight_map":{)", entries, "}}"));
  }
  std::string Folder() const { return Contents(OpenTensorFile(Path("m"))); }
};

TEST_F(CheckpointTest, ReadsAModelHubsFolderByItselfOrByItsIndex) {
  Shard("blobs/1", "a", 1);
  Shard("m/two.safetensors", "b", 2);
  Shard("m/consolidated.safetensors", "a", 3);
  Shard("m/vae/model.safetensors", "c", 4);
  Write("m/config.json", "{}");
  Write("m/pytorch_model.bin.index.json", "{}");
  Write("m/._two.safetensors", "junk");
  const std::string index = Index(R"("b":"two.safetensors","a":"./one.safetensors")");
  std::filesystem::rename(index, Path("blobs/2"));
  std::filesystem::create_symlink("../blobs/2", index);
  std::filesystem::create_symlink("../blobs/1", Path("m/one.safetensors"));

  EXPECT_EQ(Folder(), "a: int8 () 1\nb: int8 () 2");
  EXPECT_EQ(Contents(OpenTensorFile(index)), Folder());
  EXPECT_THAT(OpenTensorFile(Path("m"))->notes,
              ElementsAre(HasSubstr("consolidated.safetensors"), HasSubstr("under \"vae\"")));
}

TEST_F(CheckpointTest, WithoutAnIndexJoinsEveryShardOrNone) {
  Shard("m/m-00001-of-00002.safetensors", "a", 1);
  EXPECT_THAT(Folder(), HasSubstr(R"("m-00002-of-00002.safetensors" is missing)"));
  Shard("m/m-00002-of-00002.safetensors", "b", 2);
  EXPECT_EQ(Folder(), "a: int8 () 1\nb: int8 () 2");
  Shard("m/m.fp16.SAFETENSORS", "b", 2);
  EXPECT_THAT(Folder(), HasSubstr(R"(both hold tensor "b")"));
  std::filesystem::create_symlink("absent", Path("m/broken.safetensors"));
  EXPECT_THAT(Folder(), HasSubstr("broken.safetensors: can't open"));
}

TEST_F(CheckpointTest, AShardsNumberHasAnyCountOfDigits) {
  const auto read = [&](const std::vector<std::string>& names) {
    std::filesystem::remove_all(Path("m"));
    for (const std::string& name : names) Shard("m/" + name + ".safetensors", name, 1);
    return std::string(OpenTensorFile(Path("m")).status().message());
  };
  EXPECT_THAT(read({"m-00001-of-000163", "m-00002-of-000163"}), HasSubstr("m-00003-of-000163."));
  EXPECT_THAT(read({"m-1-of-61", "m-2-of-61"}), HasSubstr("m-3-of-61."));
  EXPECT_THAT(read({"2_of_2.fp16"}), HasSubstr("1_of_2.fp16."));
  EXPECT_THAT(read({"a-1-of-2", "b-2-of-2"}), HasSubstr("a-2-of-2."));
  EXPECT_THAT(read({"m-0-of-3", "m-1-of-3"}), HasSubstr("m-2-of-3."));
  EXPECT_THAT(read({"m-1-of-99999999999999999999999"}), HasSubstr("m-2-of-9"));
  EXPECT_EQ(read({"m-0-of-2", "m-1-of-2"}), "");
  EXPECT_EQ(read({"m-0-of-1", "m-1-of-1", "best-of-3"}), "");
  std::vector<std::string> ten;
  for (int i = 1; i <= 9; ++i) ten.push_back(absl::StrCat("m-", i, "-of-10"));
  EXPECT_THAT(read(ten), HasSubstr("m-10-of-10."));
  ten.emplace_back("m-10-of-10");
  EXPECT_EQ(read(ten), "");
}

TEST_F(CheckpointTest, AnIndexNamesOnlyFilesInItsFolder) {
  Shard("outside.safetensors", "a", 1);
  for (const std::string& name :
       {std::string("../outside.safetensors"), Path("outside.safetensors"),
        std::string("x/../../outside.safetensors"), std::string("..")}) {
    Index(absl::StrCat(R"("a":")", name, "\""));
    EXPECT_THAT(Folder(), HasSubstr("only files in its own folder"));
  }
}

TEST_F(CheckpointTest, RefusesAnIndexThatItsShardsDoNotBearOut) {
  Index(R"("a":"s","b":"s")");
  EXPECT_THAT(Folder(), HasSubstr("m: s: can't open: No such file"));
  ASSERT_EQ(mkfifo(Path("m/s").c_str(), 0600), 0);
  EXPECT_THAT(Folder(), HasSubstr("s: isn't a regular file"));
  std::filesystem::remove(Path("m/s"));
  Write("m/s", "version https://git-lfs.example/spec/v1\n");
  EXPECT_THAT(Folder(), HasSubstr("git lfs pull"));
  Shard("m/s", "a", 1);
  EXPECT_THAT(Folder(), HasSubstr(R"(puts tensor "b" in "s", which lacks it)"));
}

TEST_F(CheckpointTest, SaysWhatAFolderHoldsInstead) {
  EXPECT_THAT(Contents(OpenTensorFile(Write("m/config.json", "{\"a\":1}"))),
              HasSubstr("no weight_map"));
  EXPECT_THAT(Folder(), HasSubstr("no .safetensors file"));
  Write("m/pytorch_model.bin", "");
  EXPECT_THAT(Folder(), HasSubstr("pytorch_model.bin: is a Python pickle"));
  Shard("m/unet/model.safetensors", "a", 1);
  EXPECT_THAT(Folder(), HasSubstr("name one of \"unet\""));
}

}  // namespace
}  // namespace tensorreduce
