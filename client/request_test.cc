#include "client/request.h"

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/strings/str_split.h"
#include "client/arguments.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "proto/convert.h"
#include "tensor/io/file.h"
#include "tensor/io/npy.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class RequestTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::current_path(::testing::TempDir());
    ASSERT_TRUE(WriteNpy("x.npy", CountingTensor(DType::kFloat32, {100, 4})).ok());
    ASSERT_TRUE(WriteFile("a.state", absl::Cord("A")).ok());
    ASSERT_TRUE(WriteFile("b.state", absl::Cord("B")).ok());
  }

  static absl::StatusOr<Request> Build(std::string_view line) {
    return BuildRequest(std::get<Command>(ParseArguments(absl::StrSplit(line, ' ')).value()));
  }

  // Compares all but the input.
  template <typename Message>
  static void ExpectRequest(std::string_view line, std::string_view text) {
    Message actual = std::get<Message>(Build(line).value());
    if constexpr (requires { actual.clear_input(); }) actual.clear_input();
    Message expected;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &expected));
    EXPECT_EQ(actual.DebugString(), expected.DebugString());
  }
};

TEST_F(RequestTest, AViewGoesAsStridesOverTheBytesItSpans) {
  const auto request =
      std::get<v1::ReduceRequest>(Build("sum x.npy --view [51:49:-1,::2]").value());
  EXPECT_THAT(request.input().strides(), ElementsAre(-4, 2));
  EXPECT_EQ(request.input().data().size(), 7 * sizeof(float));
  EXPECT_THAT(ElementsOf(FromProto(request.input(), "input").value()),
              ElementsAre(204, 206, 200, 202));
}

TEST_F(RequestTest, SetsNothingThatWasNotAskedFor) {
  ExpectRequest<v1::ReduceRequest>("sum x.npy", "reduction { op: OP_SUM }");
  ExpectRequest<v1::ScanRequest>("cummin x.npy", "op: OP_MIN");
  ExpectRequest<v1::MergeRequest>("merge b.state a.state",
                                  "states { data: 'B' } states { data: 'A' }");
}

TEST_F(RequestTest, CarriesEveryOptionOfAReduction) {
  ExpectRequest<v1::ReduceRequest>(
      "var x.npy --dim 1,0 --keepdim --out-dtype bfloat16 --skip-nan --correction 0.5 --pre log "
      "--post sqrt --weight 3 --state a.state --clear --save-state c.state --omit-output",
      "reduction { op: OP_VAR dims: [1, 0] keepdim: true out_dtype: DATA_TYPE_BFLOAT16 "
      "skip_nan: true correction: 0.5 pre: FUNCTION_LOG post: FUNCTION_SQRT } "
      "weight: 3 state { data: 'A' } clear: true return_state: true omit_output: true");
  ExpectRequest<v1::ReduceRequest>(
      "argmin x.npy --last-index --origin 100,0 --full-shape 8589934592,4",
      "reduction { op: OP_ARGMIN last_index: true } "
      "placement { origin: [100, 0] full_shape: [8589934592, 4] }");
}

TEST_F(RequestTest, TheViewLeavesTheAccumulatorWhole) {
  const Request request = Build("sum x.npy --view [0] --accumulator x.npy").value();
  EXPECT_THAT(std::get<v1::ReduceRequest>(request).accumulator().shape(), ElementsAre(100, 4));
}

TEST_F(RequestTest, CarriesEveryOptionOfAScan) {
  ExpectRequest<v1::ScanRequest>(
      "cumprod x.npy --dim 0 --reverse --exclusive --skip-nan --out-dtype float64",
      "op: OP_PROD dim: 0 reverse: true exclusive: true skip_nan: true "
      "out_dtype: DATA_TYPE_FLOAT64");
}

TEST_F(RequestTest, CarriesHowToFinishAMerge) {
  ExpectRequest<v1::MergeRequest>(
      "merge a.state --op std --correction 1 --save-state c.state",
      "states { data: 'A' } reduction { op: OP_STD correction: 1 } return_state: true");
}

TEST_F(RequestTest, ErrorsNameTheFileOrTheView) {
  EXPECT_THAT(Build("sum a.state").status().message(), HasSubstr("a.state: not a .npy file"));
  EXPECT_THAT(Build("merge a.state absent").status().message(), HasSubstr("absent: can't open"));
  EXPECT_THAT(Build("sum x.npy --view [100]").status().message(), HasSubstr("--view \"[100]\""));
}

}  // namespace
}  // namespace tensorreduce
