#include "server/server.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <latch>
#include <memory>
#include <new>
#include <string>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "google/protobuf/descriptor.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "gtest/gtest.h"
#include "kernels/cpu/backend.h"
#include "proto/error_reason.h"
#include "proto/status.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

using ::absl::StatusCode;
using ::testing::HasSubstr;

constexpr char kReduce[] = "/tensorreduce.v1.ReduceService/Reduce";
constexpr char kHealth[] = "/grpc.health.v1.Health/Check";
// HealthCheckResponse on the wire.
constexpr char kServing[] = "\x08\x01";
constexpr char kNotServing[] = "\x08\x02";

// A CPU backend of one lease that calls `hook` whenever work begins.
class HookedBackend final : public Backend {
 public:
  explicit HookedBackend(std::function<void()> hook) : hook_(std::move(hook)) {}

  std::string_view name() const override { return cpu_->name(); }
  std::string description() const override { return cpu_->description(); }
  int capacity() const override { return 1; }
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override { return cpu_->Allocate(bytes); }
  std::unique_ptr<Lease> Acquire() override {
    hook_();
    return cpu_->Acquire();
  }

 private:
  std::function<void()> hook_;
  std::unique_ptr<Backend> cpu_ = CreateCpuBackend({.threads = 1, .leases = 1});
};

// By default too large to be answered on one of gRPC's threads, which the tests mustn't block.
std::string SumRequest(int bytes = 40'000) {
  v1::ReduceRequest request;
  request.mutable_input()->set_dtype(v1::DATA_TYPE_UINT8);
  request.mutable_input()->add_shape(bytes);
  request.mutable_input()->set_data(std::string(bytes, '\1'));
  request.mutable_reduction()->set_op(v1::OP_SUM);
  return request.SerializeAsString();
}

// A call in flight, with bytes for messages.
class Call {
 public:
  Call(const std::shared_ptr<grpc::Channel>& channel, const char* method,
       const std::string& request, absl::Duration timeout = absl::InfiniteDuration()) {
    context_.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
    const grpc::Slice slice(request);
    request_ = grpc::ByteBuffer(&slice, 1);
    grpc::GenericStub(channel).UnaryCall(
        &context_, method, {}, &request_, &response_,
        [done = done_](const grpc::Status& status) { done->set_value(FromGrpc(status)); });
  }

  const grpc::ClientContext& context() const { return context_; }
  void Cancel() { context_.TryCancel(); }
  absl::Status Wait() { return done_->get_future().get(); }
  std::string Reply() {
    EXPECT_EQ(Wait(), absl::OkStatus());
    grpc::Slice slice;
    EXPECT_TRUE(response_.DumpToSingleSlice(&slice).ok());
    return {slice.begin(), slice.end()};
  }

 private:
  grpc::ClientContext context_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
  std::shared_ptr<std::promise<absl::Status>> done_ =
      std::make_shared<std::promise<absl::Status>>();
};

class ServerTest : public ::testing::Test {
 protected:
  void Start(std::function<void()> hook = [] {}, int max_calls = 100) {
    server_ = Server::Start({.listen = "127.0.0.1:0",
                             .backend = BackendChoice::kCpu,
                             .limits = {.max_message_bytes = 1 << 20, .max_calls = max_calls}},
                            [&](auto) { return std::make_unique<HookedBackend>(std::move(hook)); })
                  .value();
    channel_ = grpc::CreateChannel(server_->address(), grpc::InsecureChannelCredentials());
  }

  std::unique_ptr<Server> server_;
  std::shared_ptr<grpc::Channel> channel_;
};

TEST_F(ServerTest, ReflectionHasADescriptorForHealth) {
  EXPECT_NE(google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(
                "grpc.health.v1.Health.Check"),
            nullptr);
}

TEST_F(ServerTest, RefusesAPortInUse) {
  Start();
  const absl::Status status =
      Server::Start({.listen = server_->address(), .backend = BackendChoice::kCpu}).status();
  EXPECT_EQ(status.code(), StatusCode::kUnavailable);
  EXPECT_THAT(status.message(), HasSubstr(server_->address() + "\": Address already in use"));
}

TEST_F(ServerTest, RefusesAMalformedAddress) {
  for (const char* listen : {"127.0.0.1", "50051", ":0", "127.0.0.1:65536", "::1:0", "[::1:0"}) {
    const absl::Status status =
        Server::Start({.listen = listen, .backend = BackendChoice::kCpu}).status();
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument) << listen;
    EXPECT_THAT(status.message(), HasSubstr("HOST:PORT"));
  }
}

TEST_F(ServerTest, ServesInProcessWithoutAPort) {
  server_ = Server::Start({.listen = "", .backend = BackendChoice::kCpu}).value();
  EXPECT_EQ(server_->address(), "");
  EXPECT_EQ(Call(server_->InProcessChannel(), kReduce, SumRequest(5 << 20)).Wait(),
            absl::OkStatus());
}

TEST_F(ServerTest, ARequestWellOverTheLimitStillNamesTheFlag) {
  Start();
  const absl::Status status = Call(channel_, kReduce, SumRequest(8 << 20)).Wait();
  EXPECT_EQ(status.code(), StatusCode::kResourceExhausted);
  EXPECT_THAT(status.message(), HasSubstr("--max-message-bytes"));
  EXPECT_EQ(LimitOf(status), "max-message-bytes");
}

TEST_F(ServerTest, AMalformedMessageIsAnInvalidArgument) {
  Start();
  const absl::Status status = Call(channel_, kReduce, SumRequest().substr(0, 4)).Wait();
  EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
  EXPECT_THAT(status.message(), HasSubstr("tensorreduce.v1.ReduceRequest"));
}

TEST_F(ServerTest, RunningOutOfMemoryFailsOnlyThatCall) {
  std::atomic<int> calls = 0;
  Start([&] {
    if (++calls <= 2) throw std::bad_alloc();
  });
  EXPECT_EQ(Call(channel_, kReduce, SumRequest(1)).Wait().code(), StatusCode::kResourceExhausted);
  EXPECT_EQ(Call(channel_, kReduce, SumRequest()).Wait().code(), StatusCode::kResourceExhausted);
  EXPECT_EQ(Call(channel_, kReduce, SumRequest()).Wait(), absl::OkStatus());
}

TEST_F(ServerTest, RefusesCallsBeyondItsLimitAndStillAnswersHealth) {
  std::atomic<int> begun = 0;
  std::latch busy(2);
  std::latch proceed(1);
  Start(
      [&] {
        if (++begun <= 2) busy.count_down();
        proceed.wait();
      },
      /*max_calls=*/2);
  Call first(channel_, kReduce, SumRequest());
  Call second(channel_, kReduce, SumRequest());
  busy.wait();

  Call third(channel_, kReduce, SumRequest());
  const absl::Status refusal = third.Wait();
  EXPECT_EQ(refusal.code(), StatusCode::kUnavailable);
  EXPECT_THAT(refusal.message(), HasSubstr("--max-calls"));
  EXPECT_EQ(ReasonOf(refusal), v1::ERROR_REASON_BUSY);
  EXPECT_EQ(third.context().GetServerTrailingMetadata().count("grpc-retry-pushback-ms"), 1);
  EXPECT_EQ(Call(channel_, kHealth, "").Reply(), kServing);

  proceed.count_down();
  EXPECT_EQ(first.Wait(), absl::OkStatus());
  EXPECT_EQ(second.Wait(), absl::OkStatus());
  EXPECT_EQ(begun, 2);
}

class AbandonedJob : public ServerTest, public ::testing::WithParamInterface<StatusCode> {};

INSTANTIATE_TEST_SUITE_P(, AbandonedJob,
                         ::testing::Values(StatusCode::kCancelled, StatusCode::kDeadlineExceeded));

TEST_P(AbandonedJob, StopsBetweenPieces) {
  std::atomic<int> pieces = 0;
  std::latch busy(1);
  std::latch proceed(1);
  Start([&] {
    if (++pieces == 1) busy.count_down();
    proceed.wait();
  });
  v1::ReduceRequest request;
  EXPECT_TRUE(request.ParseFromString(SumRequest(1)));
  request.mutable_input()->set_shape(0, int64_t{1} << 36);
  request.mutable_input()->add_strides(0);
  const bool cancels = GetParam() == StatusCode::kCancelled;
  Call call(channel_, kReduce, request.SerializeAsString(),
            cancels ? absl::InfiniteDuration() : absl::Seconds(3));
  busy.wait();
  if (cancels) call.Cancel();
  EXPECT_EQ(call.Wait().code(), GetParam());
  // Each health check shares the connection, so it arrives after the cancellation.
  for (int i = 0; i < 10; ++i) EXPECT_EQ(Call(channel_, kHealth, "").Reply(), kServing);
  proceed.count_down();
  server_.reset();
  EXPECT_LT(pieces, 100) << "of 1,024";
}

TEST_F(ServerTest, ALongBatchOnOnePieceLetsGoOfItsLeaseAndCanBeCancelled) {
  std::atomic<int> turns = 0;
  std::latch second_turn(1);
  Start([&] {
    if (++turns == 2) second_turn.count_down();
  });
  v1::ReduceRequest sum;
  EXPECT_TRUE(sum.ParseFromString(SumRequest(1)));
  v1::BatchReduceRequest batch;
  v1::Tensor& input = *batch.add_inputs() = sum.input();
  input.set_shape(0, 1 << 26);
  input.add_strides(0);
  // Many minutes of work.
  for (int i = 0; i < 4000; ++i)
    batch.add_tasks()->mutable_request()->mutable_reduction()->set_op(v1::OP_LOGSUMEXP);
  Call call(channel_, "/tensorreduce.v1.ReduceService/BatchReduce", batch.SerializeAsString());
  second_turn.wait();
  EXPECT_EQ(Call(channel_, kReduce, SumRequest()).Wait(), absl::OkStatus());
  call.Cancel();
  EXPECT_EQ(call.Wait().code(), StatusCode::kCancelled);
  server_.reset();
}

TEST_F(ServerTest, StoppingFinishesCallsInFlightAndRefusesNewOnes) {
  std::latch busy(1);
  std::latch proceed(1);
  Start([&] {
    busy.count_down();
    proceed.wait();
  });
  Call in_flight(channel_, kReduce, SumRequest());
  busy.wait();

  const std::jthread stopper([this] { server_.reset(); });
  // An empty request is invalid, so until the stop begins it is answered without the backend.
  StatusCode code = StatusCode::kInvalidArgument;
  for (int i = 0; i < 2000 && code == StatusCode::kInvalidArgument; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    code = Call(channel_, kReduce, "").Wait().code();
  }
  EXPECT_EQ(code, StatusCode::kUnavailable);
  EXPECT_EQ(Call(channel_, kHealth, "").Reply(), kNotServing);

  proceed.count_down();
  EXPECT_EQ(in_flight.Wait(), absl::OkStatus());
}

}  // namespace
}  // namespace tensorreduce
