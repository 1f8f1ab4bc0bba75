// BatchReduce, unary and streamed.

#include "proto/convert.h"
#include "proto/error_reason.h"
#include "tests/inputs.h"
#include "tests/requests.h"
#include "tests/service/fixture.h"

namespace tensorreduce::tests {
namespace {

using absl::StatusCode;
using enum DType;
using enum Op;

class Batches : public Service {
 protected:
  void AddTask(int input, const Reduction& reduction, const Options& options = {}) {
    v1::BatchReduceRequest::Task& task = *batch().add_tasks();
    task.set_input(input);
    *task.mutable_request() = ToMessage(Vector(kInt8, {}), reduction, options);
    task.mutable_request()->clear_input();
  }
  v1::BatchReduceRequest& batch() { return *header_.mutable_batch_reduce(); }

  absl::StatusOr<OpenStream::Result> StreamBatch() {
    absl::Cord bytes;
    for (v1::BatchReduceRequest::Task& task : *batch().mutable_tasks()) {
      if (task.request().has_accumulator())
        MoveTo(bytes, *task.mutable_request()->mutable_accumulator());
    }
    for (v1::Tensor& input : *batch().mutable_inputs()) MoveTo(bytes, input);
    return Stream(header_, bytes, 777'777);
  }

  v1::StreamHeader header_;
};
TR_SERVICE_SUITE(Batches);

absl::Status StatusOf(const v1::BatchReduceResponse& response, int i) {
  return FromProto(response.results(i).error());
}

TEST_P(Batches, EachTaskSucceedsOrFailsAlone) {
  *batch().add_inputs() = ToProto(Vector(kInt32, {7, 8, 9}));
  batch().mutable_inputs(0)->set_shape(0, 4);
  *batch().add_inputs() = ToProto(Vector(kInt32, {5, 5}));
  *batch().add_inputs() = ToProto(Vector(kInt32, {100, 200}));
  AddTask(0, {}, {.accumulator = Dense(kInt64, {}, {1})});
  AddTask(2, {}, {.accumulator = Dense(kInt64, {}, {4000})});
  AddTask(2, {.out_dtype = kInt8});
  AddTask(2, {.dims = {1}});
  AddTask(3, {});
  AddTask(2, {.op = kArgMax});
  const auto expect = [](const v1::BatchReduceResponse& response) {
    ASSERT_EQ(response.results_size(), 6);
    ExpectError(StatusOf(response, 0), StatusCode::kInvalidArgument, "inputs[0].shape");
    ExpectError(StatusOf(response, 2), StatusCode::kOutOfRange, "int8");
    ExpectError(StatusOf(response, 3), StatusCode::kInvalidArgument, "reduction.dims[0]");
    ExpectError(StatusOf(response, 4), StatusCode::kInvalidArgument, "tasks[4].input is 3");
  };

  const v1::BatchReduceResponse unary = Call(*stub_, &Stub::BatchReduce, batch()).value();
  expect(unary);
  EXPECT_EQ(unary.results(1).response().output().data(), Vector(kInt64, {4300}).data);
  EXPECT_EQ(unary.results(5).response().output().data(), Vector(kInt64, {1}).data);

  // The bytes of failed tasks and unused inputs are passed over.
  const OpenStream::Result streamed = StreamBatch().value();
  expect(streamed.reply.batch_reduce());
  EXPECT_EQ(streamed.tensors.at(1).data(), Vector(kInt64, {4300}).data);
  EXPECT_EQ(streamed.tensors.at(5).data(), Vector(kInt64, {1}).data);
}

TEST_P(Batches, OneStreamedInputAnswersManyReductions) {
  const Tensor input = RandomInput(kFloat64, {.shape = {9001, 120}}, {});
  const std::vector<Reduction> reductions = {{.op = kMean},
                                             {.op = kArgMin, .dims = {0}},
                                             {.op = kStd, .dims = {1}},
                                             {.op = kMax, .dims = {1}}};
  *batch().add_inputs() = ToProto(input);
  for (const Reduction& reduction : reductions) AddTask(0, reduction);
  header_.set_eager_output(true);
  const OpenStream::Result result = StreamBatch().value();
  for (int i = 0; i < std::ssize(reductions); ++i)
    EXPECT_EQ(Check(reference::Reduce(input, reductions[i]), result.tensors.at(i)),
              absl::OkStatus());
}

TEST_P(Batches, ALongReplyComesInMessagesThatAStockClientTakes) {
  constexpr int kTasks = 60'000;
  for (int i = 0; i < kTasks; ++i) batch().add_tasks()->set_input(i);
  batch().add_inputs()->set_stored_tensor("storedTensors/missing");
  const v1::BatchReduceResponse response = StreamBatch().value().reply.batch_reduce();
  ASSERT_EQ(response.results_size(), kTasks);
  ExpectError(StatusOf(response, 0), StatusCode::kNotFound, "storedTensors/missing");
  ExpectError(StatusOf(response, kTasks - 1), StatusCode::kInvalidArgument, "tasks[59999]");
  EXPECT_GT(response.ByteSizeLong(), 3 << 20);
}

TEST_P(Batches, TheUnaryLimitIsOnAllResultsTogether) {
  ASSERT_EQ(Start({.max_message_bytes = 2000}), absl::OkStatus());
  *batch().add_inputs() = ToProto(RandomInput(kInt8, {.shape = {1000}}, {}));
  AddTask(0, {.op = kMax, .elementwise = true});
  EXPECT_EQ(Call(*stub_, &Stub::BatchReduce, batch()).status(), absl::OkStatus());
  AddTask(0, {.op = kMin, .elementwise = true});
  ExpectError(Call(*stub_, &Stub::BatchReduce, batch()).status(), StatusCode::kResourceExhausted,
              "--max-message-bytes");
}

}  // namespace
}  // namespace tensorreduce::tests
