// What each port allows of gRPC's protocol: compression, reflection and pings.

#include <string>

#include "absl/time/clock.h"
#include "google/protobuf/wrappers.pb.h"
#include "grpcpp/create_channel.h"
#include "tests/operations/fixture.h"

namespace tensorreduce::tests {
namespace {

using ::absl::StatusCode;
using Protocol = Operations;

constexpr char kHealthCheck[] = "/grpc.health.v1.Health/Check";
constexpr char kReflection[] = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";

absl::Status SendZeros(const std::string& address, const char* method,
                       grpc_compression_algorithm algorithm, int64_t zeros) {
  const std::unique_ptr<grpc::ClientContext> context = NewContext();
  context->set_compression_algorithm(algorithm);
  google::protobuf::BytesValue message;
  message.set_value(std::string(zeros, '\0'));
  return Exchange(Dial(address), *context, method, message).status();
}

TEST_F(Protocol, ACompressedRequestIsRefusedWithoutBeingInflated) {
  ASSERT_OK(Start({"--health-listen", "127.0.0.1:0"}));
  ASSERT_OK(Sum(channel_));
  const int64_t before = server_->PeakResidentBytes();
  for (const auto algorithm : {GRPC_COMPRESS_GZIP, GRPC_COMPRESS_DEFLATE}) {
    for (const char* method : {kHealthCheck, "/tensorreduce.v1.ReduceService/Reduce",
                               "/tensorreduce.v1.ReduceService/Stream", kReflection}) {
      SCOPED_TRACE(method);
      ExpectError(SendZeros(server_->address(), method, algorithm, 48 * kMiB),
                  StatusCode::kUnimplemented, "Compression algorithm");
    }
    ExpectError(SendZeros(server_->health_address(), kHealthCheck, algorithm, kMiB),
                StatusCode::kUnimplemented, "Compression algorithm");
  }
  EXPECT_LT(server_->PeakResidentBytes(), before + 24 * kMiB);
  EXPECT_OK(Sum(channel_));
}

TEST_F(Protocol, ReflectionCancelsARequestFarLargerThanAnyName) {
  ASSERT_OK(Start({}));
  EXPECT_OK(SendZeros(server_->address(), kReflection, GRPC_COMPRESS_NONE, 1000));
  EXPECT_EQ(SendZeros(server_->address(), kReflection, GRPC_COMPRESS_NONE, kMiB).code(),
            StatusCode::kCancelled);
  EXPECT_OK(Reflect(channel_));
}

Channel DialPinging(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

TEST_F(Protocol, PingsEveryTenSecondsKeepTheirConnectionWithOrWithoutCalls) {
  ASSERT_OK(Start({"--health-listen", "127.0.0.1:0"}));
  const Channel idle = DialPinging(server_->address());
  const Channel busy = DialPinging(server_->address());
  const Channel probe = DialPinging(server_->health_address());
  ASSERT_OK(Sum(idle));
  Stub stub(busy);
  OpenStream silent(stub, StreamedSum(3));
  const HealthWatch watch(probe);
  // gRPC would close each connection at the fourth ping.
  absl::SleepFor(absl::Seconds(45));
  for (const Channel& channel : {idle, busy, probe})
    EXPECT_EQ(channel->GetState(/*try_to_connect=*/false), GRPC_CHANNEL_READY);
  EXPECT_OK(FinishSum(silent, 3));
}

}  // namespace
}  // namespace tensorreduce::tests
