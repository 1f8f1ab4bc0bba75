// What a server does when its device runs out of memory or fails. See faulty_reduced.cc.

#include <csignal>
#include <future>

#include "absl/strings/match.h"
#include "tests/gpu.h"
#include "tests/operations/fixture.h"

namespace tensorreduce::tests {
namespace {

using ::absl::StatusCode;
using ::testing::HasSubstr;

class Faults : public Operations, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    // A fault must wait for neither part of a drain.
    const absl::Status started =
        Start({"--backend", GetParam(), "--health-listen", "127.0.0.1:0", "--metrics-listen",
               "127.0.0.1:0", "--drain-delay", "1000", "--drain-timeout", "1000"},
              "tests/operations/faulty_reduced");
    if (absl::StrContains(started.message(), "no usable GPU")) return ReportMissingGpu(started);
    ASSERT_OK(started);
    ASSERT_OK(Sum(channel_));
  }

  absl::Status Store(int64_t bytes) {
    v1::CreateStoredTensorRequest request;
    request.set_stored_tensor_id("ones");
    *request.mutable_stored_tensor()->mutable_tensor() = SumOfOnes(bytes).input();
    return Call(*stub_, &Stub::CreateStoredTensor, request).status();
  }

  void ExpectExitForRestart() {
    EXPECT_EQ(server_->Wait(), absl::StatusOr<int>(1));
    EXPECT_THAT(server_->Log(), HasSubstr("the device has failed"));
    EXPECT_THAT(server_->Log(),
                HasSubstr(GetParam() == "cuda" ? "illegal memory access" : "feigned"));
    EXPECT_THAT(server_->Log(), HasSubstr("] stopped"));
  }
};

TEST_P(Faults, RunningOutOfDeviceMemoryFailsOnlyThatCall) {
  server_->Signal(SIGUSR2);
  ASSERT_OK(server_->AwaitLog("memory taken"));
  ExpectError(Store(8 * kMiB), StatusCode::kResourceExhausted, "out of memory");
  ExpectError(Sum(channel_, {}, 8 * kMiB), StatusCode::kResourceExhausted, "out of memory");
  EXPECT_OK(Sum(channel_));

  server_->Signal(SIGUSR2);
  ASSERT_OK(server_->AwaitLog("memory given back"));
  EXPECT_OK(Store(8 * kMiB));
  EXPECT_OK(Sum(channel_, {}, 8 * kMiB));
  EXPECT_EQ(CheckHealth(channel_), Health::SERVING);
}

TEST_P(Faults, AnIdleServerTurnsNotServingAndExits) {
  HealthWatch main_port(channel_);
  HealthWatch health_port(Dial(server_->health_address()));
  server_->Signal(SIGUSR1);
  EXPECT_EQ(main_port.Next(), Health::NOT_SERVING);
  EXPECT_EQ(health_port.Next(), Health::NOT_SERVING);
  EXPECT_EQ(Sum(channel_).code(), StatusCode::kUnavailable);
  ExpectExitForRestart();
}

TEST_P(Faults, CallsInFlightEndWithUnavailable) {
  // Far more work than the test has time for.
  v1::BatchReduceRequest batch;
  v1::Tensor& input = *batch.add_inputs() = SumOfOnes(1).input();
  input.set_shape(0, int64_t{1} << 36);
  input.add_strides(0);
  for (int i = 0; i < 1000; ++i)
    batch.add_tasks()->mutable_request()->mutable_reduction()->set_op(v1::OP_LOGSUMEXP);
  auto running =
      std::async(std::launch::async, [&] { return Call(*stub_, &Stub::BatchReduce, batch); });
  OpenStream sending(*stub_, StreamedSum(kMiB));
  OpenStream silent(*stub_, StreamedSum(kMiB));
  AwaitCalls(3);

  server_->Signal(SIGUSR1);
  EXPECT_EQ(running.get().status().code(), StatusCode::kUnavailable);
  EXPECT_EQ(FinishSum(sending, kMiB).code(), StatusCode::kUnavailable);
  EXPECT_EQ(silent.Finish().status().code(), StatusCode::kUnavailable);
  ExpectExitForRestart();
}

TEST_P(Faults, WorkThatHangsEndsItsCallAndTheServer) {
  HealthWatch watch(Dial(server_->health_address()));
  server_->Signal(SIGHUP);
  ASSERT_OK(server_->AwaitLog("work will hang"));
  EXPECT_EQ(Sum(channel_).code(), StatusCode::kUnavailable);
  EXPECT_EQ(watch.Next(), Health::NOT_SERVING);
  EXPECT_EQ(server_->Wait(), absl::StatusOr<int>(1));
  EXPECT_THAT(server_->Log(), HasSubstr("a piece of work has hung on the device"));
}

TEST_P(Faults, AFaultCutsADrainShort) {
  OpenStream silent(*stub_, StreamedSum(kMiB));
  AwaitCalls(1);
  server_->Signal(SIGTERM);
  ASSERT_OK(server_->AwaitLog("SIGTERM"));
  server_->Signal(SIGUSR1);
  EXPECT_EQ(silent.Finish().status().code(), StatusCode::kUnavailable);
  ExpectExitForRestart();
}

INSTANTIATE_TEST_SUITE_P(cpu, Faults, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(cuda, Faults, testing::Values("cuda"));

}  // namespace
}  // namespace tensorreduce::tests
