#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "proto/error_reason.h"
#include "server/engine/accumulators/testing.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::accumulators {
namespace {

using absl::StatusCode;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using Accumulators = RegistryFixture;

TEST_F(Accumulators, ReadEmptyBeforeTheFirstContribution) {
  EXPECT_EQ(Read()->contribution_count, 0);
  EXPECT_THAT(OutputsOf(Read()), IsEmpty());
  EXPECT_THAT(OutputsOf(Reset(Token())), IsEmpty());
}

TEST_F(Accumulators, CountAnIdOnce) {
  EXPECT_FALSE(Commit(Make("x", {{1, 2}})).value().duplicate);
  EXPECT_EQ(Commit(Make("y", {{1, 2}}, 10)).value().contribution_count, 2);
  EXPECT_TRUE(Commit(Make("x", {{1, 2}})).value().duplicate);
  EXPECT_THAT(Commit(Make("x", {{1, 3}})), Fails(StatusCode::kAlreadyExists, "has counted"));
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(ElementsAre(11, 22)));
}

TEST_F(Accumulators, CountARetryWhoseFirstAttemptWasCalledOff) {
  const Contribution contribution = Make("x", {{1}});
  EXPECT_THAT(Get()->Commit(contribution, [] { return absl::CancelledError("gone"); }),
              Fails(StatusCode::kCancelled, "gone"));
  EXPECT_THAT(OutputsOf(Read()), IsEmpty());
  EXPECT_FALSE(Commit(contribution).value().duplicate);
}

TEST_F(Accumulators, TakeAllOfAContributionOrNone) {
  ASSERT_TRUE(Commit(Make("x", {{1}, {2, 3}})).ok());
  const auto refused = [&](const Contribution& contribution, const char* text) {
    EXPECT_THAT(Get()->Screen(contribution), Fails(StatusCode::kInvalidArgument, text));
    EXPECT_THAT(Commit(contribution), Fails(StatusCode::kInvalidArgument, text));
  };
  refused(Make("y", {{1}, {2}}), "parts[1] has kept shape (1,), but the accumulator has (2,)");
  refused(Make("y", {{1}}), "lacks the key \"1\"");
  refused(Make("y", {{1}, {2, 3}, {4}}), "parts[2].key is \"2\"");
  dtype_ = DType::kFloat16;
  refused(Make("y", {{1}, {2, 3}}), "input dtype float16");
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(ElementsAre(1), ElementsAre(2, 3)));
}

TEST_F(Accumulators, CountEachIdOnceAmongRacingSendersAndShowReadersWholeContributions) {
  constexpr int kIds = 100;
  const std::vector<double> ones(5000, 1);
  const Contribution model = Make("", {ones, ones});
  std::atomic<int> counted = 0;
  {
    std::vector<std::jthread> senders(6);
    for (std::jthread& sender : senders) {
      sender = std::jthread([&] {
        for (int i = 0; i < kIds; ++i) {
          Contribution contribution = model;
          contribution.id = absl::StrCat(i);
          counted += Commit(contribution).value().duplicate ? 0 : 1;
        }
      });
    }
    for (int i = 0; i < 20; ++i) {
      const absl::StatusOr<Snapshot> snapshot = Read();
      EXPECT_THAT(OutputsOf(snapshot), Each(Each(snapshot->contribution_count)));
    }
  }
  EXPECT_EQ(counted, kIds);
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(Each(kIds), Each(kIds)));
}

TEST_F(Accumulators, KeepOneClosedGeneration) {
  const Contribution counted = Make("x", {{1}});
  const Contribution late = Make("y", {{2}});
  ASSERT_TRUE(Commit(counted).ok());
  ASSERT_EQ(Get()->Screen(late), absl::OkStatus());
  const absl::StatusOr<Snapshot> closed = Reset(counted.generation);
  EXPECT_EQ(closed->next_generation, Token());
  EXPECT_TRUE(Commit(counted).value().duplicate);
  EXPECT_THAT(Commit(late), Fails(StatusCode::kFailedPrecondition, "closed without"));
  EXPECT_EQ(ReasonOf(Commit(late).status()), v1::ERROR_REASON_GENERATION_CLOSED);
  // A new generation has its own ids and shapes.
  EXPECT_FALSE(Commit(Make("x", {{5, 6}})).value().duplicate);

  const absl::StatusOr<Snapshot> again = Reset(counted.generation);
  EXPECT_EQ(again->next_generation, closed->next_generation);
  EXPECT_EQ(again->bytes, closed->bytes);
  EXPECT_THAT(OutputsOf(again), ElementsAre(ElementsAre(1)));
  EXPECT_THAT(OutputsOf(Read(counted.generation)), ElementsAre(ElementsAre(1)));
  EXPECT_THAT(OutputsOf(Reset(Token())), ElementsAre(ElementsAre(5, 6)));
  EXPECT_THAT(Commit(counted), Fails(StatusCode::kFailedPrecondition, "(unknown generation)"));
  EXPECT_EQ(ReasonOf(Commit(counted).status()), v1::ERROR_REASON_UNKNOWN_GENERATION);
  EXPECT_THAT(Reset(counted.generation), Fails(StatusCode::kFailedPrecondition, "neither"));
}

TEST_F(Accumulators, KeepTheLastResultWhenEmptyRoundsClose) {
  const Contribution counted = Make("x", {{1}});
  ASSERT_TRUE(Commit(counted).ok());
  std::string empty;
  for (int i = 0; i < 4; ++i) empty = Reset(Token()).value().generation;
  EXPECT_THAT(OutputsOf(Reset(counted.generation)), ElementsAre(ElementsAre(1)));
  EXPECT_TRUE(Commit(counted).value().duplicate);
  EXPECT_EQ(Reset(empty)->next_generation, Token());
  ASSERT_TRUE(Commit(Make("y", {{2}})).ok());
  ASSERT_TRUE(Reset(Token()).ok());
  EXPECT_THAT(Read(counted.generation), Fails(StatusCode::kFailedPrecondition, "neither"));
}

TEST_F(Accumulators, HoldAGenerationUntilItIsReleased) {
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  const std::string first = Token();
  const auto held = [&] { return Get()->Describe()->held_generation; };
  ASSERT_TRUE(Get()->Reset(first, {}, Approved, /*hold=*/true).ok());
  EXPECT_EQ(held(), first);
  ASSERT_TRUE(Reset(Token()).ok());
  EXPECT_EQ(held(), first);
  ASSERT_TRUE(Reset(first).ok());
  EXPECT_EQ(held(), "");
  ASSERT_TRUE(Get()->Reset(first, {}, Approved, /*hold=*/true).ok());
  EXPECT_EQ(held(), "");
}

TEST_F(Accumulators, TreatWhatAClosedGenerationCountedAsTheSenderAsks) {
  using Replay = Contribution::Replay;
  const std::string first = Token();
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  ASSERT_TRUE(Commit(Make("y", {{1}})).ok());
  ASSERT_TRUE(Reset(first).ok());
  const auto send = [&](const char* id, double value, Replay replay) {
    Contribution contribution = Make(id, {{value}});
    contribution.replay = replay;
    return Commit(contribution);
  };
  EXPECT_THAT(send("x", 1, Replay::kRefused), Fails(StatusCode::kFailedPrecondition, "--generat"));
  EXPECT_EQ(send("x", 1, Replay::kDuplicate).value().generation, first);
  EXPECT_EQ(Read()->contribution_count, 0);
  EXPECT_FALSE(send("y", 2, Replay::kRefused).value().duplicate);
  EXPECT_FALSE(send("x", 1, Replay::kNew).value().duplicate);
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(ElementsAre(3)));
}

TEST_F(Accumulators, StayOpenWhenAResetCantGiveItsResult) {
  dtype_ = DType::kInt32;
  reduction_.out_dtype = DType::kInt8;
  const std::string token = Token();
  ASSERT_TRUE(Commit(Make("x", {{300}})).ok());
  EXPECT_THAT(Reset(token), Fails(StatusCode::kOutOfRange, "doesn't fit int8"));
  const auto refuse = [](const Snapshot&) { return absl::ResourceExhaustedError("too large"); };
  EXPECT_THAT(Get()->Reset(token, {false, true}, refuse),
              Fails(StatusCode::kResourceExhausted, "too large"));
  EXPECT_EQ(Token(), token);
  EXPECT_TRUE(Get()->Reset(token, {false, true}, Approved).value().members[0].outcome.state);
}

TEST_F(Accumulators, IncludeAContributionThatComesWhileAResetWaitsForMemory) {
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  const auto meanwhile = [&](const Snapshot&) { return Commit(Make("y", {{2}})).status(); };
  EXPECT_THAT(OutputsOf(Get()->Reset(Token(), {}, meanwhile)), ElementsAre(ElementsAre(3)));
}

TEST_F(Accumulators, HaveNoMaxOfEmptyContributions) {
  reduction_ = {.op = Op::kMax};
  ASSERT_TRUE(Commit(Make("x", {{}})).ok());
  EXPECT_THAT(Read(), Fails(StatusCode::kFailedPrecondition, "every contribution was empty"));
  ASSERT_TRUE(Commit(Make("y", {{4, 2}})).ok());
  EXPECT_THAT(OutputsOf(Read()), ElementsAre(ElementsAre(4)));
}

TEST_F(Accumulators, RefuseWhatWasMeantForADeletedNamesake) {
  const Registry::Handle old = Get();
  const Contribution in_flight = Make("x", {{1}});
  ASSERT_TRUE(Commit(Make("y", {{1}})).ok());
  EXPECT_THAT(registry_->Create(old->definition()), Fails(StatusCode::kAlreadyExists, kName));
  ASSERT_EQ(registry_->Delete(kName), absl::OkStatus());
  EXPECT_EQ(registry_->bytes(), 0);
  EXPECT_THAT(registry_->Delete(kName), Fails(StatusCode::kNotFound, kName));
  Create();
  EXPECT_THAT(old->Commit(in_flight, StillWanted), Fails(StatusCode::kNotFound, kName));
  EXPECT_THAT(Commit(in_flight), Fails(StatusCode::kFailedPrecondition, "neither"));
  EXPECT_EQ(Read()->contribution_count, 0);
}

TEST_F(Accumulators, Expire) {
  ASSERT_EQ(registry_->Delete(kName), absl::OkStatus());
  const Registry::Handle old = Create(absl::Seconds(10));
  const Contribution in_flight = Make("x", {{1}});
  seconds_ += 9;
  EXPECT_TRUE(Commit(Make("y", {{1}})).ok());
  seconds_ += 1;
  EXPECT_THAT(old->Commit(in_flight, StillWanted), Fails(StatusCode::kNotFound, kName));
  EXPECT_THAT(registry_->Find(kName), Fails(StatusCode::kNotFound, kName));
  EXPECT_THAT(registry_->ListAfter("", 10).value(), IsEmpty());
  registry_->Sweep();
  EXPECT_EQ(registry_->bytes(), 0);
  EXPECT_NE(Create()->Describe()->generation, in_flight.generation);
}

TEST_F(Accumulators, LimitTheIdsOfAGeneration) {
  options_.max_contributions = 1;
  SetUp();
  ASSERT_TRUE(Commit(Make("x", {{1}})).ok());
  EXPECT_THAT(Commit(Make("y", {{1}})), Fails(StatusCode::kResourceExhausted, "--max-contrib"));
  EXPECT_EQ(LimitOf(Commit(Make("y", {{1}})).status()), "max-contributions");
  EXPECT_EQ(Get()->Screen(Make("x", {{1}})), absl::OkStatus());
  ASSERT_TRUE(Reset(Token()).ok());
  EXPECT_TRUE(Commit(Make("y", {{1}})).ok());
}

TEST_F(Accumulators, CountStatesIdsNamesAndTheKeptGenerationAgainstTheQuota) {
  options_.max_bytes = 23'000;
  SetUp();
  const auto over = Fails(StatusCode::kResourceExhausted, "--max-accumulator-bytes");
  const std::vector<double> model(1000, 1);
  ASSERT_TRUE(Commit(Make("x", {model})).ok());
  // Its sums would spill.
  const std::vector<double> tenths(1000, 0.1);
  EXPECT_THAT(Commit(Make("heavy", {tenths}, 1e300)), over);
  EXPECT_EQ(LimitOf(Commit(Make("heavy", {tenths}, 1e300)).status()), "max-accumulator-bytes");
  EXPECT_THAT(registry_->Create(Named("accumulators/b")), over);
  int ids = 0;
  while (ids < 100 && Commit(Make(absl::StrCat(ids), {model})).ok()) ++ids;
  EXPECT_THAT(ids, testing::AllOf(testing::Gt(5), testing::Lt(30)));

  ASSERT_TRUE(Reset(Token()).ok());
  EXPECT_EQ(Read()->bytes, registry_->bytes());
  EXPECT_THAT(Get()->Screen(Make("x", {model})), over);
  ASSERT_EQ(registry_->Delete(kName), absl::OkStatus());
  Create();
  EXPECT_TRUE(Commit(Make("x", {model})).ok());
}

}  // namespace
}  // namespace tensorreduce::accumulators
