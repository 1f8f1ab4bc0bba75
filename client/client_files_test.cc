// Requests whose buffers lie in a file that is rewritten during the call.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <string>

#include "client/client.h"
#include "client/client_testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/convert.h"
#include "server/server.h"
#include "tensor/io/file.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int64_t kBytes = 1 << 20;
constexpr ClientOptions kStreamed = {.max_unary_bytes = -1, .chunk_bytes = 64 << 10};
constexpr ClientOptions kSpread = {
    .max_unary_bytes = -1, .chunk_bytes = 64 << 10, .min_part_bytes = kBytes / 4};

// The parameter says whether the writer has the file mapped, and so leaves its times as they are.
class RewrittenFileTest : public ::testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    std::ofstream(path_) << std::string(kBytes, '\1');
    if (!GetParam()) return;
    const int file = open(path_.c_str(), O_RDWR);
    shared_ = static_cast<char*>(mmap(nullptr, kBytes, PROT_WRITE, MAP_SHARED, file, 0));
    close(file);
    std::fill_n(shared_, kBytes, '\1');
  }
  void TearDown() override {
    if (shared_ != nullptr) munmap(shared_, kBytes);
    unlink(path_.c_str());
  }

  v1::Tensor Input() const {
    return ToProto(Tensor{View::Dense(DType::kUint8, {kBytes}), ReadFile(path_).value()});
  }
  void Rewrite() {
    ++value_;
    if (shared_ != nullptr) {
      std::fill_n(shared_, kBytes, value_);
    } else {
      std::fstream(path_, std::ios::in | std::ios::out) << std::string(kBytes, value_);
    }
  }
  CallOptions AfterTheFirstChunk() {
    return {.progress = [this, first = value_](const Progress&) {
      if (value_ == first) Rewrite();
    }};
  }
  Client Connect(const ClientOptions& options) const {
    return Client::Connect(server_->address(), options).value();
  }
  static void ExpectAborted(const absl::Status& status) {
    EXPECT_EQ(status.code(), absl::StatusCode::kAborted);
    EXPECT_THAT(status.message(), HasSubstr("rewritten: changed while it was read"));
  }

  const std::unique_ptr<Server> server_ =
      Server::Start({.listen = "127.0.0.1:0", .backend = BackendChoice::kCpu}).value();
  const std::string path_ = testing::TempDir() + "rewritten";
  char* shared_ = nullptr;
  char value_ = 1;
};
INSTANTIATE_TEST_SUITE_P(ByWriteAndByMapping, RewrittenFileTest, ::testing::Bool());

TEST_P(RewrittenFileTest, NoResultMixesTwoVersions) {
  for (const Client& client :
       {Connect(kStreamed), Connect(kSpread), Client(server_->InProcessChannel(), kStreamed)}) {
    auto reduce = Parse<v1::ReduceRequest>("reduction { op: OP_SUM }");
    *reduce.mutable_input() = Input();
    EXPECT_THAT(ElementsOf(FromProto(client.Reduce(reduce).value().output(), "").value()),
                ElementsAre(kBytes * value_));
    ExpectAborted(client.Reduce(reduce, AfterTheFirstChunk()).status());

    auto scan = Parse<v1::ScanRequest>("op: OP_MAX");
    *scan.mutable_input() = Input();
    ExpectAborted(client.Scan(scan, AfterTheFirstChunk()).status());

    auto batch = Parse<v1::BatchReduceRequest>("tasks { request { reduction { op: OP_SUM } } }");
    *batch.add_inputs() = Input();
    ExpectAborted(client.BatchReduce(batch, AfterTheFirstChunk()).status());
  }
}

TEST_P(RewrittenFileTest, NothingIsContributedOrStored) {
  const Client client = Connect(kStreamed);
  ASSERT_EQ(client
                .CreateAccumulator(Parse<v1::CreateAccumulatorRequest>(
                    "accumulator_id: 'a' accumulator { reduction { op: OP_SUM } }"))
                .status(),
            absl::OkStatus());
  auto contribute = Parse<v1::ContributeRequest>("name: 'accumulators/a' parts {}");
  *contribute.mutable_parts(0)->mutable_input() = Input();
  ExpectAborted(client.Contribute(contribute, AfterTheFirstChunk()).status());
  if (!GetParam()) ExpectAborted(Connect({}).Contribute(contribute).status());
  *contribute.mutable_parts(0)->mutable_input() = Input();
  EXPECT_EQ(client.Contribute(contribute).value().contribution_count(), 1);

  auto store = Parse<v1::CreateStoredTensorRequest>("stored_tensor_id: 's'");
  *store.mutable_stored_tensor()->mutable_tensor() = Input();
  ExpectAborted(client.CreateStoredTensor(store, AfterTheFirstChunk()).status());
  if (!GetParam()) ExpectAborted(Connect({}).CreateStoredTensor(store).status());
  *store.mutable_stored_tensor()->mutable_tensor() = Input();
  EXPECT_EQ(client.CreateStoredTensor(store).status(), absl::OkStatus());
}

}  // namespace
}  // namespace tensorreduce
