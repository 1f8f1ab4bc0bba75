// When the client repeats a call, and what it keeps the same.

#include <atomic>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "client/client.h"
#include "client/client_testing.h"
#include "client/fake_server.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/error_reason.h"
#include "proto/status.h"

namespace tensorreduce {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::SizeIs;

constexpr ClientOptions kQuick = {.retry_pause = absl::Milliseconds(1)};

grpc::Status Busy() { return {grpc::StatusCode::UNAVAILABLE, "busy"}; }

// Gives a new generation to each lookup, and to other calls these statuses in turn, and then OK.
FakeServer::Handler InTurn(const std::vector<grpc::Status>& statuses) {
  const auto lookups = std::make_shared<std::atomic<int>>();
  const auto calls = std::make_shared<std::atomic<size_t>>();
  return [=](grpc::ServerContext&, const v1::StreamHeader& request, v1::StreamReply& reply) {
    if (request.has_get_accumulator()) {
      reply.mutable_get_accumulator()->set_generation("g" + std::to_string(++*lookups));
      return grpc::Status::OK;
    }
    const size_t call = (*calls)++;
    return call < statuses.size() ? statuses[call] : grpc::Status::OK;
  };
}

TEST(RetryTest, AStatelessCallIsTriedAFewTimes) {
  FakeServer server(InTurn(std::vector(7, Busy())));
  EXPECT_EQ(server.Connect(kQuick).Reduce({}).status(), absl::UnavailableError("busy"));
  EXPECT_THAT(server.requests(), SizeIs(4));
  EXPECT_EQ(server.Connect(kQuick).Reduce({}).status(), absl::OkStatus());
}

TEST(RetryTest, AnErrorInTheRequestIsNotRepeated) {
  FakeServer server(Fails({grpc::StatusCode::RESOURCE_EXHAUSTED, "many (--max-elements)"}));
  EXPECT_TRUE(absl::IsResourceExhausted(server.Connect(kQuick).Reduce({}).status()));
  EXPECT_THAT(server.requests(), SizeIs(1));
}

TEST(RetryTest, WaitsAsLongAsTheServerAsks) {
  FakeServer server(Fails(Busy(), "40"));
  const absl::Time start = absl::Now();
  EXPECT_FALSE(server.Connect(kQuick).Reduce({}).ok());
  EXPECT_GE(absl::Now() - start, absl::Milliseconds(3 * 40));
}

TEST(RetryTest, AWaitWithNoEndMeansNoRetry) {
  for (const char* pushback : {"-1", "3600000"}) {
    FakeServer server(Fails(Busy(), pushback));
    EXPECT_FALSE(server.Connect(kQuick).Reduce({}).ok());
    EXPECT_THAT(server.requests(), SizeIs(1)) << pushback;
  }
}

TEST(RetryTest, ACreationIsRepeatedOnlyWhenItWasTurnedAway) {
  FakeServer lost(Fails(Busy()));
  FakeServer overloaded(Fails(Busy(), "1"));
  EXPECT_FALSE(lost.Connect(kQuick).CreateStoredTensor({}).ok());
  EXPECT_FALSE(overloaded.Connect(kQuick).CreateStoredTensor({}).ok());
  EXPECT_THAT(lost.requests(), SizeIs(1));
  EXPECT_THAT(overloaded.requests(), SizeIs(4));
}

// Each call sends the next of `outputs` as the start of a four-byte tensor. One that is short then
// fails. Their chunks end in different places.
FakeServer::StreamHandler Sends(const std::vector<std::string>& outputs) {
  const auto calls = std::make_shared<std::atomic<size_t>>();
  return [=](grpc::ServerContext&, FakeServer::Wire& wire) {
    for (v1::StreamRequest message; wire.Read(&message);) continue;
    const std::string& output = outputs.at((*calls)++);
    auto chunk = Parse<v1::StreamResponse>("chunk { tensor { streamed_bytes: 4 } }");
    for (size_t at = 0, size = output.size() < 4 ? 1 : 3; at < output.size(); at += size) {
      chunk.mutable_chunk()->set_data(output.substr(at, size));
      wire.Write(chunk);
    }
    if (output.size() < 4) return Busy();
    wire.Write(Parse<v1::StreamResponse>("reply { scan { output { streamed_bytes: 4 } } }"));
    return grpc::Status::OK;
  };
}

TEST(RetryTest, AStreamStartsOver) {
  FakeServer server(InTurn({}), Sends({"xy", "abcd"}));
  const auto request = Parse<v1::ScanRequest>(R"(input { data: "xyz" })");
  Progress last;
  const CallOptions options = {.progress = [&](const Progress& p) { last = p; }};
  EXPECT_EQ(server.Connect(kStreamAll).Scan(request, options)->output().data(), "abcd");
  EXPECT_THAT(last, testing::FieldsAre(3, 3, 4, 4));
}

TEST(RetryTest, ASinkGetsEachByteOnce) {
  FakeServer server(InTurn({}), Sends({"ab", "a", "abcd"}));
  CollectingSink sink;
  EXPECT_EQ(server.Connect(kStreamAll).Scan({}, {.sink = &sink}).status(), absl::OkStatus());
  EXPECT_EQ(sink.tensors[0].data(), "abcd");
}

TEST(RetryTest, ASinkGetsNoMixtureOfTwoAnswers) {
  FakeServer server(InTurn({}), Sends({"ab", "Abcd", "abcd"}));
  CollectingSink sink;
  EXPECT_THAT(server.Connect(kStreamAll).Scan({}, {.sink = &sink}).status().message(),
              HasSubstr("other bytes"));
  EXPECT_EQ(sink.tensors[0].data(), "ab");
}

TEST(RetryTest, AReadOfANamedThingIsNotRepeatedOnceASinkHasOutput) {
  FakeServer server(InTurn({}), Sends({"ab", "abcd"}));
  CollectingSink sink;
  EXPECT_EQ(server.Connect(kStreamAll).GetAccumulator({}, {.sink = &sink}).status(),
            absl::UnavailableError("busy"));
}

TEST(RetryTest, PartsThatABusyServerTurnedAwayFollowTheOthers) {
  const auto request =
      Parse<v1::ReduceRequest>(R"(input { dtype: DATA_TYPE_UINT8 shape: 4 data: "abcd" })");
  const ClientOptions options = {.max_attempts = 1, .min_part_bytes = 1};
  FakeServer takes_one(InTurn(std::vector(3, Busy())));
  EXPECT_EQ(takes_one.Connect(options).Reduce(request).status(), absl::OkStatus());
  EXPECT_THAT(takes_one.requests(), SizeIs(4 + 3 + 1));
  FakeServer takes_none(Fails(Busy()));
  EXPECT_EQ(takes_none.Connect(options).Reduce(request).status(), absl::UnavailableError("busy"));
  EXPECT_THAT(takes_none.requests(), SizeIs(4));
}

TEST(ExactlyOnceTest, AContributionKeepsItsIdAndGeneration) {
  FakeServer server(InTurn(std::vector(6, Busy())));
  const Client client = server.Connect(kQuick);
  ASSERT_EQ(client.Contribute({}).status(), absl::OkStatus());
  ASSERT_EQ(client.Contribute({}).status(), absl::OkStatus());

  const std::vector<v1::StreamHeader> requests = server.requests();
  ASSERT_THAT(requests, SizeIs(1 + 7 + 1 + 1));
  const v1::ContributeRequest& first = requests[1].contribute();
  EXPECT_EQ(first.generation(), "g1");
  EXPECT_THAT(first.contribution_id(), MatchesRegex("[0-9a-f]{32}"));
  for (int i = 2; i <= 7; ++i) EXPECT_EQ(Text(requests[i].contribute()), Text(first));
  EXPECT_NE(requests[9].contribute().contribution_id(), first.contribution_id());
}

TEST(ExactlyOnceTest, ACallersIdAndGenerationAreUsedAsGiven) {
  FakeServer server(InTurn({}));
  const auto request = Parse<v1::ContributeRequest>(R"(generation: "g" contribution_id: "mine")");
  ASSERT_TRUE(server.Connect().Contribute(request).ok());
  ASSERT_THAT(server.requests(), SizeIs(1));
  EXPECT_EQ(Text(server.requests()[0].contribute()), Text(request));
}

TEST(ExactlyOnceTest, AResetKeepsItsGeneration) {
  FakeServer server(InTurn({Busy(), grpc::Status::CANCELLED}));
  ASSERT_EQ(server.Connect(kQuick).ResetAccumulator({}).status(), absl::OkStatus());
  std::vector<std::string> generations;
  for (const auto& request : server.requests()) {
    generations.push_back(request.reset_accumulator().generation());
  }
  EXPECT_THAT(generations, ElementsAre("", "g1", "g1", "g1"));
}

TEST(ExactlyOnceTest, AReleaseOfNoGenerationResetsNothing) {
  FakeServer server(InTurn({}));
  EXPECT_TRUE(absl::IsInvalidArgument(server.Connect().ReleaseGeneration("accumulators/a", "")));
  EXPECT_THAT(server.requests(), SizeIs(0));
}

TEST(ExactlyOnceTest, AnUnknownOutcomeSaysWhatToRepeat) {
  FakeServer server(InTurn(std::vector(1000, Busy())));
  const Client client = server.Connect({.retry_budget = absl::Milliseconds(20)});
  const absl::Status status = client.Contribute({}).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kUnavailable);
  EXPECT_THAT(status.message(),
              AllOf(HasSubstr("busy"), HasSubstr("generation \"g1\""),
                    HasSubstr(server.requests()[1].contribute().contribution_id())));
  EXPECT_THAT(client.ResetAccumulator({}).status().message(), HasSubstr("generation \"g2\""));
}

TEST(ExactlyOnceTest, OnlyAnAnswerAboutTheContributionSettlesALostAttempt) {
  const grpc::Status late = {grpc::StatusCode::FAILED_PRECONDITION, "late"};
  const grpc::Status full = {grpc::StatusCode::RESOURCE_EXHAUSTED, "full"};
  FakeServer server(InTurn({Busy(), late, full, Busy(), full}));
  const Client client = server.Connect(kQuick);
  EXPECT_EQ(client.Contribute({}).status(), absl::FailedPreconditionError("late"));
  EXPECT_EQ(client.Contribute({}).status(), absl::ResourceExhaustedError("full"));
  EXPECT_THAT(client.Contribute({}).status().message(), HasSubstr("may have been counted"));
}

TEST(ExactlyOnceTest, AForgottenGenerationLeavesALostAttemptInDoubt) {
  const grpc::Status forgotten = ToGrpc(
      WithReason(absl::FailedPreconditionError("forgotten"), v1::ERROR_REASON_UNKNOWN_GENERATION));
  FakeServer server(InTurn({forgotten, Busy(), forgotten}));
  const Client client = server.Connect(kQuick);
  EXPECT_EQ(client.Contribute({}).status().message(), "forgotten");
  EXPECT_THAT(client.Contribute({}).status().message(), HasSubstr("may have been counted"));
}

TEST(ExactlyOnceTest, AContributionOutlastsARestart) {
  absl::Notification arrived;
  std::optional<FakeServer> server;
  v1::ContributeRequest lost;
  server.emplace([&](grpc::ServerContext& context, const v1::StreamHeader& request, auto&) {
    lost = request.contribute();
    arrived.Notify();
    while (!context.IsCancelled()) absl::SleepFor(absl::Milliseconds(1));
    return grpc::Status::OK;
  });
  const Client client = server->Connect(kQuick);
  auto outcome = std::async(std::launch::async, [&] {
    return client.Contribute(Parse<v1::ContributeRequest>(R"(generation: "g")")).status();
  });
  arrived.WaitForNotification();
  const int port = server->port();
  server.reset();
  EXPECT_THAT(client.Reduce({}).status().message(), HasSubstr("can't reach"));

  server.emplace(InTurn({}), nullptr, port);
  EXPECT_EQ(outcome.get(), absl::OkStatus());
  ASSERT_THAT(server->requests(), SizeIs(1));
  EXPECT_EQ(Text(server->requests()[0].contribute()), Text(lost));
}

TEST(ReconnectTest, ACallRightAfterARestartDoesNotWaitOutABackoff) {
  std::optional<FakeServer> server(std::in_place, InTurn({}));
  const int port = server->port();
  const Client client = server->Connect({.max_attempts = 1});
  server.reset();
  EXPECT_FALSE(client.Reduce({}).ok());
  server.emplace(InTurn({}), nullptr, port);
  EXPECT_EQ(client.Reduce({}).status(), absl::OkStatus());
}

}  // namespace
}  // namespace tensorreduce
