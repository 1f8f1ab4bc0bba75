#include "server/engine/accumulators/testing.h"

#include "kernels/running/testing.h"
#include "tensor/testing.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::accumulators {

Definition Named(std::string name, absl::Time now, absl::Duration ttl) {
  v1::Reduction sum;
  sum.set_op(v1::OP_SUM);
  sum.set_elementwise(true);
  return {std::move(name), sum.SerializeAsString(), now, now + ttl};
}

std::vector<std::vector<double>> OutputsOf(const absl::StatusOr<Snapshot>& snapshot) {
  std::vector<std::vector<double>> outputs;
  for (const Snapshot::Member& member : snapshot.value().members)
    outputs.push_back(ElementsOf(member.outcome.output.value()));
  return outputs;
}

void RegistryFixture::SetUp() {
  ASSERT_EQ(Restart(), absl::OkStatus());
  Create();
}

absl::Status RegistryFixture::Restart() {
  registry_.reset();
  auto registry = Registry::Open(options_, 2, [this] { return absl::FromUnixSeconds(seconds_); });
  if (!registry.ok()) return registry.status();
  registry_ = *std::move(registry);
  return absl::OkStatus();
}

Registry::Handle RegistryFixture::Create(absl::Duration ttl) {
  const absl::Time now = absl::FromUnixSeconds(seconds_);
  EXPECT_EQ(registry_->Create(Named(kName, now, ttl)).status(), absl::OkStatus());
  return Get();
}

Contribution RegistryFixture::Make(const std::string& id,
                                   const std::vector<std::vector<double>>& parts, double weight) {
  Contribution contribution{.generation = Token(), .id = id, .weight = weight};
  for (const std::vector<double>& values : parts) {
    const std::string key = std::to_string(contribution.parts.size());
    const Tensor input = DenseTensor(dtype_, {std::ssize(values)}, values);
    contribution.parts.push_back(
        {key, "parts[" + key + "]", running::AddendOf(input, reduction_, weight)});
    for (const double value : values)
      contribution.digest = contribution.digest * 1'000'003 + static_cast<int64_t>(value);
  }
  return contribution;
}

void Durable::SetUp() {
  options_.state_dir = std::filesystem::path(testing::TempDir()) / NewToken() / "state";
  RegistryFixture::SetUp();
}

void Durable::TearDown() {
  registry_.reset();
  std::filesystem::remove_all(Folder().parent_path());
}

}  // namespace tensorreduce::accumulators
