// Runs whole commands against a service that records their requests.

#include <filesystem>
#include <memory>
#include <sstream>
#include <string>
#include <string_view>
#include <variant>

#include "absl/strings/str_split.h"
#include "client/cli/run.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "gtest/gtest.h"
#include "proto/convert.h"
#include "tensor/io/file.h"
#include "tensor/io/npy.h"
#include "tensor/testing.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"

namespace tensorreduce::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Recorder : public v1::ReduceService::Service {
 public:
  grpc::Status Reduce(grpc::ServerContext*, const v1::ReduceRequest* in,
                      v1::ReduceResponse* out) override {
    request = *in;
    *out = reply;
    return grpc::Status::OK;
  }
  grpc::Status Scan(grpc::ServerContext*, const v1::ScanRequest* in, v1::ScanResponse*) override {
    request = *in;
    return grpc::Status::OK;
  }
  grpc::Status Merge(grpc::ServerContext*, const v1::MergeRequest* in,
                     v1::MergeResponse*) override {
    request = *in;
    return grpc::Status::OK;
  }

  std::variant<v1::ReduceRequest, v1::ScanRequest, v1::MergeRequest> request;
  v1::ReduceResponse reply;
};

class RequestTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::current_path(::testing::TempDir());
    ASSERT_TRUE(WriteNpy("x.npy", CountingTensor(DType::kFloat32, {100, 4})).ok());
    ASSERT_TRUE(WriteFile("a.state", absl::Cord("A")).ok());
    ASSERT_TRUE(WriteFile("b.state", absl::Cord("B")).ok());
  }

  // Returns what it said on stderr.
  std::string Execute(std::string_view line) {
    std::ostringstream err;
    cli::Run(absl::StrSplit(line, ' '), {out_, err},
             [&](std::string_view, const ClientOptions& options) {
               return Client(server_->InProcessChannel({}), options);
             });
    return err.str();
  }

  template <typename Message>
  Message Sent(std::string_view line) {
    Execute(line);
    return std::get<Message>(recorder_.request);
  }

  // Compares all but the input.
  template <typename Message>
  void ExpectRequest(std::string_view line, std::string_view text) {
    auto actual = Sent<Message>(line);
    if constexpr (requires { actual.clear_input(); }) actual.clear_input();
    Message expected;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &expected));
    EXPECT_EQ(actual.DebugString(), expected.DebugString());
  }

  Recorder recorder_;
  std::unique_ptr<grpc::Server> server_ =
      grpc::ServerBuilder().RegisterService(&recorder_).BuildAndStart();
  std::ostringstream out_;
};

TEST_F(RequestTest, AViewGoesAsStridesOverTheBytesItSpans) {
  const auto request = Sent<v1::ReduceRequest>("sum x.npy --view [51:49:-1,::2]");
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
  const auto request = Sent<v1::ReduceRequest>("sum x.npy --view [0] --accumulator x.npy");
  EXPECT_THAT(request.accumulator().shape(), ElementsAre(100, 4));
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
  EXPECT_THAT(Execute("sum a.state"), HasSubstr("a.state: "));
  EXPECT_THAT(Execute("merge a.state absent"), HasSubstr("absent: can't open"));
  EXPECT_THAT(Execute("sum x.npy --view [100]"), HasSubstr("--view \"[100]\""));
}

TEST_F(RequestTest, SavesNoStateWhenTheOutputIsLost) {
  *recorder_.reply.mutable_output() = ToProto(CountingTensor(DType::kFloat32, {2}));
  recorder_.reply.mutable_state()->set_data("new");
  out_.setstate(std::ios::badbit);
  EXPECT_THAT(Execute("sum x.npy --save-state a.state"), HasSubstr("standard output"));
  EXPECT_EQ(ReadFile("a.state").value(), "A");
}

TEST_F(RequestTest, RefusesAReplyThatLacksWhatWasAskedFor) {
  EXPECT_THAT(Execute("sum x.npy"), HasSubstr("the reply lacks"));
  EXPECT_THAT(Execute("sum x.npy -o y.npy"), HasSubstr("the reply lacks"));
  EXPECT_THAT(Execute("sum x.npy --save-state a.state --omit-output"), HasSubstr("no state"));
}

}  // namespace
}  // namespace tensorreduce::cli
