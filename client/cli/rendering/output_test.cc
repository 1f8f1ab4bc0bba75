#include "client/cli/rendering/output.h"

#include <sstream>
#include <string>

#include "client/cli/rendering/spool.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/testing.h"

namespace tensorreduce::cli {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string Printed(const Command& command, const std::vector<NamedTensor>& results) {
  std::ostringstream out;
  EXPECT_EQ(Print(command, results, out), absl::OkStatus());
  return out.str();
}

const Tensor kPair = CountingTensor(DType::kFloat32, {2});

TEST(OutputTest, PrintsAsNumPyByDefault) { EXPECT_EQ(Printed({}, {{"w", kPair}}), "[0. 1.]\n"); }

TEST(OutputTest, AFileReplacesPrintingButNotJson) {
  EXPECT_EQ(Printed({.output = "y"}, {{"", kPair}}), "");
  EXPECT_THAT(Printed({.output = "y", .json = true}, {{"", kPair}}), HasSubstr("[0.0, 1.0]"));
}

TEST(OutputTest, SeveralResultsHaveEscapedNames) {
  EXPECT_EQ(Printed({}, {{"a\x1b", kPair}, {"b", CountingTensor(DType::kInt8, {2, 1})}}),
            "a\\x1b: [0. 1.]\nb:\n[[0]\n [1]]\n");
}

TEST(OutputTest, AGlobShowsNamesHoweverManyItMatches) {
  EXPECT_EQ(Printed({.tensors = {"w"}}, {{"w", kPair}}), "[0. 1.]\n");
  EXPECT_EQ(Printed({.tensors = {"w*"}}, {{"w", kPair}}), "w: [0. 1.]\n");
  EXPECT_THAT(Printed({.tensors = {"w"}, .json = true}, {{"w", kPair}}), StartsWith("{\"dtype\""));
  EXPECT_THAT(Printed({.tensors = {"w*"}, .json = true}, {{"w", kPair}}), HasSubstr("\"w\": {"));
}

v1::Tensor Announced(int64_t bytes) {
  v1::Tensor tensor;
  tensor.set_dtype(v1::DATA_TYPE_UINT8);
  tensor.add_shape(bytes);
  tensor.set_streamed_bytes(bytes);
  return tensor;
}

TEST(SpoolTest, KeepsTensorsApartInMemoryAndInItsFile) {
  Spool spool(::testing::TempDir(), /*memory_bytes=*/2);
  ASSERT_TRUE(spool.Begin(1, Announced(3)).ok());
  ASSERT_TRUE(spool.Begin(0, Announced(4)).ok());
  for (const auto& [index, bytes] : {std::pair{0, "ab"}, {1, "x"}, {0, "cd"}, {1, "yz"}}) {
    ASSERT_TRUE(spool.Append(index, absl::Cord(bytes)).ok());
  }
  spool.NextReply();
  ASSERT_TRUE(spool.Begin(0, Announced(2)).ok());
  ASSERT_TRUE(spool.Append(0, absl::Cord("12")).ok());

  const std::vector<NamedTensor> tensors = spool.Take({"p", "q", "r"}).value();
  EXPECT_EQ(tensors[0].tensor.data, "abcd");
  EXPECT_EQ(tensors[1].tensor.data, "xyz");
  EXPECT_EQ(tensors[2].tensor.data, "12");
}

TEST(SpoolTest, NeedsItsDirectoryOnlyPastItsMemory) {
  Spool spool("/absent/directory", /*memory_bytes=*/2);
  EXPECT_TRUE(spool.Begin(0, Announced(2)).ok());
  EXPECT_THAT(spool.Begin(1, Announced(1)).message(), HasSubstr("/absent/directory"));
}

TEST(SpoolTest, RefusesATensorThatIsNotWhole) {
  Spool spool(::testing::TempDir());
  ASSERT_TRUE(spool.Begin(0, Announced(2)).ok());
  ASSERT_TRUE(spool.Append(0, absl::Cord("1")).ok());
  EXPECT_TRUE(absl::IsDataLoss(spool.Take({"p"}).status()));
}

}  // namespace
}  // namespace tensorreduce::cli
