// The Stream method: what it computes, what it holds, and how it ends.

#include <string>

#include "proto/convert.h"
#include "tests/geometries.h"
#include "tests/inputs.h"
#include "tests/requests.h"
#include "tests/service/fixture.h"

namespace tensorreduce::tests {
namespace {

using absl::StatusCode;
using enum DType;
using enum Op;

constexpr int64_t kMiB = 1 << 20;

// Ones as int8, sharing one mebibyte.
Tensor Ones(const Extents& shape) {
  const View view = View::Dense(kInt8, shape);
  const absl::Cord chunk(std::string(kMiB, '\1'));
  absl::Cord data;
  while (std::ssize(data) < view.size()) data.Append(chunk.Subcord(0, view.size() - data.size()));
  return {view, data};
}

v1::StreamHeader SumHeader(int64_t bytes) {
  v1::StreamHeader header;
  *header.mutable_reduce() = ToMessage(Ones({bytes}), Reduction{}, {});
  header.mutable_reduce()->mutable_input()->set_streamed_bytes(bytes);
  return header;
}

using Streams = Service;
TR_SERVICE_SUITE(Streams);

// Each is a few pieces long. The last must be buffered.
TEST_P(Streams, ReduceEveryLayoutAsItArrives) {
  const Geometry tall{.shape = {400'001, 3}, .dims = {0}};
  for (const Geometry& geometry :
       {tall, Transposed(tall), Reversed(tall, 0), Geometry{.shape = {20'001, 57}, .dims = {1}},
        Geometry{.shape = {2, 5000}, .dims = {0}, .strides = {700'003, 139}, .offset = 600'001},
        Geometry{.shape = {9000, 4}, .dims = {0}, .strides = {90, 100'001}}}) {
    for (const Op op : {kArgMax, kVar}) {
      const Reduction reduction{.op = op, .dims = geometry.dims};
      const Tensor input = RandomInput(kFloat64, geometry, reduction);
      EXPECT_EQ(Check(reference::Reduce(input, reduction),
                      Stream(ToMessage(input, reduction, {}), op == kVar, 999'983)),
                absl::OkStatus())
          << Describe(input, reduction);
    }
  }
}

TEST_P(Streams, ScanForwardsAndInReverse) {
  const Tensor input = RandomInput(kFloat64, {.shape = {200'001, 3}, .dims = {0}}, {});
  for (const Scan& scan : {Scan{.dim = 0}, Scan{.dim = 0, .reverse = true, .exclusive = true},
                           Scan{.op = kMax, .dim = 1, .reverse = true}}) {
    EXPECT_EQ(
        Check(reference::Cumulate(input, scan), Stream(ToMessage(input, scan), !scan.reverse)),
        absl::OkStatus())
        << Describe(input, scan);
  }
}

TEST_P(Streams, GiveTheSameBitsHoweverTheBytesAreSplit) {
  const v1::ReduceRequest request = ToMessage(RandomInput(kFloat32, {.shape = {2'500'001}}, {}),
                                              Reduction{.out_dtype = kFloat64}, {});
  const absl::Cord first = Stream(request, false, 4 * kMiB).value().data();
  EXPECT_EQ(Stream(request, false, 65'537).value().data(), first);
  EXPECT_EQ(Stream(request, true, 333'333).value().data(), first);
}

TEST_P(Streams, TakeAPriorAByteAtATimeAndCountItOnce) {
  const Tensor input = Dense(kInt32, {2, 2}, {1, 2, 3, 4});
  const Reduction rows{.dims = {0}};
  const absl::Cord want = Vector(kInt64, {14, 26}).data;
  const Tensor prior = Vector(kInt64, {10, 20});
  EXPECT_EQ(Stream(ToMessage(input, rows, {.accumulator = prior}), false, 1).value().data(), want);
  const absl::Cord state =
      Send(ToMessage(Dense(kInt32, {1, 2}, {10, 20}), rows, {.omit_output = true}))->state().data();
  EXPECT_EQ(Stream(ToMessage(input, rows, {.state = state}), false, 3).value().data(), want);
  EXPECT_EQ(
      Stream(ToMessage(input, rows, {.clear = true, .state = state}), false, 5).value().data(),
      Vector(kInt64, {4, 6}).data);
}

TEST_P(Streams, CarryStatesOfAnySizeBothWays) {
  ASSERT_EQ(Start({.max_message_bytes = 1000}), absl::OkStatus());
  v1::StreamHeader header;
  *header.mutable_reduce() =
      ToMessage(Ones({700'000}), {.elementwise = true}, {.omit_output = true});
  absl::Cord bytes;
  MoveTo(bytes, *header.mutable_reduce()->mutable_input());
  const OpenStream::Result part = Stream(header, bytes).value();
  const absl::Cord& state = part.states.at(0);
  EXPECT_EQ(part.reply.reduce().state().streamed_bytes(), state.size());
  EXPECT_GT(state.size(), 4 * kMiB);

  *header.mutable_merge() =
      ToMessage({state, state, state}, {.reduction = Reduction{.out_dtype = kInt8}});
  bytes.Clear();
  for (v1::State& each : *header.mutable_merge()->mutable_states()) MoveTo(bytes, each);
  EXPECT_EQ(Stream(header, bytes).value().tensors.at(0).data(), std::string(700'000, '\3'));
}

TEST_P(Streams, HoldOnlyTheirStateButCountWhatMustBeBuffered) {
  ASSERT_EQ(Start({.max_memory_bytes = 80 * kMiB, .max_device_bytes = 80 * kMiB}),
            absl::OkStatus());
  const Tensor input = Ones({24 * kMiB, 4});
  EXPECT_EQ(Stream(ToMessage(input, {.dims = {0}}, {})).value().data(),
            Vector(kInt64, {24 * kMiB, 24 * kMiB, 24 * kMiB, 24 * kMiB}).data);

  const v1::ScanRequest scan = ToMessage(input, Scan{.op = kMax, .dim = 0});
  EXPECT_EQ(Stream(scan, /*eager=*/true).value().data(), input.data);
  ExpectError(Stream(scan).status(), StatusCode::kResourceExhausted, "--max-memory-bytes");
  ExpectError(Stream(ToMessage(input, Scan{.op = kMax, .dim = 0, .reverse = true}), true).status(),
              StatusCode::kResourceExhausted, "--max-");
  const Tensor windows{View::Create(kInt8, {96 * kMiB - 1, 2}, {1, 1}, 0, 96 * kMiB).value(),
                       input.data};
  ExpectError(Stream(ToMessage(windows, {}, {})).status(), StatusCode::kResourceExhausted,
              "--max-");
  AwaitIdle();
}

TEST_P(Streams, SendEagerOutputBeforeTheInputHasEnded) {
  const Tensor input = Ones({8 * kMiB});
  v1::StreamHeader header;
  *header.mutable_scan() = ToMessage(input, Scan{.op = kMax});
  header.mutable_scan()->mutable_input()->set_streamed_bytes(8 * kMiB);
  header.set_eager_output(true);
  OpenStream stream(*stock_, header);
  stream.Write(input.data.Subcord(0, 2 * kMiB));
  EXPECT_TRUE(stream.ReadOne());
  stream.Cancel();
  EXPECT_EQ(stream.Finish().status().code(), StatusCode::kCancelled);
  AwaitIdle();
}

TEST_P(Streams, SendNothingElseBeforeTheHalfClose) {
  ASSERT_EQ(Start({.idle_timeout = absl::Milliseconds(300)}), absl::OkStatus());
  OpenStream stream(*stock_, SumHeader(10));
  stream.Write(Ones({10}).data);
  EXPECT_FALSE(stream.ReadOne());
  ExpectError(stream.Finish().status(), StatusCode::kDeadlineExceeded, "--idle-timeout");
  AwaitIdle();
}

TEST_P(Streams, EndWhenTheClientStopsReading) {
  ASSERT_EQ(Start({.idle_timeout = absl::Milliseconds(300)}), absl::OkStatus());
  v1::StreamHeader header;
  *header.mutable_scan() =
      ToMessage({View::Create(kInt8, {int64_t{1} << 34}, {0}, 0, 1).value(), absl::Cord("\1")},
                Scan{.op = kMax});
  header.set_eager_output(true);
  OpenStream stream(*stock_, header);
  stream.HalfClose();
  EXPECT_TRUE(stream.ReadOne());
  AwaitIdle();
  EXPECT_FALSE(stream.Finish().ok());
}

TEST_P(Streams, ThatAreShortLongOrCancelledAreErrorsThatLeaveNothing) {
  const v1::StreamHeader header = SumHeader(9 * kMiB);
  ExpectError(Stream(header, Ones({9 * kMiB - 1}).data).status(), StatusCode::kInvalidArgument,
              "ended after 9437183 bytes");
  ExpectError(Stream(header, Ones({9 * kMiB + 1}).data).status(), StatusCode::kInvalidArgument,
              "more than the 9437184 bytes");
  ExpectError(Stream(header, Ones({9 * kMiB}).data, 4 * kMiB + 1).status(),
              StatusCode::kResourceExhausted, "4 MiB");
  OpenStream cancelled(*stock_, header);
  cancelled.Write(Ones({5 * kMiB}).data);
  cancelled.Cancel();
  EXPECT_EQ(cancelled.Finish().status().code(), StatusCode::kCancelled);
  AwaitIdle();
}

TEST_P(Streams, CountTheirHeadersAsRequests) {
  ASSERT_EQ(Start({.max_request_bytes = 3 * kMiB}), absl::OkStatus());
  v1::StreamHeader header;
  *header.mutable_reduce() = ToMessage(Ones({2 * kMiB}), Reduction{}, {});
  OpenStream first(*stock_, header);
  v1::StreamRequest message;
  *message.mutable_header() = header;
  AwaitUsage("max-request-bytes", static_cast<int64_t>(message.ByteSizeLong()));
  ExpectError(Stream(header, {}).status(), StatusCode::kUnavailable, "--max-request-bytes");
  first.HalfClose();
  EXPECT_EQ(first.Finish().status(), absl::OkStatus());
}

TEST_P(Streams, RefuseAWrongOrderOfMessages) {
  ExpectError(Stream(v1::StreamHeader(), {}).status(), StatusCode::kInvalidArgument, "`header`");
  v1::StreamHeader negative = SumHeader(1);
  negative.mutable_reduce()->mutable_input()->set_streamed_bytes(-1);
  ExpectError(Stream(negative, {}).status(), StatusCode::kInvalidArgument, "input.streamed_bytes");
  ExpectError(Send(SumHeader(1).reduce()).status(), StatusCode::kInvalidArgument, "use Stream");

  v1::StreamRequest second;
  *second.mutable_header() = SumHeader(1);
  OpenStream twice(*stock_, SumHeader(1));
  twice.Write(second);
  ExpectError(twice.Finish().status(), StatusCode::kInvalidArgument, "second header");

  second.set_chunk("\1");
  second.mutable_unknown_fields()->AddVarint(99, 1);
  OpenStream newer(*stock_, SumHeader(1));
  newer.Write(second);
  ExpectError(newer.Finish().status(), StatusCode::kUnimplemented, "99");
}

}  // namespace
}  // namespace tensorreduce::tests
