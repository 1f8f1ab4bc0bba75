// A real `reduced` on loopback, seen as its operator sees it: by its log, its probes and its
// metrics.

#ifndef TENSORREDUCE_TESTS_OPERATIONS_FIXTURE_H_
#define TENSORREDUCE_TESTS_OPERATIONS_FIXTURE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "grpcpp/security/credentials.h"
#include "gtest/gtest.h"
#include "server/health/health.grpc.pb.h"
#include "tests/server_process.h"
#include "tests/service/fixture.h"

namespace tensorreduce::tests {

using Channel = std::shared_ptr<grpc::Channel>;
using Headers = std::map<std::string, std::string>;
using Health = grpc::health::v1::HealthCheckResponse;

inline constexpr int64_t kMiB = 1 << 20;
// Longer than HTTP/2's preface and a frame's header, all of which gRPC may wait for.
inline constexpr char kHttpRequest[] = "GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n";

// A connection of its own.
Channel Dial(const std::string& address,
             const std::shared_ptr<grpc::ChannelCredentials>& credentials =
                 grpc::InsecureChannelCredentials());
std::unique_ptr<grpc::ClientContext> ContextWith(const Headers& headers);

v1::ReduceRequest SumOfOnes(int64_t count);
v1::StreamHeader StreamedSum(int64_t count);
// Sends the ones of a StreamedSum and ends it. A wrong sum fails the test.
absl::Status FinishSum(OpenStream& stream, int64_t count);
// One whole call. A wrong sum fails the test.
absl::Status Sum(const Channel& channel, const Headers& headers = {}, int64_t count = 3);
// Lists the services by reflection.
// Sends one message to any method, as a stream, and gives the first reply.
absl::StatusOr<std::string> Exchange(const Channel& channel, grpc::ClientContext& context,
                                     const char* method, const google::protobuf::Message& message);
absl::Status Reflect(const Channel& channel, const Headers& headers = {});
// UNKNOWN if the check fails.
Health::ServingStatus CheckHealth(const Channel& channel, const std::string& service = "");

// A Watch of the server's health, which has seen SERVING.
class HealthWatch {
 public:
  explicit HealthWatch(const Channel& channel);
  // UNKNOWN once the watch has ended.
  Health::ServingStatus Next();

 private:
  std::unique_ptr<grpc::ClientContext> context_ = NewContext();
  std::unique_ptr<grpc::ClientReader<Health>> reader_;
};

// Connects to an IPv4 HOST:PORT, sends `request`, and returns all that comes back. With an empty
// request it hangs up at once.
std::string Exchange(const std::string& address, const std::string& request);

class Operations : public testing::Test {
 protected:
  // On the CPU, unless `flags` name a backend.
  absl::Status Start(std::vector<std::string> flags, const std::string& program = "server/reduced");
  // By series, written as in the exposition.
  std::map<std::string, double> Scrape() const;
  // These need --metrics-listen.
  void AwaitMetric(const std::string& series, double value) const;
  void AwaitCalls(int count) const {
    AwaitMetric(R"(tensorreduce_usage{flag="max-calls"})", count);
  }

  std::unique_ptr<ServerProcess> server_;
  // Both plaintext.
  Channel channel_;
  std::unique_ptr<Stub> stub_;
};

}  // namespace tensorreduce::tests

#define ASSERT_OK(...) ASSERT_EQ((__VA_ARGS__), absl::OkStatus())
#define EXPECT_OK(...) EXPECT_EQ((__VA_ARGS__), absl::OkStatus())

#endif  // TENSORREDUCE_TESTS_OPERATIONS_FIXTURE_H_
