// Accumulators through real gRPC on loopback, on both backends.

#include <filesystem>
#include <fstream>

#include "gmock/gmock.h"
#include "tensor/testing.h"
#include "tests/accumulators/fixture.h"

namespace tensorreduce::tests {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using testing::ElementsAre;

TR_SERVICE_SUITE(Accumulators);

// More than a client can send before the server reads.
Tensor LargeZeros() {
  constexpr int64_t kSize = 20 << 20;
  return {View::Dense(DType::kInt8, {kSize}), absl::Cord(std::string(kSize, '\0'))};
}

TEST_P(Accumulators, TakeContributionsByEveryDataPath) {
  const Tensor matrix = CountingTensor(DType::kFloat32, {2, 2});
  std::ofstream(folder_ / "files/matrix") << "head" << matrix.data;
  ASSERT_TRUE(Call(*stub_, &Stub::CreateStoredTensor, Text<v1::CreateStoredTensorRequest>(R"(
      stored_tensor_id: 'm'
      stored_tensor { tensor { dtype: DATA_TYPE_FLOAT32 shape: [2, 2] values: [0, 1, 2, 3] } })"))
                  .ok());
  const std::string view = "dtype: DATA_TYPE_FLOAT32 shape: [2, 2] ";
  // The first is staged as it is, and the second is reduced on the backend.
  for (const auto& [reduction, want] :
       {std::pair{"elementwise: true", std::vector{0., 6., 12., 18.}},
        std::pair{"dims: 0", std::vector{12., 24.}}}) {
    Create(absl::StrCat("op: OP_SUM ", reduction));
    EXPECT_FALSE(Send(Request("data", matrix)).value().duplicate());
    EXPECT_FALSE(Upload(*stub_, Request("stream", matrix)).Complete().value().duplicate());
    int id = 0;
    for (const std::string& input :
         {view + "values: [0, 1, 2, 3]", std::string("stored_tensor: 'storedTensors/m'"),
          view + "file { path: 'matrix' offset_bytes: 4 }"}) {
      const std::string parts = absl::StrCat("parts { input {", input, "} }");
      EXPECT_FALSE(Send(Request(absl::StrCat(++id), parts)).value().duplicate()) << input;
      EXPECT_TRUE(Send(Request("stream", parts)).value().duplicate()) << input;
    }
    // The same matrix, from the far end of its buffer.
    ASSERT_TRUE(Send(Request("view", "parts { input {" + view +
                                         "strides: [-2, -1] offset: 3 values: [3, 2, 1, 0] } }"))
                    .ok());
    EXPECT_EQ(Result(), want);
  }
}

TEST_P(Accumulators, KnowARetryWhoseInputHasGone) {
  Create("op: OP_SUM");
  const Tensor one = DenseTensor(DType::kInt32, {}, {1});
  const auto request = [&](const std::string& id) {
    auto made = Request(id, "parts { input { dtype: DATA_TYPE_INT32 file { path: 'one' } } }");
    AddPart(made, "sent", one);
    return made;
  };
  std::ofstream(folder_ / "files/one") << one.data;
  ASSERT_TRUE(Send(request("x")).ok());
  fs::resize_file(folder_ / "files/one", 1);
  EXPECT_TRUE(Send(request("x")).value().duplicate());
  fs::remove(folder_ / "files/one");
  EXPECT_TRUE(Send(request("x")).value().duplicate());
  EXPECT_TRUE(Upload(*stub_, request("x")).Complete().value().duplicate());
  ExpectError(Send(request("y")), StatusCode::kNotFound, "one");
  EXPECT_THAT(Result(), ElementsAre(1));
}

TEST_P(Accumulators, AverageModelsOfSeveralTensorsInAnyOrder) {
  Create("op: OP_MEAN elementwise: true");
  // Larger than a piece of a stream.
  constexpr int64_t kSize = 1'100'000;
  const auto model = [&](const std::string& id, float value, double weight, bool swap) {
    const std::vector<float> values(kSize, value);
    v1::ContributeRequest request = Request(id, absl::StrCat("weight: ", weight));
    AddPart(
        request, "w",
        {View::Dense(DType::kFloat32, {kSize}),
         absl::Cord(std::string_view(reinterpret_cast<const char*>(values.data()), kSize * 4))});
    AddPart(request, "steps", DenseTensor(DType::kInt64, {}, {value * 10}));
    AddPart(request, "b", DenseTensor(DType::kBFloat16, {3}, {value, 0, -value}));
    if (swap) request.mutable_parts()->SwapElements(0, 2);
    return request;
  };
  ASSERT_TRUE(Upload(*stub_, model("x", 1, 3, false)).Complete().ok());
  ASSERT_TRUE(Upload(*stub_, model("y", 5, 1, true)).Complete().ok());
  EXPECT_TRUE(Send(model("x", 1, 3, true)).value().duplicate());
  ExpectError(Send(model("x", 1, 2, false)), StatusCode::kAlreadyExists, "other contents");
  ExpectError(Send(model("x", 2, 3, false)), StatusCode::kAlreadyExists, "other contents");

  const v1::Accumulator mean =
      Client::Connect(server_->address())
          ->GetAccumulator(Addressed<v1::GetAccumulatorRequest>("return_output: true"))
          .value();
  EXPECT_EQ(mean.tensors(0).input_dtype(), v1::DATA_TYPE_BFLOAT16);
  EXPECT_THAT(ValuesOf(mean.tensors(0).output()), ElementsAre(2, 0, -2));
  EXPECT_THAT(ValuesOf(mean.tensors(1).output()), ElementsAre(20));
  EXPECT_TRUE(ValuesOf(mean.tensors(2).output()) == std::vector<double>(kSize, 2));
  EXPECT_FALSE(Get("")->tensors(2).output().has_data());
  EXPECT_THAT(Get("")->tensors(2).output().shape(), ElementsAre(kSize));
}

TEST_P(Accumulators, GiveStatesThatMergeAndPlacedIndices) {
  Create("op: OP_VAR correction: 1");
  ASSERT_TRUE(Send(Request("x", DenseTensor(DType::kFloat64, {2}, {1, 2}))).ok());
  ASSERT_TRUE(Send(Request("y", DenseTensor(DType::kFloat64, {1, 3}, {3, 4, 5}))).ok());
  EXPECT_THAT(Result(), ElementsAre(testing::DoubleEq(2.5)));
  auto merge = Text<v1::MergeRequest>("reduction { op: OP_MEAN }");
  *merge.add_states() = Get("return_state: true").value().tensors(0).state();
  EXPECT_THAT(ValuesOf(Call(*stub_, &Stub::Merge, merge).value().output()), ElementsAre(3));

  Create("op: OP_ARGMAX");
  const auto piece = [&](const std::string& id, int origin) {
    return Request(id,
                   absl::StrCat("parts { input { dtype: DATA_TYPE_INT8 shape: 2 values: [1, 9] }",
                                "placement { full_shape: 8 origin: ", origin, "} }"));
  };
  ASSERT_TRUE(Send(piece("x", 6)).ok());
  ASSERT_TRUE(Send(piece("y", 2)).ok());
  ExpectError(Send(piece("y", 4)), StatusCode::kAlreadyExists, "other contents");
  EXPECT_THAT(Result(), ElementsAre(3));
}

TEST_P(Accumulators, CountOnlyWhatArrivesWhole) {
  Create("op: OP_SUM elementwise: true");
  const v1::ContributeRequest request = Request("x", DenseTensor(DType::kFloat32, {2}, {1, 2}));
  Upload cut_short(*stub_, request);
  cut_short.Send(7);
  ExpectError(cut_short.Finish(), StatusCode::kInvalidArgument, "ended after 7 bytes");
  {
    Upload never_closed(*stub_, request);
    never_closed.Send(8);
    AwaitUsage("max-calls", 2);
  }
  AwaitUsage("max-calls", 1);
  EXPECT_EQ(Get()->contribution_count(), 0);

  Upload first(*stub_, request);
  first.Send(4);
  AwaitUsage("max-calls", 2);
  EXPECT_FALSE(Send(request).value().duplicate());
  EXPECT_TRUE(first.Complete().value().duplicate());
  EXPECT_THAT(Result(), ElementsAre(1, 2));
}

TEST_P(Accumulators, RefuseSendersThatARoundOvertook) {
  options_.accumulators.staging_slots = 1;
  ASSERT_EQ(Restart(), absl::OkStatus());
  Create("op: OP_SUM");
  Upload slow(*stub_, Request("slow", LargeZeros()));
  AwaitUsage("staging-slots", 1);
  Upload waiting(*stub_, Request("waiting", LargeZeros()));
  AwaitUsage("max-calls", 3);
  const auto reset = Addressed<v1::ResetAccumulatorRequest>("");
  EXPECT_EQ(Call(*stub_, &Stub::ResetAccumulator, reset).value().closed().contribution_count(), 0);
  ExpectError(slow.Complete(), StatusCode::kFailedPrecondition, "closed without");
  ExpectError(waiting.Complete(), StatusCode::kFailedPrecondition, "closed without");
}

TEST_P(Accumulators, LetNoSlowSenderHoldUpAnother) {
  options_.accumulators.staging_slots = 1;
  options_.limits.idle_timeout = absl::Hours(1);
  ASSERT_EQ(Restart(), absl::OkStatus());
  Create("op: OP_SUM");
  const Tensor one = DenseTensor(DType::kInt8, {}, {1});
  Upload large(*stub_, Request("large", LargeZeros()));
  Upload small(*stub_, Request("small", one));
  AwaitUsage("staging-slots", 1);
  EXPECT_TRUE(Send(Request("unary", one)).ok());
  EXPECT_TRUE(Upload(*stub_, Request("streamed", one)).Complete().ok());
  EXPECT_TRUE(Upload(*stub_, Request("fast", LargeZeros())).Complete().ok());
  EXPECT_TRUE(small.Complete().ok());
  EXPECT_EQ(large.Complete().value().contribution_count(), 5);
}

TEST_P(Accumulators, KeepARoundOpenWhenItsResultIsTooLargeForOneMessage) {
  options_.limits.max_message_bytes = 2000;
  ASSERT_EQ(Restart(), absl::OkStatus());
  Create("op: OP_MAX elementwise: true");
  const Tensor tensor = CountingTensor(DType::kInt32, {1000});
  ASSERT_TRUE(Upload(*stub_, Request("x", tensor)).Complete().ok());
  const auto reset = Addressed<v1::ResetAccumulatorRequest>("return_output: true");
  ExpectError(Call(*stub_, &Stub::ResetAccumulator, reset), StatusCode::kResourceExhausted,
              "--max-message-bytes");
  ASSERT_TRUE(Upload(*stub_, Request("y", tensor)).Complete().ok());
  const auto streamed = Client::Connect(server_->address())->ResetAccumulator(reset).value();
  EXPECT_EQ(ValuesOf(streamed.closed().tensors(0).output()), ElementsOf(tensor));
}

TEST_P(Accumulators, AreListedByPageAndDeleted) {
  for (int i = 0; i < 3; ++i) Create("op: OP_SUM");
  ASSERT_TRUE(Send(Request("x", DenseTensor(DType::kInt32, {}, {1}))).ok());
  auto list = Text<v1::ListAccumulatorsRequest>("page_size: 2");
  auto page = Call(*stub_, &Stub::ListAccumulators, list).value();
  EXPECT_EQ(page.accumulators_size(), 2);
  list.set_page_token(page.next_page_token());
  page = Call(*stub_, &Stub::ListAccumulators, list).value();
  ASSERT_EQ(page.accumulators_size(), 1);
  EXPECT_EQ(page.next_page_token(), "");
  EXPECT_EQ(page.accumulators(0).contribution_count(), 1);
  EXPECT_EQ(page.accumulators(0).tensors_size(), 0);

  const int64_t used = Info().usage().at("max-accumulator-bytes");
  const auto remove = Text<v1::DeleteAccumulatorRequest>("name: 'accumulators/a2'");
  ASSERT_TRUE(Call(*stub_, &Stub::DeleteAccumulator, remove).ok());
  EXPECT_EQ(Info().usage().at("max-accumulator-bytes"), used - page.accumulators(0).size_bytes());
  ExpectError(Send(Request("y", DenseTensor(DType::kInt32, {}, {1}))), StatusCode::kNotFound, "a2");
  EXPECT_FALSE(Info().durable());

  open_ = TryCreate("accumulator_id: 't' accumulator { reduction { op: OP_SUM } ttl { nanos: 9 } }")
              .value();
  ExpectError(Get(), StatusCode::kNotFound, "accumulators/t");
}

TEST_P(Accumulators, NameWhatIsWrong) {
  constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
  const auto create = [&](const std::string& reduction) {
    return TryCreate("accumulator_id: 'b' accumulator { reduction {" + reduction + "} }");
  };
  ExpectError(TryCreate("accumulator_id: '../a'"), kInvalid, "accumulator_id");
  ExpectError(create(""), kInvalid, "accumulator.reduction.op");
  ExpectError(create("op: OP_SUM elementwise: true dims: 0"), kInvalid, "reduction.dims");
  ExpectError(create("op: OP_MEAN out_dtype: DATA_TYPE_INT8"), kInvalid, "reduction.out_dtype");

  Create("op: OP_SUM elementwise: true");
  const std::string input = "input { dtype: DATA_TYPE_INT8 values: 1 }";
  const std::string part = "parts { key: '\\x1b' " + input + "}";
  ExpectError(Send(Request("x")), kInvalid, "parts is empty");
  ExpectError(Send(Request("", part)), kInvalid, "contribution_id has 0");
  ExpectError(Send(Request(std::string(129, 'x'), part)), kInvalid, "contribution_id has 129");
  ExpectError(Send(Request("x", part + part)), kInvalid, R"(both have the key "\x1b")");
  ExpectError(Send(Request("x", part + "weight: 0.5")), kInvalid, "whole number");
  ExpectError(Send(Request("x", part + "weight: -1")), kInvalid, "finite and positive");
  ExpectError(Send(Request("x", part + "parts {}")), kInvalid, "parts[1].input.dtype");
  ExpectError(Send(Request("x", "parts { key: '" + std::string(1025, 'k') + "'" + input + "}")),
              kInvalid, "parts[0].key");
  ExpectError(Send(Request("x",
                           "parts { input { dtype: DATA_TYPE_FLOAT64 values: 1 strides: 0 "
                           "shape: 68719476736 } }")),
              StatusCode::kResourceExhausted, "--max-accumulator-bytes");
  open_.clear_generation();
  ExpectError(Send(Request("x", part)), kInvalid, "generation is empty");
  EXPECT_EQ(Get()->contribution_count(), 0);
}

// docs/accumulators.md describes the file. Every later release must pass this test as it is.
TEST_P(Accumulators, ReadAndContinueSchemaVersion1) {
  fs::create_directories(folder_ / "state");
  std::ofstream(folder_ / "state/accumulators.sqlite")
      << std::ifstream("tests/accumulators/version1.sqlite").rdbuf();
  options_.accumulators.state_dir = folder_ / "state";
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_TRUE(Info().durable());
  const auto model = [&](const std::string& id, const std::string& weight, int value) {
    return Request(id, absl::StrCat("weight: ", weight, " parts { key: 'sums' input { dtype: ",
                                    "DATA_TYPE_FLOAT32 shape: 2 values: [", value, ", 1] } }",
                                    "parts { key: 'cells' input { dtype: DATA_TYPE_INT32 values: ",
                                    value, " } }"));
  };
  open_.set_name("accumulators/golden");
  open_.set_generation("44a723b7de4920aae5b03954e44b01f4");
  EXPECT_TRUE(Send(model("a", "1", 7)).value().duplicate());
  EXPECT_THAT(Result(1), ElementsAre(7, 1));

  open_.set_generation("3e8a566b9377f43977dd467df16e008a");
  EXPECT_TRUE(Send(model("c", "3", 6)).value().duplicate());
  EXPECT_THAT(Result(1), ElementsAre(5, 1));
  EXPECT_EQ(Send(model("d", "4", 9)).value().contribution_count(), 3);
  ASSERT_EQ(Restart(), absl::OkStatus());
  EXPECT_THAT(Result(0), ElementsAre(7));
  EXPECT_THAT(Result(1), ElementsAre(7, 1));
}

TEST_P(Accumulators, NeverServeTheirFolderAsData) {
  options_.accumulators.state_dir = folder_ / "files/state";
  ASSERT_EQ(Restart(), absl::OkStatus());
  Create("op: OP_SUM");
  fs::create_symlink("state/accumulators.sqlite", folder_ / "files/link");
  for (const char* path : {"state/accumulators/a0.acc/state.sqlite", "link", "state/absent"}) {
    const auto part =
        absl::StrCat("parts { input { dtype: DATA_TYPE_INT8 file { path: '", path, "' } } }");
    ExpectError(Send(Request("x", part)), StatusCode::kPermissionDenied, "never serves");
  }
  options_.data_root = folder_ / "files/state/accumulators";
  ExpectError(Restart(), StatusCode::kInvalidArgument, "lies within a --state-dir");
}

}  // namespace
}  // namespace tensorreduce::tests
