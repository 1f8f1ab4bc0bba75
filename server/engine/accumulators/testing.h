// A registry for tests, with a clock that they move.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_TESTING_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_TESTING_H_

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/engine/accumulators/registry.h"

namespace tensorreduce::accumulators {

MATCHER_P2(Fails, code, text, "") {
  const absl::Status status = [](const auto& result) {
    if constexpr (requires { result.status(); }) {
      return result.status();
    } else {
      return result;
    }
  }(arg);
  *result_listener << status;
  return status.code() == code && status.message().find(text) != std::string_view::npos;
}

inline absl::Status StillWanted() { return absl::OkStatus(); }
inline absl::Status Approved(const Snapshot&) { return absl::OkStatus(); }

// Of an elementwise sum.
Definition Named(std::string name, absl::Time now = {},
                 absl::Duration ttl = absl::InfiniteDuration());

// Of each member.
std::vector<std::vector<double>> OutputsOf(const absl::StatusOr<Snapshot>& snapshot);

class RegistryFixture : public testing::Test {
 protected:
  static constexpr char kName[] = "accumulators/a";

  void SetUp() override;

  // Closes the registry, and opens one with `options_`.
  absl::Status Restart();
  // Of kName.
  Registry::Handle Create(absl::Duration ttl = absl::InfiniteDuration());
  Registry::Handle Get() { return registry_->Find(kName).value(); }
  std::string Token() { return Get()->Describe().value().generation; }
  absl::StatusOr<Snapshot> Read(std::string_view token = "") {
    return Get()->Read(token, {}, Approved);
  }
  absl::StatusOr<Snapshot> Reset(std::string_view token) {
    return Get()->Reset(token, {}, Approved);
  }

  // For the current generation. The parts have the keys "0", "1" and so on.
  Contribution Make(const std::string& id, const std::vector<std::vector<double>>& parts,
                    double weight = 1);
  absl::StatusOr<Receipt> Commit(const Contribution& contribution) {
    return Get()->Commit(contribution, StillWanted);
  }

  Options options_;
  Reduction reduction_ = {.op = Op::kSum, .elementwise = true};
  DType dtype_ = DType::kFloat32;
  std::atomic<int64_t> seconds_ = 1'000'000;
  std::unique_ptr<Registry> registry_;
};

class Durable : public RegistryFixture {
 protected:
  void SetUp() override;
  void TearDown() override;

  std::filesystem::path Folder() const { return options_.state_dir; }
  // Of kName.
  std::filesystem::path File(const char* name = "state.sqlite") const {
    return Folder() / "accumulators/a.acc" / name;
  }
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_TESTING_H_
