// Sixteen senders repeat, abandon and cancel contributions while rounds close and the server is
// killed. Every round must come to exactly what was acknowledged for it.
//
// FAULT_KILLS and FAULT_SEED in the environment set the length and the choices. The seed fixes
// what each thread does, not how they interleave.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <random>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "tensor/testing.h"
#include "tests/accumulators/calls.h"
#include "tests/server_process.h"
#include "tests/setting.h"

namespace tensorreduce::tests {
namespace {

using Random = std::mt19937_64;
using Reply = absl::StatusOr<v1::ContributeResponse>;

constexpr int kSenders = 16;
constexpr char kName[] = "accumulators/faults";

// The ways in which an accumulator is stored.
struct Kind {
  const char* name;
  // With enough, each contribution is logged in a file.
  int64_t floats;
  // A median beside the sum makes it keep the contributions, and no cells.
  bool median;
};

void Pause(Random& random, int most_milliseconds) {
  absl::SleepFor(absl::Microseconds(random() % (most_milliseconds * 1000)));
}

class Faults : public testing::TestWithParam<Kind> {
 protected:
  struct Round {
    int64_t count = 0;
    std::map<std::string, std::vector<double>> sums;
    // The first integer of each contribution.
    std::vector<double> firsts;
  };

  void StartServer() {
    server_ = ServerProcess::Start("server/reduced",
                                   {"--backend", "cpu", "--threads", "2", "--state-dir", folder_})
                  .value();
    const absl::MutexLock lock(mutex_);
    stub_ = Connect(server_->address());
  }

  void KillServer() {
    {
      const absl::MutexLock lock(mutex_);
      stub_ = nullptr;
    }
    EXPECT_EQ(server_->Kill(), absl::OkStatus());
  }

  // Waits while the server is down.
  std::shared_ptr<Stub> stub() {
    const auto up = [this] { return stub_ != nullptr; };
    const absl::MutexLock lock(mutex_, absl::Condition(&up));
    return stub_;
  }

  template <typename Attempt>
  auto UntilAnswered(const Attempt& attempt) {
    for (;; ++cut_off_) {
      auto reply = attempt(*stub());
      if (!absl::IsUnavailable(reply.status())) return reply;
    }
  }

  // The generation to send to, noted so that it is not forgotten while the sender may retry.
  std::string Join(int sender) {
    const absl::MutexLock lock(mutex_);
    return joined_[sender] = generation_;
  }

  static v1::ContributeRequest Invent(Random& random) {
    v1::ContributeRequest request;
    request.set_name(kName);
    request.set_contribution_id(absl::StrCat(random()));
    request.set_weight(static_cast<double>(1 + random() % 3));
    const auto add = [&](const char* key, DType dtype, int64_t size, uint64_t bound, int64_t rows) {
      std::vector<double> values(size);
      for (double& value : values) value = static_cast<double>(random() % bound);
      const absl::Cord row = DenseTensor(dtype, {size}, values).data;
      Tensor tensor{View::Dense(dtype, {rows, size})};
      for (int64_t i = 0; i < rows; ++i) tensor.data.Append(row);
      AddPart(request, key, tensor);
    };
    add("floats", DType::kFloat32, 300, 8, GetParam().floats / 300);
    add("integers", DType::kInt64, 5000, 1 << 30, 1);
    return request;
  }

  Reply Attempt(Stub& stub, const v1::ContributeRequest& request, Random& random) {
    switch (random() % 4) {
      case 0:
        return Call(stub, &Stub::Contribute, request);
      case 1: {
        // The first is cancelled at a moment when it may or may not count.
        Upload first(stub, request);
        first.Send(first.bytes_left());
        first.HalfClose();
        Pause(random, 3);
        ++cancelled_;
        break;
      }
      case 2: {
        Reply twin;
        std::thread other([&] { twin = Upload(stub, request).Complete(); });
        Reply reply = Call(stub, &Stub::Contribute, request);
        other.join();
        EXPECT_TRUE(!reply.ok() || !twin.ok() || reply->duplicate() || twin->duplicate());
        return twin.ok() ? twin : reply;
      }
      default:
        break;
    }
    return Upload(stub, request).Complete();
  }

  void Record(const v1::ContributeRequest& request) {
    const absl::MutexLock lock(mutex_);
    Round& round = acknowledged_[request.generation()];
    ++round.count;
    for (const v1::ContributeRequest::Part& part : request.parts()) {
      const std::vector<double> values = ValuesOf(part.input());
      std::vector<double>& sums = round.sums[part.key()];
      sums.resize(values.size());
      for (size_t i = 0; i < values.size(); ++i) sums[i] += request.weight() * values[i];
      if (part.key() == "integers") round.firsts.push_back(values[0]);
    }
    ++counted_;
  }

  void Send(int sender, uint64_t seed) {
    Random random(seed);
    while (!stopping_) {
      v1::ContributeRequest request = Invent(random);
      request.set_generation(Join(sender));
      Random choices(random());
      if (random() % 8 == 0) {
        // Never finished and never repeated, so it must not count.
        const std::shared_ptr<Stub> connection = stub();
        Upload abandoned(*connection, request);
        abandoned.Send(static_cast<int64_t>(choices() % (abandoned.bytes_left() + 1)));
        Pause(choices, 3);
        ++cancelled_;
        continue;
      }
      const auto attempt = [&](Stub& stub) { return Attempt(stub, request, choices); };
      const Reply reply = UntilAnswered(attempt);
      if (absl::IsFailedPrecondition(reply.status())) {
        ++late_;
        continue;
      }
      CHECK_OK(reply.status());
      Record(request);
      duplicates_ += reply->duplicate() ? 1 : 0;
      if (choices() % 4 != 0) continue;
      EXPECT_TRUE(UntilAnswered(attempt).value().duplicate()) << "an acknowledged id was lost";
      ++duplicates_;
    }
  }

  // Only one thread at a time calls this.
  void CloseRound() {
    v1::ResetAccumulatorRequest request;
    request.set_name(kName);
    request.set_generation(generation_);
    request.set_return_output(true);
    const auto attempt = [&](Stub& stub) { return Call(stub, &Stub::ResetAccumulator, request); };
    const v1::ResetAccumulatorResponse response = UntilAnswered(attempt).value();
    EXPECT_EQ(UntilAnswered(attempt).value().SerializeAsString(), response.SerializeAsString());
    const absl::MutexLock lock(mutex_);
    closed_.push_back(response.closed());
    generation_ = response.next_generation();
  }

  void CloseRounds(uint64_t seed) {
    for (Random random(seed); !stopping_; Pause(random, 1000)) {
      mutex_.lock();
      const bool all_joined = std::ranges::count(joined_, generation_) == kSenders;
      mutex_.unlock();
      if (all_joined) CloseRound();
    }
  }

  const std::string folder_ = std::filesystem::path(testing::TempDir()) / "faults";
  std::unique_ptr<ServerProcess> server_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int64_t> counted_ = 0, duplicates_ = 0, cancelled_ = 0, cut_off_ = 0, late_ = 0;

  absl::Mutex mutex_;
  std::shared_ptr<Stub> stub_;
  std::string generation_;
  std::vector<std::string> joined_{kSenders};
  std::map<std::string, Round> acknowledged_;
  std::vector<v1::Accumulator> closed_;
};

INSTANTIATE_TEST_SUITE_P(, Faults,
                         testing::Values(Kind{"cells", 300, false}, Kind{"logged", 270'000, false},
                                         Kind{"kept", 300, true}),
                         [](const auto& instance) { return instance.param.name; });

TEST_P(Faults, EveryRoundHoldsExactlyWhatWasAcknowledged) {
  const int kills = Setting("FAULT_KILLS", 10);
  Random random(Setting("FAULT_SEED", 1));
  std::filesystem::remove_all(folder_);
  StartServer();
  v1::CreateAccumulatorRequest create;
  create.set_accumulator_id("faults");
  for (const v1::Op op : {v1::OP_SUM, v1::OP_MEDIAN}) {
    if (op == v1::OP_MEDIAN && !GetParam().median) break;
    v1::Accumulator::NamedReduction& named = *create.mutable_accumulator()->add_reductions();
    named.set_name(v1::Op_Name(op));
    named.mutable_reduction()->set_op(op);
    named.mutable_reduction()->set_elementwise(true);
  }
  generation_ = Call(*stub(), &Stub::CreateAccumulator, create).value().generation();
  {
    std::vector<std::jthread> threads;
    threads.emplace_back([this, seed = random()] { CloseRounds(seed); });
    for (int i = 0; i < kSenders; ++i)
      threads.emplace_back([this, i, seed = random()] { Send(i, seed); });
    for (int i = 0; i < kills; ++i) {
      // Most servers are killed at work, however slow the machine, and the rest as they start.
      const int64_t enough = counted_ + (random() % 8 == 0 ? 0 : kSenders);
      while (counted_ < enough) absl::SleepFor(absl::Milliseconds(1));
      Pause(random, 100);
      KillServer();
      StartServer();
    }
    stopping_ = true;
  }
  KillServer();
  StartServer();
  CloseRound();

  int64_t total = 0;
  for (const v1::Accumulator& closed : closed_) {
    Round& round = acknowledged_[closed.generation()];
    std::ranges::sort(round.firsts);
    EXPECT_EQ(closed.contribution_count(), round.count);
    std::map<std::string, std::vector<double>> sums;
    for (const auto& member : closed.tensors()) {
      if (member.reduction_name() == "OP_SUM") {
        sums[member.key()] = ValuesOf(member.output());
      } else if (member.key() == "integers") {
        EXPECT_EQ(ValuesOf(member.output())[0],
                  (round.firsts.at((round.count - 1) / 2) + round.firsts.at(round.count / 2)) / 2);
      }
    }
    EXPECT_TRUE(sums == round.sums) << "in generation " << closed.generation();
    total += closed.contribution_count();
  }
  EXPECT_EQ(total, counted_);
  std::cout << kills << " kills, " << closed_.size() << " rounds, " << total << " contributions, "
            << duplicates_ << " duplicates, " << cancelled_ << " cancelled streams, " << cut_off_
            << " calls cut off, " << late_ << " too late\n";
}

}  // namespace
}  // namespace tensorreduce::tests
