#include "server/engine/engine.h"

#include <memory>
#include <string>

#include "absl/strings/ascii.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/unknown_field_set.h"
#include "gtest/gtest.h"
#include "kernels/cpu/backend.h"
#include "kernels/ops/op.h"
#include "server/engine/testing.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

template <typename Response>
void ExpectError(const absl::StatusOr<Response>& response, StatusCode code, const char* text) {
  EXPECT_EQ(response.status().code(), code) << response.status();
  EXPECT_THAT(response.status().message(), HasSubstr(text));
}

// `size` copies of one byte.
std::string Broadcast(const std::string& size, const std::string& storage = "data: '\\1'") {
  return "input { dtype: DATA_TYPE_UINT8 shape: [" + size + "] strides: 0 " + storage + " } ";
}

class EngineTest : public ::testing::Test {
 protected:
  absl::StatusOr<v1::ReduceResponse> Reduce(const std::string& text) {
    return Answer<v1::ReduceResponse>(engine_, Parse<v1::ReduceRequest>(text));
  }
  absl::StatusOr<v1::ScanResponse> Scan(const std::string& text) {
    return Answer<v1::ScanResponse>(engine_, Parse<v1::ScanRequest>(text));
  }

  std::unique_ptr<Backend> backend_ = CreateCpuBackend({.threads = 1});
  Engine engine_{*backend_, {.max_message_bytes = 800, .max_elements = 1000}};
};

TEST(WireNumbersTest, OpsAndFunctionsMatchTheirEnums) {
  for (int number = 1; number <= v1::Op_MAX; ++number) {
    EXPECT_EQ("OP_" + absl::AsciiStrToUpper(Name(OpFromNumber(number).value())),
              v1::Op_Name(number));
  }
  for (int number = 1; number <= v1::Function_MAX; ++number) {
    EXPECT_EQ("FUNCTION_" + absl::AsciiStrToUpper(Name(FunctionFromNumber(number).value())),
              v1::Function_Name(number));
  }
}

TEST_F(EngineTest, RepliesInTheInputsEncoding) {
  const std::string max = "reduction { op: OP_MAX }";
  EXPECT_EQ(Reduce(Broadcast("3") + max).value().output().data(), "\1");
  EXPECT_THAT(Reduce(Broadcast("3", "values: 7") + max).value().output().values(), ElementsAre(7));
  EXPECT_THAT(Scan(Broadcast("3", "values: 2") + "op: OP_SUM").value().output().values(),
              ElementsAre(2, 4, 6));
}

TEST_F(EngineTest, AnEmptyInputGetsValuesUnlessDataIsSet) {
  const std::string prod = "reduction { op: OP_PROD }";
  EXPECT_THAT(Reduce(Broadcast("0", "") + prod).value().output().values(), ElementsAre(1));
  EXPECT_EQ(Reduce(Broadcast("0", "data: ''") + prod).value().output().data().size(), 8);
}

TEST_F(EngineTest, AnIntegerResultBeyondValuesIsOutOfRange) {
  ExpectError(Reduce(Broadcast("54", "values: 2") + "reduction { op: OP_PROD }"),
              StatusCode::kOutOfRange, "`data`");
}

TEST_F(EngineTest, ReadsAViewFarIntoItsBuffer) {
  const v1::ReduceResponse response = Reduce(R"(
      input { dtype: DATA_TYPE_FLOAT64 shape: 2 strides: -2 offset: 5 values: [1, 2, 4, 8, 16, 32, 64] }
      reduction { op: OP_SUM })")
                                          .value();
  EXPECT_THAT(response.output().values(), ElementsAre(40));
  EXPECT_EQ(response.execution().backend(), "cpu");
  EXPECT_NE(response.execution().plan(), "");
}

TEST_F(EngineTest, MergeRepliesWithData) {
  const v1::ReduceResponse part =
      Reduce(Broadcast("3", "values: 9") + "reduction { op: OP_MAX } omit_output: true").value();
  EXPECT_FALSE(part.has_output());
  v1::MergeRequest request;
  *request.add_states() = part.state();
  const v1::MergeResponse merged = Answer<v1::MergeResponse>(engine_, request).value();
  EXPECT_EQ(merged.output().data(), "\x09");
  EXPECT_FALSE(merged.has_state());
}

TEST_F(EngineTest, LimitsTheElementsOfAView) {
  const std::string sum = "reduction { op: OP_SUM }";
  EXPECT_EQ(Reduce(Broadcast("1000") + sum).status(), absl::OkStatus());
  ExpectError(Reduce(Broadcast("1001") + sum), StatusCode::kResourceExhausted,
              "limit is 1000 (--max-elements)");
  ExpectError(Scan(Broadcast("4294967296, 4294967296", "strides: 0 values: 1") + "op: OP_SUM"),
              StatusCode::kResourceExhausted, "--max-elements");
  ExpectError(Reduce(Broadcast("-1001, -1001") + sum), StatusCode::kInvalidArgument, "input.shape");
}

TEST_F(EngineTest, LimitsTheRequest) {
  ExpectError(Reduce(Broadcast("1", "data: '" + std::string(800, 'x') + "'")),
              StatusCode::kResourceExhausted, "limit is 800 (--max-message-bytes)");
}

TEST_F(EngineTest, LimitsTheReplyInItsOwnEncoding) {
  EXPECT_EQ(Scan(Broadcast("800") + "op: OP_MAX").status(), absl::OkStatus());
  ExpectError(Scan(Broadcast("801") + "op: OP_MAX"), StatusCode::kResourceExhausted,
              "--max-message-bytes");
  EXPECT_EQ(Scan(Broadcast("100", "values: 1") + "op: OP_MAX").status(), absl::OkStatus());
  ExpectError(Scan(Broadcast("101", "values: 1") + "op: OP_MAX"), StatusCode::kResourceExhausted,
              "808 bytes");
}

TEST_F(EngineTest, CountsTheStateInTheReply) {
  const std::string request = Broadcast("800") + "reduction { op: OP_MAX elementwise: true } ";
  EXPECT_EQ(Reduce(request).status(), absl::OkStatus());
  ExpectError(Reduce(request + "return_state: true"), StatusCode::kResourceExhausted,
              "--max-message-bytes");
}

TEST_F(EngineTest, LimitsTheOutputOfAnEmptyInput) {
  ExpectError(Reduce(R"(input { dtype: DATA_TYPE_FLOAT32 shape: [0, 4611686018427387904, 8] }
                        reduction { op: OP_SUM dims: 0 } return_state: true)"),
              StatusCode::kResourceExhausted, "--max-message-bytes");
}

TEST_F(EngineTest, RefusesUnknownEnumNumbers) {
  const auto expect_refused = [&](const std::string& reduction, const char* text) {
    ExpectError(Reduce(Broadcast("1") + reduction), StatusCode::kInvalidArgument, text);
  };
  expect_refused("", "reduction.op is unset; it must be one of OP_SUM, ");
  expect_refused("reduction { op: 257 }", "reduction.op is 257");
  expect_refused("reduction { op: OP_SUM pre: 9 }", "reduction.pre is 9");
  expect_refused("reduction { op: OP_SUM post: -1 }", "reduction.post is -1");
  expect_refused("reduction { op: OP_SUM out_dtype: 16 }", "reduction.out_dtype is 16");
  ExpectError(Scan(Broadcast("1") + "op: 99"), StatusCode::kInvalidArgument, "op is 99");
}

TEST_F(EngineTest, EveryMethodRefusesUnknownFields) {
  v1::ReduceRequest reduce;
  reduce.mutable_reduction()->mutable_unknown_fields()->AddVarint(50, 1);
  ExpectError(Answer<v1::ReduceResponse>(engine_, reduce), StatusCode::kUnimplemented,
              "reduction has field number 50");
  v1::ScanRequest scan;
  scan.mutable_input()->mutable_unknown_fields()->AddVarint(51, 1);
  ExpectError(Answer<v1::ScanResponse>(engine_, scan), StatusCode::kUnimplemented,
              "input has field number 51");
  v1::MergeRequest merge;
  merge.mutable_unknown_fields()->AddVarint(52, 1);
  ExpectError(Answer<v1::MergeResponse>(engine_, merge), StatusCode::kUnimplemented,
              "field number 52");
}

}  // namespace
}  // namespace tensorreduce
