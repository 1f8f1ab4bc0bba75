// It needs 6 GB of memory and 5 GB of disk, and so runs only when named.

#include <filesystem>

#include "client/client.h"
#include "gtest/gtest.h"
#include "proto/convert.h"
#include "tensor/testing.h"
#include "tests/server_process.h"

namespace tensorreduce::tests {
namespace {

// The length of a block is prime, so that no chunk of the state looks like another.
constexpr int64_t kBlock = 1'000'003;
constexpr int64_t kBlocks = 280;

// 0, step, 2 step and so on, starting again with each block.
Tensor Ramps(double step) {
  std::vector<double> values(kBlock);
  for (int64_t i = 0; i < kBlock; ++i) values[i] = static_cast<double>(i) * step;
  const Tensor block = DenseTensor(DType::kFloat32, {kBlock}, values);
  Tensor all{View::Dense(DType::kFloat32, {kBlocks, kBlock})};
  for (int64_t i = 0; i < kBlocks; ++i) all.data.Append(block.data);
  return all;
}

TEST(LargeAccumulator, AStateOver2GiBOutlivesAKill) {
  const std::string folder = std::filesystem::path(testing::TempDir()) / "large";
  std::filesystem::remove_all(folder);
  std::unique_ptr<ServerProcess> server;
  const auto restart = [&] {
    server.reset();
    server =
        ServerProcess::Start("server/reduced", {"--state-dir", folder, "--max-accumulator-bytes",
                                                "3GiB", "--max-memory-bytes", "2GiB"})
            .value();
    return Client::Connect(server->address()).value();
  };

  Client client = restart();
  v1::CreateAccumulatorRequest create;
  create.set_accumulator_id("large");
  create.mutable_accumulator()->mutable_reduction()->set_op(v1::OP_SUM);
  create.mutable_accumulator()->mutable_reduction()->set_elementwise(true);
  v1::ContributeRequest contribute;
  contribute.set_name(client.CreateAccumulator(create).value().name());
  *contribute.add_parts()->mutable_input() = ToProto(Ramps(1));
  ASSERT_EQ(client.Contribute(contribute).status(), absl::OkStatus());

  client = restart();
  contribute.set_weight(2);
  ASSERT_EQ(client.Contribute(contribute).value().contribution_count(), 2);

  client = restart();
  v1::GetAccumulatorRequest get;
  get.set_name(contribute.name());
  get.set_return_output(true);
  const v1::Accumulator result = client.GetAccumulator(get).value();
  EXPECT_GT(result.size_bytes(), int64_t{1} << 31);
  EXPECT_TRUE(result.tensors(0).output().data() == Ramps(3).data);
  server.reset();
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace tensorreduce::tests
