// Which of several replicas a call goes to.

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "client/client_testing.h"
#include "client/fake_dns.h"
#include "client/fake_server.h"
#include "client/internal/call.h"
#include "client/internal/connections.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/status.h"

namespace tensorreduce {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// A pause would outlast the test.
constexpr ClientOptions kNoPause = {.max_attempts = 1, .retry_pause = absl::Hours(1)};

FakeServer::Handler Says(const std::string& name) {
  return [=](grpc::ServerContext&, const v1::StreamHeader&, v1::StreamReply& reply) {
    reply.mutable_reduce()->mutable_execution()->set_backend(name);
    return grpc::Status::OK;
  };
}

template <typename... Servers>
Client ConnectToAll(const Servers&... servers) {
  std::string list = (absl::StrCat("127.0.0.1:", servers.port(), ", ") + ...);
  list.resize(list.size() - 2);
  return Client::Connect(list, kNoPause).value();
}

TEST(ListTest, StatelessCallsTakeTurns) {
  FakeServer a(Says("a"));
  FakeServer b(Says("b"));
  FakeServer c(Says("c"));
  const Client client = ConnectToAll(a, b, c);
  const auto ask = [&] { return client.Reduce({}).value().execution().backend(); };
  std::set<std::string> connected;
  ASSERT_TRUE(Eventually([&] {
    connected.insert(ask());
    return connected.size() == 3;
  }));
  EXPECT_THAT((std::set{ask(), ask(), ask()}), SizeIs(3));
}

TEST(ListTest, ACallMovesAtOnceFromAReplicaThatIsDrainingOrBusy) {
  for (const char* pushback : {"", "50000"}) {
    FakeServer bad(Fails({grpc::StatusCode::UNAVAILABLE, "not now"}, pushback));
    FakeServer good(Says("good"));
    const Client client = ConnectToAll(bad, good);
    // On a slow machine `good` may not be connected at first, and then is nowhere to move to.
    ASSERT_TRUE(Eventually([&] { return client.Reduce({}).ok(); }));
    ASSERT_TRUE(Eventually([&] {
      EXPECT_EQ(client.Reduce({}).status(), absl::OkStatus());
      return !bad.requests().empty();
    }));
  }
}

TEST(ListTest, AnOverloadIsNotMultiplied) {
  std::atomic<int> attempts = 0;
  const auto busy = [&](grpc::ServerContext&, const auto&, auto&) {
    ++attempts;
    return grpc::Status(grpc::StatusCode::UNAVAILABLE, "busy");
  };
  const FakeServer a(busy), b(busy), c(busy), d(busy), e(busy), f(busy);
  EXPECT_EQ(ConnectToAll(a, b, c, d, e, f).Reduce({}).status(), absl::UnavailableError("busy"));
  EXPECT_LE(attempts, 4);
}

TEST(ListTest, NamedThingsAreRefused) {
  FakeServer a(Says("a"));
  FakeServer b(Says("b"));
  const Client client = ConnectToAll(a, b);
  for (const absl::Status& status : {
           client.Reduce(Parse<v1::ReduceRequest>("input { stored_tensor: 'x' }")).status(),
           client.Reduce(Parse<v1::ReduceRequest>("accumulator { stored_tensor: 'x' }")).status(),
           client.Scan(Parse<v1::ScanRequest>("input { file {} }")).status(),
           client.BatchReduce(Parse<v1::BatchReduceRequest>("inputs {} inputs { file {} }"))
               .status(),
           client.CreateStoredTensor({}).status(),
           client.ListAllStoredTensors().status(),
           client.CreateAccumulator({}).status(),
           client.Contribute({}).status(),
           client.DeleteAccumulator({}),
       }) {
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    EXPECT_THAT(status.message(), HasSubstr("live on one replica"));
  }
  EXPECT_THAT(a.requests(), IsEmpty());
  EXPECT_THAT(b.requests(), IsEmpty());
}

// Servers "0" to "2" share a port, on three loopback addresses that one name may stand for.
class NameTest : public ::testing::Test {
 protected:
  NameTest() {
    for (int i = 0; i < 3; ++i) Start(i);
    const client_internal::NameService names = {
        .dns_server = dns_.address(),
        .look_up = [this](const std::string&) { return dns_.hosts(); },
        .max_age = absl::Seconds(1)};
    connections_ =
        client_internal::Connections::To(absl::StrCat("replicas.test:", port_), {}, names).value();
  }

  static std::string Host(int i) { return absl::StrCat("127.0.77.", i + 1); }

  void Start(int i) {
    const auto serve = [this, i, says = Says(absl::StrCat(i))](auto&... arguments) {
      return refusing_ == i ? grpc::Status(grpc::StatusCode::UNAVAILABLE, "not now")
                            : says(arguments...);
    };
    port_ = servers_.at(i).emplace(serve, nullptr, port_, Host(i)).port();
  }

  void Publish(const std::vector<int>& servers) {
    std::vector<std::string> hosts;
    hosts.reserve(servers.size());
    for (const int i : servers) hosts.push_back(Host(i));
    dns_.set_hosts(hosts);
  }

  // The name of the server that answers, or the error.
  std::string Ask(bool named) {
    const ClientOptions options = {.retry_pause = absl::Milliseconds(1)};
    client_internal::Call call(*connections_, options, client_internal::Repeat::kFewTimes);
    v1::ReduceResponse response;
    const absl::Status status = call.Run({.named = named}, [&](client_internal::Rpc rpc) {
      return FromGrpc(rpc.stub.Reduce(&rpc.context, {}, &response));
    });
    return status.ok() ? response.execution().backend() : status.ToString();
  }

  // Makes calls until an answer holds `text`.
  bool Reaches(std::string_view text, bool named = false) {
    return Eventually([&] {
      const std::string answer = Ask(named);
      return text.size() == 1 ? answer == text : absl::StrContains(answer, text);
    });
  }

  int port_ = 0;
  std::atomic<int> refusing_ = -1;
  std::array<std::optional<FakeServer>, 3> servers_;
  FakeDns dns_;
  std::shared_ptr<client_internal::Connections> connections_;
};

TEST_F(NameTest, StatelessCallsFollowItsAddresses) {
  Publish({0, 1});
  EXPECT_TRUE(Reaches("0") && Reaches("1"));
  EXPECT_THAT(servers_[2]->requests(), IsEmpty());
  Publish({2});
  ASSERT_TRUE(Reaches("2"));
  EXPECT_EQ(Ask(false) + Ask(false) + Ask(false), "222");
}

TEST_F(NameTest, ALookupThatFailsChangesNothing) {
  Publish({1});
  ASSERT_EQ(Ask(false), "1");
  Publish({});
  // Long enough for two channels to reach their age.
  for (int i = 0; i < 50; ++i) {
    ASSERT_EQ(Ask(false), "1");
    absl::SleepFor(absl::Milliseconds(50));
  }
}

TEST_F(NameTest, ManyCallersLoseNoCallToAReplicaThatRefuses) {
  Publish({0, 1});
  ASSERT_TRUE(Reaches("0") && Reaches("1"));
  refusing_ = 0;
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int i = 0; i < 100; ++i) EXPECT_EQ(Ask(false), "1");
    });
  }
}

TEST_F(NameTest, AnOverloadOfItsOnlyServerIsNotMultiplied) {
  Publish({0});
  ASSERT_EQ(Ask(false), "0");
  refusing_ = 0;
  EXPECT_THAT(Ask(false), HasSubstr("not now"));
  EXPECT_THAT(servers_[0]->requests(), SizeIs(1 + 4));
}

TEST_F(NameTest, StatelessCallsFollowOneServerToItsNewAddress) {
  Publish({0});
  ASSERT_EQ(Ask(false), "0");
  servers_[0].reset();
  Publish({1});
  EXPECT_TRUE(Reaches("1"));
}

TEST_F(NameTest, AnAddressWithNoServerIsPassedOver) {
  servers_[0].reset();
  Publish({0, 1});
  EXPECT_EQ(Ask(true) + Ask(false) + Ask(false) + Ask(true), "1111");
  Start(0);
  EXPECT_TRUE(Reaches("0"));
  EXPECT_EQ(Ask(true), "1");
}

TEST_F(NameTest, NamedThingsWaitForTheirReplicaRatherThanMove) {
  Publish({2, 0, 1});
  EXPECT_EQ(Ask(true) + Ask(true) + Ask(true), "000");
  servers_[0].reset();
  EXPECT_THAT(Ask(true), HasSubstr("can't reach"));
  Publish({2, 1});
  EXPECT_TRUE(Reaches("stable address", /*named=*/true));
  EXPECT_THAT(servers_[1]->requests(), IsEmpty());
  EXPECT_THAT(servers_[2]->requests(), IsEmpty());

  Start(0);
  Publish({0, 1, 2});
  EXPECT_TRUE(Reaches("0", /*named=*/true));
}

TEST_F(NameTest, NamedThingsStayWhenReplicasAreAdded) {
  Publish({1});
  ASSERT_EQ(Ask(true), "1");
  Publish({0, 1, 2});
  ASSERT_TRUE(Reaches("0"));
  servers_[1].reset();
  Start(1);
  EXPECT_EQ(Ask(true), "1");
}

TEST_F(NameTest, NamedThingsFollowOneServerToItsNewAddress) {
  Publish({0});
  ASSERT_EQ(Ask(true), "0");
  servers_[0].reset();
  Publish({1});
  EXPECT_TRUE(Reaches("1", /*named=*/true));
}

TEST_F(NameTest, NamedThingsFollowOneServerThoughAnotherTakesItsOldAddress) {
  Publish({0});
  ASSERT_EQ(Ask(true), "0");
  Publish({1});
  servers_[0].reset();
  Start(0);
  EXPECT_TRUE(Reaches("1", /*named=*/true));
  EXPECT_THAT(servers_[0]->requests(), IsEmpty());
}

TEST_F(NameTest, NamedThingsConnectOnlyToWhatTheNameConfirms) {
  EXPECT_THAT(Ask(true), HasSubstr("doesn't resolve"));
  Publish({0});
  ASSERT_TRUE(Reaches("0", /*named=*/true));
  Publish({});
  EXPECT_EQ(Ask(true), "0") << "a connection that is open needs no name";

  // Another replica is given the address.
  servers_[0].reset();
  Start(0);
  EXPECT_THAT(Ask(true), HasSubstr("doesn't resolve"));
  EXPECT_THAT(servers_[0]->requests(), IsEmpty());
}

TEST(LocalhostTest, ServesEveryKindOfCall) {
  FakeServer server(Says("a"));
  const Client client = Client::Connect(absl::StrCat("localhost:", server.port())).value();
  EXPECT_EQ(client.Reduce({}).status(), absl::OkStatus());
  EXPECT_EQ(client.CreateStoredTensor({}).status(), absl::OkStatus());
}

}  // namespace
}  // namespace tensorreduce
