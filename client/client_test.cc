#include "client/client.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <memory>
#include <string>

#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"
#include "gtest/gtest.h"
#include "tensorreduce/v1/reduce.grpc.pb.h"

namespace tensorreduce {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// Reduce echoes, Scan refuses and Merge never answers.
class FakeService final : public v1::ReduceService::Service {
  grpc::Status Reduce(grpc::ServerContext*, const v1::ReduceRequest* request,
                      v1::ReduceResponse* response) override {
    *response->mutable_output() = request->input();
    return grpc::Status::OK;
  }
  grpc::Status Scan(grpc::ServerContext*, const v1::ScanRequest*, v1::ScanResponse*) override {
    return {grpc::StatusCode::UNAVAILABLE, "draining"};
  }
  grpc::Status Merge(grpc::ServerContext* context, const v1::MergeRequest*,
                     v1::MergeResponse*) override {
    while (!context->IsCancelled()) absl::SleepFor(absl::Milliseconds(1));
    return grpc::Status::CANCELLED;
  }
};

class ClientTest : public ::testing::Test {
 protected:
  ClientTest() {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_);
    server_ = builder.RegisterService(&service_).SetMaxReceiveMessageSize(-1).BuildAndStart();
  }

  Client Connect(const ClientOptions& options = {}) const {
    return Client::Connect("127.0.0.1:" + std::to_string(port_), options).value();
  }

  FakeService service_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

// A loopback port that this test holds and nothing serves.
class DeadPort {
 public:
  explicit DeadPort(bool listening) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in name = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof name;
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&name), size), 0);
    EXPECT_EQ(getsockname(socket_, reinterpret_cast<sockaddr*>(&name), &size), 0);
    EXPECT_EQ(listening ? listen(socket_, 1) : 0, 0);
    address_ = "127.0.0.1:" + std::to_string(ntohs(name.sin_port));
  }
  ~DeadPort() { close(socket_); }

  const std::string& address() const { return address_; }

 private:
  int socket_;
  std::string address_;
};

TEST_F(ClientTest, CarriesMoreThanFourMebibytesEachWay) {
  v1::ReduceRequest request;
  request.mutable_input()->set_data(std::string(5 << 20, 'x'));
  EXPECT_TRUE(Connect().Reduce(request).value().output().data() == request.input().data());
}

TEST_F(ClientTest, RefusesARequestThatProtobufCannotCarry) {
  absl::Cord data(std::string(1 << 20, 'x'));
  while (data.size() < size_t{1} << 31) data.Append(absl::Cord(data));
  v1::ReduceRequest request;
  request.mutable_input()->set_data(data);
  const absl::Status status = Connect().Reduce(request).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted);
  EXPECT_THAT(status.message(), HasSubstr("2 GiB"));
}

TEST_F(ClientTest, PassesOnTheServersError) {
  EXPECT_EQ(Connect().Scan({}).status(), absl::UnavailableError("draining"));
}

TEST_F(ClientTest, WrapsACallersChannel) {
  EXPECT_TRUE(Client(server_->InProcessChannel({})).Reduce({}).value().has_output());
}

TEST_F(ClientTest, GivesUpOnACallAtItsTimeout) {
  EXPECT_EQ(Connect({.call_timeout = absl::Milliseconds(50)}).Merge({}).status(),
            absl::DeadlineExceededError("no reply in 50ms"));
}

TEST(ConnectTest, ARefusedConnectionNamesTheAddressAndTheCause) {
  const DeadPort port(/*listening=*/false);
  const absl::Status status = Client::Connect(port.address()).value().Reduce({}).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kUnavailable);
  EXPECT_THAT(status.message(), AllOf(HasSubstr("at " + port.address()), HasSubstr("refused")));
}

TEST(ConnectTest, GivesUpOnASilentPort) {
  const DeadPort port(/*listening=*/true);
  const Client client =
      Client::Connect(port.address(), {.connect_timeout = absl::Milliseconds(50)}).value();
  EXPECT_THAT(client.Reduce({}).status().message(), HasSubstr("no answer in 50ms"));
}

TEST(ConnectTest, AnAddressMustBeHostAndPort) {
  for (const char* address : {"", "localhost", ":1", "localhost:0", "localhost:65536",
                              "localhost:+1", "http://localhost:1", "::1:1"}) {
    EXPECT_THAT(Client::Connect(address).status().message(), HasSubstr("HOST:PORT")) << address;
  }
}

}  // namespace
}  // namespace tensorreduce
