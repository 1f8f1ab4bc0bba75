#include "tensor/io/write.h"

#include <cmath>
#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/io/file.h"
#include "tensor/io/npy.h"
#include "tensor/io/npy_writer.h"
#include "tensor/io/testing.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using ::testing::HasSubstr;

using WriteTest = FolderTest;

const Tensor kOne = DenseTensor(DType::kInt8, {}, {1});

TEST_F(WriteTest, TheExtensionChoosesTheFormat) {
  EXPECT_EQ(OutputFormat("a.b/c.SafeTensors"), "safetensors");
  EXPECT_EQ(OutputFormat("c.json"), "json");
  for (const char* const path : {"c", "c.txt", "c.bin", "c.csv/d"})
    EXPECT_EQ(OutputFormat(path), "npy");
}

TEST_F(WriteTest, EveryDTypeOfAnyViewSurvivesSafetensorsAndNpz) {
  for (const DType dtype : kAllDTypes) {
    Tensor tensor = DenseTensor(dtype, {2, 2}, {0, 1, 0, 1});
    tensor.view = tensor.view.Permuted({1, 0});
    const bool widens = dtype == DType::kBFloat16 || Name(dtype).starts_with("float8");
    for (const std::string name : {"a.safetensors", "a.npz"}) {
      ASSERT_EQ(WriteTensorFile(Path(name), {{"é\"", tensor}, {"", kOne}}), absl::OkStatus());
      EXPECT_EQ(Contents(OpenTensorFile(Path(name))),
                absl::StrCat("é\": ", widens && name == "a.npz" ? "float32" : Name(dtype),
                             " (2, 2) 0 0 1 1\noutput: int8 () 1"));
    }
  }
  EXPECT_EQ(Contents(Decode("x", Encoded("npz", {}))), "");
}

TEST_F(WriteTest, SafetensorsAlignsEveryElement) {
  const std::string json = R"({"b":{"dtype":"I16","shape":[1],"data_offsets":[0,2]},)"
                           R"("a":{"dtype":"I8","shape":[],"data_offsets":[2,3]}}       )";
  EXPECT_EQ(Encoded("safetensors", {{"a", kOne}, {"b", DenseTensor(DType::kInt16, {1}, {0x0302})}}),
            std::string("\x70\0\0\0\0\0\0\0", 8) + json + "\2\3\1");
}

TEST_F(WriteTest, TextHasALineForEachRow) {
  EXPECT_EQ(
      Encoded("csv", {{"", DenseTensor(DType::kFloat32, {2, 2}, {0.1, -0.0, NAN, -INFINITY})}}),
      "0.10000000149011612,-0.0\nnan,-inf\n");
  EXPECT_EQ(Encoded("tsv", {{"", CountingTensor(DType::kInt8, {2, 1, 2})}}), "0\t1\n2\t3\n");
  EXPECT_EQ(Encoded("csv", {{"", CountingTensor(DType::kBool, {2})}}), "0\n1\n");
  EXPECT_EQ(Encoded("csv", {{"", kOne}}), "1\n");
}

TEST_F(WriteTest, JsonNamesItsTensorsUnlessThereIsOneWithoutAName) {
  const std::string one = R"({"dtype": "int8", "shape": [], "values": 1})";
  EXPECT_EQ(Encoded("json", {{"", kOne}}), one + "\n");
  EXPECT_EQ(Encoded("json", {{"a\x1b\u2028", kOne}, {"\xff", kOne}}),
            "{\n\"a\\u001b\\u2028\": " + one + ",\n\"\\\\xff\": " + one + "\n}\n");
}

TEST_F(WriteTest, ARefusalLeavesTheOldFile) {
  const auto refusal = [&](const std::string& name, const std::vector<NamedTensor>& tensors) {
    const absl::Status status = WriteTensorFile(Write(name, "old"), tensors);
    EXPECT_EQ(ReadFile(Path(name)).value(), "old");
    return std::string(status.message());
  };
  EXPECT_THAT(refusal("a.csv", {{"a", kOne}, {"b", kOne}}),
              HasSubstr("a.csv: a .csv file holds one tensor, not 2"));
  EXPECT_THAT(refusal("a.json", {{"", kOne}, {"output", kOne}}),
              HasSubstr("two tensors are named"));
  EXPECT_THAT(refusal("a.safetensors", {{"__metadata__", kOne}}), HasSubstr("can't be named"));
  EXPECT_THAT(refusal("a.npz", {{"../a", kOne}}), HasSubstr("can't be named"));
}

TEST_F(WriteTest, AnNpyFileInPiecesEqualsOneWrittenWhole) {
  for (const DType dtype : {DType::kInt32, DType::kBFloat16, DType::kFloat8E5M2}) {
    const Tensor tensor = CountingTensor(dtype, {2, 4});
    NpyWriter writer = NpyWriter::Create(Path("a"), dtype, {2, 4}).value();
    for (size_t at = 0; at < tensor.data.size(); at += 3) {
      ASSERT_EQ(writer.Append(tensor.data.Subcord(at, 3)), absl::OkStatus());
    }
    ASSERT_EQ(writer.Finish(), absl::OkStatus());
    EXPECT_EQ(ReadFile(Path("a")).value(), EncodeNpy(tensor));
  }
}

TEST_F(WriteTest, AnNpyFileOfTheWrongLengthNeverAppears) {
  {
    NpyWriter writer = NpyWriter::Create(Path("a"), DType::kInt8, {2}).value();
    ASSERT_EQ(writer.Append(absl::Cord("x")), absl::OkStatus());
    EXPECT_THAT(writer.Finish().message(), HasSubstr("fewer elements"));
    EXPECT_THAT(writer.Append(absl::Cord("yz")).message(), HasSubstr("more elements"));
    EXPECT_THAT(writer.Finish().message(), HasSubstr("more elements"));
  }
  EXPECT_FALSE(NpyWriter::Create(Path("a"), DType::kInt32, {int64_t{1} << 62}).ok());
  EXPECT_TRUE(std::filesystem::is_empty(directory_));
}

}  // namespace
}  // namespace tensorreduce
