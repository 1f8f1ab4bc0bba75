#include "client/client.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "client/client_testing.h"
#include "client/fake_server.h"
#include "gmock/gmock.h"
#include "grpcpp/create_channel.h"
#include "gtest/gtest.h"
#include "proto/error_reason.h"
#include "proto/status.h"

namespace tensorreduce {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

constexpr int64_t kMiB = 1 << 20;

grpc::Status Echo(grpc::ServerContext&, const v1::StreamHeader& request, v1::StreamReply& reply) {
  *reply.mutable_reduce()->mutable_output() = request.reduce().input();
  return grpc::Status::OK;
}

// Many references to one mebibyte.
v1::ReduceRequest RequestOfMebibytes(int count) {
  const absl::Cord block(std::string(kMiB, 'x'));
  absl::Cord data;
  for (int i = 0; i < count; ++i) data.Append(block);
  v1::ReduceRequest request;
  request.mutable_input()->set_data(data);
  return request;
}

// Reads a whole request, and counts its bytes.
int64_t Drain(FakeServer::Wire& wire) {
  int64_t bytes = 0;
  for (v1::StreamRequest message; wire.Read(&message);) bytes += message.chunk().size();
  return bytes;
}

// Answers any stream with these messages.
FakeServer::StreamHandler Replies(const std::vector<std::string>& texts) {
  return [texts](grpc::ServerContext&, FakeServer::Wire& wire) {
    Drain(wire);
    for (const std::string& text : texts) wire.Write(Parse<v1::StreamResponse>(text));
    return grpc::Status::OK;
  };
}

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

TEST(ClientTest, StreamsWhatWasRefusedForItsSizeWhateverTheWords) {
  const auto refusing = [](const char* flag) {
    return Fails(ToGrpc(OverLimit(absl::ResourceExhaustedError("no"), flag)));
  };
  const FakeServer big(refusing("max-message-bytes"), Replies({"reply { reduce {} }"}));
  EXPECT_EQ(big.Connect().Reduce({}).status(), absl::OkStatus());
  const FakeServer many(refusing("max-elements"), Replies({"reply { reduce {} }"}));
  EXPECT_EQ(LimitOf(many.Connect().Reduce({}).status()), "max-elements");
}

TEST(ClientTest, ASinkGetsAUnaryReply) {
  FakeServer server(Echo);
  CollectingSink sink;
  const auto request =
      Parse<v1::ReduceRequest>("input { dtype: DATA_TYPE_UINT8 shape: 2 values: [97, 98] }");
  EXPECT_EQ(server.Connect().Reduce(request, {.sink = &sink})->output().streamed_bytes(), 2);
  EXPECT_EQ(sink.tensors[0].data(), "ab");
}

TEST(ClientTest, PassesOnTheServersError) {
  FakeServer server(Fails({grpc::StatusCode::UNAVAILABLE, "draining"}));
  EXPECT_EQ(server.Connect().Scan({}).status(), absl::UnavailableError("draining"));
}

TEST(ClientTest, WrapsACallersChannel) {
  FakeServer server(Echo);
  EXPECT_TRUE(Client(server.InProcessChannel()).Reduce({}).value().has_output());
}

TEST(ClientTest, GivesUpOnACallAtItsTimeout) {
  FakeServer server([](grpc::ServerContext& context, const auto&, auto&) {
    while (!context.IsCancelled()) absl::SleepFor(absl::Milliseconds(1));
    return grpc::Status(grpc::StatusCode::DEADLINE_EXCEEDED, "");
  });
  EXPECT_EQ(server.Connect({.call_timeout = absl::Milliseconds(50)}).Merge({}).status(),
            absl::DeadlineExceededError("no reply in 50ms"));
}

TEST(ClientTest, MakesAndTakesApartNames) {
  EXPECT_EQ(StoredTensorName("w"), "storedTensors/w");
  EXPECT_EQ(AccumulatorName("accumulators/a"), "accumulators/a");
  EXPECT_EQ(ResourceId(StoredTensorName("w")), "w");
  EXPECT_EQ(ResourceId(AccumulatorName("a")), "a");
}

TEST(StreamTest, SendsMoreThanTwoGibibytesWithoutCopying) {
  const v1::ReduceRequest request = RequestOfMebibytes(4097);
  int64_t announced = 0;
  int64_t arrived = 0;
  FakeServer server(Echo, [&](grpc::ServerContext&, FakeServer::Wire& wire) {
    v1::StreamRequest opening;
    wire.Read(&opening);
    announced = opening.header().reduce().input().streamed_bytes();
    arrived = Drain(wire);
    wire.Write(Parse<v1::StreamResponse>("reply { reduce {} }"));
    return grpc::Status::OK;
  });
  EXPECT_EQ(Client(server.InProcessChannel()).Reduce(request).status(), absl::OkStatus());
  EXPECT_EQ(announced, 4097 * kMiB);
  EXPECT_EQ(arrived, 4097 * kMiB);
}

TEST(StreamTest, SendsPriorsBeforeInputsInFullChunks) {
  std::vector<std::string> chunks;
  FakeServer server(Echo, [&](grpc::ServerContext&, FakeServer::Wire& wire) {
    for (v1::StreamRequest message; wire.Read(&message);) {
      if (message.has_chunk()) chunks.emplace_back(message.chunk());
    }
    return grpc::Status(grpc::StatusCode::ABORTED, "seen");
  });
  const auto request = Parse<v1::BatchReduceRequest>(R"(
      inputs { data: "III" } inputs { stored_tensor: "x" } inputs { data: "JJ" }
      tasks { request { state { data: "ss" } } } tasks { request { accumulator { data: "a" } } })");
  EXPECT_EQ(server.Connect({.max_unary_bytes = 0, .chunk_bytes = 5}).BatchReduce(request).status(),
            absl::AbortedError("seen"));
  EXPECT_THAT(chunks, ElementsAre("ssaII", "IJJ"));
}

TEST(StreamTest, StopsWritingWhenTheServerEndsTheCall) {
  FakeServer server(Echo, [](grpc::ServerContext&, FakeServer::Wire&) {
    return grpc::Status(grpc::StatusCode::INVALID_ARGUMENT, "no such op");
  });
  int64_t sent = 0;
  const CallOptions options = {.progress = [&](const Progress& p) { sent = p.sent_bytes; }};
  EXPECT_EQ(server.Connect().Reduce(RequestOfMebibytes(8192), options).status(),
            absl::InvalidArgumentError("no such op"));
  EXPECT_LT(sent, 4096 * kMiB);
}

TEST(StreamTest, JoinsAlternatingChunksAndAReplyInSeveralMessages) {
  FakeServer server(
      Echo, Replies({
                R"(chunk { index: 1 tensor { streamed_bytes: 3 } data: "b" })",
                R"(chunk { index: 0 tensor { streamed_bytes: 1 } data: "a" })",
                R"(chunk { index: 1 state: true data: "S" })",
                R"(chunk { index: 1 data: "cd" })",
                "reply { batch_reduce { results { response { output { streamed_bytes: 1 } } } } }",
                R"(reply { batch_reduce {
        results { response { output { streamed_bytes: 3 } state { streamed_bytes: 1 } } }
        results { response { output { streamed_bytes: 0 } } } } })",
            }));
  const auto expected = Parse<v1::BatchReduceResponse>(R"(
      results { response { output { data: "a" } } }
      results { response { output { data: "bcd" } state { data: "S" } } }
      results { response { output { data: "" } } })");
  EXPECT_EQ(Text(server.Connect(kStreamAll).BatchReduce({})), Text(expected));
}

TEST(StreamTest, AReplyThatDisagreesWithItsChunksIsAnError) {
  const std::string reply = "reply { reduce { output { streamed_bytes: 2 } } }";
  const std::vector<std::vector<std::string>> streams = {
      {},
      {"reply { scan {} }"},
      {reply},
      {R"(chunk { tensor { streamed_bytes: 2 } data: "a" })", reply},
      {R"(chunk { tensor { streamed_bytes: 2 } data: "abc" })", reply},
      {R"(chunk { data: "ab" })", reply},
      {"reply { reduce { state { streamed_bytes: 2 } } }"}};
  for (const std::vector<std::string>& stream : streams) {
    FakeServer server(Echo, Replies(stream));
    EXPECT_EQ(server.Connect(kStreamAll).Reduce({}).status().code(), absl::StatusCode::kInternal)
        << testing::PrintToString(stream);
  }
}

TEST(StreamTest, RefusesStreamedBytesFromTheCaller) {
  FakeServer server(Echo);
  const auto request = Parse<v1::ReduceRequest>("input { streamed_bytes: 4 }");
  EXPECT_THAT(server.Connect(kStreamAll).Reduce(request).status().message(),
              HasSubstr("give its bytes as `data`"));
}

TEST(StreamTest, ASinksErrorEndsTheCall) {
  FakeServer server(Echo, [](grpc::ServerContext&, FakeServer::Wire& wire) {
    wire.Write(Parse<v1::StreamResponse>(R"(chunk { tensor { streamed_bytes: 9 } data: "a" })"));
    Drain(wire);
    return grpc::Status::OK;
  });
  // Each of these would make the client try again if it came from the server.
  for (const absl::Status& error : {absl::UnavailableError("full"), absl::UnimplementedError("")}) {
    CollectingSink sink;
    sink.error = error;
    EXPECT_EQ(server.Connect().Reduce(RequestOfMebibytes(64), {.sink = &sink}).status(), error);
  }
  EXPECT_THAT(server.requests(), SizeIs(0));
}

TEST(SpreadTest, EachPartHasAConnectionOfItsOwn) {
  FakeServer server(Echo);
  const auto request = Parse<v1::ReduceRequest>(R"(
      input { dtype: DATA_TYPE_UINT8 shape: 9 data: "abcdefghi" } reduction { elementwise: true })");
  EXPECT_EQ(server.Connect({.min_part_bytes = 1}).Reduce(request)->output().data(), "abcdefghi");
  EXPECT_THAT(server.peers(), SizeIs(4));
}

TEST(SpreadTest, OnlyASelfContainedRequestOnItsOwnChannelsIsCut) {
  FakeServer server(Echo);
  auto request = Parse<v1::ReduceRequest>(R"(
      input { dtype: DATA_TYPE_FLOAT16 shape: 4 data: "abcdefgh" } reduction { op: OP_SUM })");
  EXPECT_TRUE(Client(server.InProcessChannel(), {.min_part_bytes = 1}).Reduce(request).ok());
  request.mutable_accumulator()->set_stored_tensor("storedTensors/total");
  EXPECT_TRUE(server.Connect({.min_part_bytes = 1}).Reduce(request).ok());
  EXPECT_THAT(server.requests(), SizeIs(2));
}

TEST(SpreadTest, AResultThatOverflowsInTheMergeIsNotAskedForAgain) {
  FakeServer server([](auto&, const v1::StreamHeader& request, v1::StreamReply& reply) {
    if (request.has_merge()) return grpc::Status(grpc::StatusCode::OUT_OF_RANGE, "too large");
    if (request.has_batch_reduce()) reply.mutable_batch_reduce()->add_results()->mutable_response();
    return grpc::Status::OK;
  });
  const Client client = server.Connect({.min_part_bytes = 1});
  const auto request = Parse<v1::ReduceRequest>(R"(
      input { dtype: DATA_TYPE_UINT8 shape: 4 data: "abcd" } reduction { op: OP_SUM })");
  EXPECT_EQ(client.Reduce(request).status(), absl::OutOfRangeError("too large"));
  EXPECT_THAT(server.requests(), SizeIs(4 + 1));

  v1::BatchReduceRequest batch;
  *batch.add_inputs() = request.input();
  *batch.add_tasks()->mutable_request()->mutable_reduction() = request.reduction();
  const v1::BatchReduceResponse response = client.BatchReduce(batch).value();
  EXPECT_EQ(response.results(0).error().code(), grpc::StatusCode::OUT_OF_RANGE);
  EXPECT_EQ(response.results(0).error().message(), "too large");
  EXPECT_THAT(server.requests(), SizeIs(2 * (4 + 1)));
}

TEST(ConnectTest, ARefusedConnectionNamesTheAddressAndTheCause) {
  const DeadPort port(/*listening=*/false);
  const absl::Status status = Client::Connect(port.address()).value().Reduce({}).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kUnavailable);
  EXPECT_THAT(status.message(), AllOf(HasSubstr("at " + port.address()), HasSubstr("refused")));
}

// Any pause here would outlast the test.
TEST(ConnectTest, AServerThatWasNeverReachedIsNotTriedAgain) {
  const DeadPort port(/*listening=*/false);
  const ClientOptions options = {.retry_budget = absl::Hours(9), .retry_pause = absl::Hours(1)};
  grpc::ChannelArguments direct;
  direct.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const Client callers(
      grpc::CreateCustomChannel(port.address(), grpc::InsecureChannelCredentials(), direct),
      options);
  for (const Client& client : {Client::Connect(port.address(), options).value(), callers}) {
    EXPECT_TRUE(absl::IsUnavailable(client.Reduce({}).status()));
    EXPECT_TRUE(absl::IsUnavailable(client.Contribute({}).status()));
  }
}

TEST(ConnectTest, GivesUpOnASilentPort) {
  const DeadPort port(/*listening=*/true);
  const Client client =
      Client::Connect(port.address(), {.connect_timeout = absl::Milliseconds(50)}).value();
  EXPECT_THAT(client.Reduce({}).status().message(), HasSubstr("no answer in 50ms"));
}

TEST(ConnectTest, AnAddressMustBeHostAndPort) {
  for (const char* address :
       {"", "localhost", ":1", "localhost:0", "localhost:65536", "localhost:+1",
        "http://localhost:1", "::1:1", "localhost:1,", "localhost:1,localhost", "unix:"}) {
    EXPECT_THAT(Client::Connect(address).status().message(), HasSubstr("HOST:PORT")) << address;
  }
}

}  // namespace
}  // namespace tensorreduce
