// Every method of the client against the real server, by each path that it can take.

#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "client/client_testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/convert.h"
#include "server/server.h"
#include "tensor/io/file.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::SizeIs;

v1::Tensor Counting(const Extents& shape) {
  return ToProto(CountingTensor(DType::kFloat32, shape));
}

std::vector<double> Elements(const v1::Tensor& tensor) {
  return ElementsOf(FromProto(tensor, "output").value());
}

template <typename Request>
Request With(const v1::Tensor& input, std::string_view text) {
  auto request = Parse<Request>(text);
  *request.mutable_input() = input;
  return request;
}

std::unique_ptr<Server> StartServer(const Limits& limits = {}) {
  return Server::Start({.listen = "127.0.0.1:0", .backend = BackendChoice::kCpu, .limits = limits})
      .value();
}

struct Path {
  const char* name;
  ClientOptions options;
  Limits limits = {};
  bool in_process = false;
};

class PathTest : public ::testing::TestWithParam<Path> {
 protected:
  const std::unique_ptr<Server> server_ = StartServer(GetParam().limits);
  const Client client_ = GetParam().in_process
                             ? Client(server_->InProcessChannel(), GetParam().options)
                             : Client::Connect(server_->address(), GetParam().options).value();
  // Larger than the low limit.
  const v1::Tensor matrix_ = Counting({400, 2});
};

INSTANTIATE_TEST_SUITE_P(, PathTest,
                         ::testing::Values(Path{"Unary", {}}, Path{"Stream", kStreamAll},
                                           Path{"InProcessStream", kStreamAll, {}, true},
                                           Path{"LowLimit", {}, {.max_message_bytes = 1024}},
                                           Path{"Spread", {.min_part_bytes = 100}}),
                         [](const auto& test) { return test.param.name; });

TEST_P(PathTest, ContinuesAndMergesStates) {
  auto request =
      With<v1::ReduceRequest>(matrix_, "reduction { op: OP_SUM dims: 0 } return_state: true");
  const v1::State first = client_.Reduce(request).value().state();
  *request.mutable_state() = first;
  const v1::ReduceResponse second = client_.Reduce(request).value();
  EXPECT_THAT(Elements(second.output()), ElementsAre(2 * 159600, 2 * 160000));

  v1::MergeRequest merge;
  *merge.add_states() = first;
  *merge.add_states() = second.state();
  EXPECT_THAT(Elements(client_.Merge(merge).value().output()), ElementsAre(3 * 159600, 3 * 160000));
}

TEST_P(PathTest, ValuesGetValues) {
  const v1::Tensor input = ToProtoValues(FromProto(matrix_, "").value()).value();
  const v1::Tensor sums =
      client_.Reduce(With<v1::ReduceRequest>(input, "reduction { op: OP_SUM dims: 0 }"))->output();
  EXPECT_FALSE(sums.has_data());
  EXPECT_THAT(sums.values(), ElementsAre(159600, 160000));
  EXPECT_THAT(client_.Scan(With<v1::ScanRequest>(input, "op: OP_MAX dim: 0"))->output().values(),
              testing::ElementsAreArray(input.values()));
}

TEST_P(PathTest, AResultThatValuesCannotHoldFailsItsOwnTask) {
  const v1::BatchReduceResponse response = client_
                                               .BatchReduce(Parse<v1::BatchReduceRequest>(R"(
      inputs { dtype: DATA_TYPE_INT64 shape: 2 values: [9e15, 9e15] }
      tasks { request { reduction { op: OP_SUM } } }
      tasks { request { reduction { op: OP_MAX } } })"))
                                               .value();
  EXPECT_EQ(response.results(0).error().code(), static_cast<int>(absl::StatusCode::kOutOfRange));
  EXPECT_THAT(response.results(1).response().output().values(), ElementsAre(9e15));
}

TEST_P(PathTest, ASinkGetsTheOutputAndProgressEndsAtTheTotals) {
  CollectingSink sink;
  Progress last;
  const CallOptions options = {.progress = [&](const Progress& p) { last = p; }, .sink = &sink};
  const auto scan = With<v1::ScanRequest>(matrix_, "op: OP_MAX dim: 0");
  EXPECT_EQ(client_.Scan(scan, options).value().output().streamed_bytes(), 3200);
  EXPECT_EQ(Text(sink.tensors[0]), Text(matrix_));
  EXPECT_THAT(last, FieldsAre(3200, 3200, 3200, 3200));

  sink.tensors.clear();
  const auto reduce =
      With<v1::ReduceRequest>(matrix_, "reduction { op: OP_MIN elementwise: true }");
  EXPECT_EQ(client_.Reduce(reduce, options).value().output().streamed_bytes(), 3200);
  EXPECT_EQ(Text(sink.tensors[0]), Text(matrix_));
  EXPECT_THAT(last, FieldsAre(3200, 3200, 3200, 3200));
}

TEST_P(PathTest, ASinkGetsEachOutputOfABatchEvenAnEmptyOne) {
  auto batch = Parse<v1::BatchReduceRequest>(R"(
      inputs { dtype: DATA_TYPE_INT8 shape: [0, 2] }
      tasks { input: 1 request { reduction { op: OP_ARGMAX } return_state: true } }
      tasks { input: 1 request { reduction { op: OP_BITOR } } }
      tasks { input: 0 request { reduction { op: OP_SUM dims: 1 } } })");
  *batch.add_inputs() = matrix_;
  CollectingSink sink;
  const v1::BatchReduceResponse response = client_.BatchReduce(batch, {.sink = &sink}).value();
  EXPECT_FALSE(response.results(0).response().state().data().empty());
  EXPECT_TRUE(response.results(1).has_error());
  EXPECT_THAT(sink.tensors, SizeIs(2));
  EXPECT_THAT(Elements(sink.tensors[0]), ElementsAre(799));
  EXPECT_THAT(sink.tensors[2].shape(), ElementsAre(0));
}

TEST_P(PathTest, StoresATensorAndUsesItsOwnView) {
  auto create = Parse<v1::CreateStoredTensorRequest>(R"(stored_tensor_id: "m")");
  *create.mutable_stored_tensor()->mutable_tensor() = matrix_;
  EXPECT_EQ(client_.CreateStoredTensor(create).value().size_bytes(), 3200);
  EXPECT_TRUE(absl::IsAlreadyExists(client_.CreateStoredTensor(create).status()));

  const auto get =
      Parse<v1::GetStoredTensorRequest>(R"(name: "storedTensors/m" return_data: true)");
  EXPECT_EQ(Elements(client_.GetStoredTensor(get).value().tensor()), Elements(matrix_));
  const auto reduce = Parse<v1::ReduceRequest>(R"(
      input { stored_tensor: "storedTensors/m" } reduction { op: OP_MAX elementwise: true })");
  EXPECT_EQ(Text(client_.Reduce(reduce).value().output()), Text(matrix_));

  const auto remove = Parse<v1::DeleteStoredTensorRequest>(R"(name: "storedTensors/m")");
  EXPECT_EQ(client_.DeleteStoredTensor(remove), absl::OkStatus());
  EXPECT_TRUE(absl::IsNotFound(client_.Reduce(reduce).status()));
}

TEST_P(PathTest, AccumulatesEachContributionOnce) {
  ASSERT_EQ(client_
                .CreateAccumulator(Parse<v1::CreateAccumulatorRequest>(R"(
      accumulator_id: "a" accumulator { reduction { op: OP_SUM dims: 0 } })"))
                .status(),
            absl::OkStatus());
  auto contribution = Parse<v1::ContributeRequest>(R"(
      name: "accumulators/a"
      parts { key: "b" input { dtype: DATA_TYPE_INT8 shape: 2 values: [1, 2] } } parts { key: "w" })");
  *contribution.mutable_parts(1)->mutable_input() = matrix_;
  EXPECT_FALSE(client_.Contribute(contribution).value().duplicate());
  contribution.set_contribution_id("mine");
  EXPECT_FALSE(client_.Contribute(contribution).value().duplicate());
  EXPECT_TRUE(client_.Contribute(contribution).value().duplicate());

  const v1::Accumulator open = client_
                                   .GetAccumulator(Parse<v1::GetAccumulatorRequest>(R"(
      name: "accumulators/a" return_output: true return_state: true)"))
                                   .value();
  EXPECT_THAT(Elements(open.tensors(1).output()), ElementsAre(2 * 159600, 2 * 160000));
  EXPECT_FALSE(open.tensors(1).state().data().empty());

  CollectingSink sink;
  const auto reset =
      Parse<v1::ResetAccumulatorRequest>(R"(name: "accumulators/a" return_output: true)");
  EXPECT_EQ(client_.ResetAccumulator(reset, {.sink = &sink}).value().closed().generation(),
            open.generation());
  EXPECT_THAT(Elements(sink.tensors[0]), ElementsAre(6));
  EXPECT_EQ(Text(sink.tensors[1]), Text(open.tensors(1).output()));

  EXPECT_THAT(client_.ListAllAccumulators().value(), SizeIs(1));
  EXPECT_EQ(
      client_.DeleteAccumulator(Parse<v1::DeleteAccumulatorRequest>(R"(name: "accumulators/a")")),
      absl::OkStatus());
  EXPECT_TRUE(absl::IsNotFound(client_.Contribute(contribution).status()));
}

TEST(ClientServerTest, ListsEveryPage) {
  const std::unique_ptr<Server> server = StartServer();
  const Client client(server->InProcessChannel());
  EXPECT_EQ(client.GetServerInfo().value().backend(), "cpu");
  v1::CreateStoredTensorRequest create;
  *create.mutable_stored_tensor()->mutable_tensor() = Counting({1});
  for (int i = 1000; i <= 2000; ++i) {
    create.set_stored_tensor_id(absl::StrCat(i));
    ASSERT_EQ(client.CreateStoredTensor(create).status(), absl::OkStatus());
  }
  const std::vector<v1::StoredTensor> all = client.ListAllStoredTensors().value();
  ASSERT_THAT(all, SizeIs(1001));
  EXPECT_EQ(all.back().name(), "storedTensors/2000");
}

// A client that wrote everything before it read would stall once the buffers between filled.
TEST(ClientServerTest, AScansOutputArrivesWhileItsInputIsSent) {
  constexpr int64_t kBytes = 256 << 20;
  const absl::Cord block(std::string(1 << 20, '\1'));
  absl::Cord ones;
  while (ones.size() < kBytes) ones.Append(block);
  const std::unique_ptr<Server> server = StartServer();
  int64_t sent_before_output = 0;
  struct : OutputSink {
    absl::Status Begin(int, const v1::Tensor&) override { return absl::OkStatus(); }
    absl::Status Append(int, const absl::Cord& bytes) override {
      size += bytes.size();
      return absl::OkStatus();
    }
    int64_t size = 0;
  } sink;
  const auto note = [&](const Progress& p) {
    if (p.received_bytes == 0) sent_before_output = p.sent_bytes;
  };
  const auto request = With<v1::ScanRequest>(
      ToProto(Tensor{View::Dense(DType::kInt32, {kBytes / 4}), ones}), "op: OP_MAX");
  ASSERT_EQ(Client::Connect(server->address())->Scan(request, {note, &sink}).status(),
            absl::OkStatus());
  EXPECT_EQ(sink.size, kBytes);
  EXPECT_LT(sent_before_output, kBytes);
}

// The resident kibibytes of this process's mapping of a file.
int64_t ResidentKibibytes(const std::string& path) {
  std::ifstream maps("/proc/self/smaps");
  std::string word;
  while (maps >> word && !word.ends_with(path)) continue;
  while (maps >> word && word != "Rss:") continue;
  int64_t kibibytes = -1;
  EXPECT_TRUE(maps >> kibibytes);
  return kibibytes;
}

TEST(ClientServerTest, AMappedInputDoesNotStayResident) {
  constexpr int64_t kBytes = 128 << 20;
  const std::string path = testing::TempDir() + "mapped_input";
  std::ofstream(path).seekp(kBytes - 1).put('\7');
  const v1::Tensor input =
      ToProto(Tensor{View::Dense(DType::kUint8, {kBytes}), ReadFile(path).value()});
  const std::unique_ptr<Server> server = StartServer();
  const auto response = Client::Connect(server->address())
                            ->Reduce(With<v1::ReduceRequest>(input, "reduction { op: OP_ARGMAX }"));
  EXPECT_THAT(Elements(response.value().output()), ElementsAre(kBytes - 1));
  EXPECT_LT(ResidentKibibytes("/mapped_input"), kBytes / 1024 / 4);
}

}  // namespace
}  // namespace tensorreduce
