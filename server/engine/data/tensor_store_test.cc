#include "server/engine/data/tensor_store.h"

#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/cpu/backend.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kBytes = 8192;

class TensorStoreTest : public testing::Test {
 protected:
  absl::Status Put(const std::string& id, bool replace = false,
                   absl::Duration ttl = absl::InfiniteDuration()) {
    TR_ASSIGN_OR_RETURN(const std::shared_ptr<StoredTensor> tensor,
                        store_.Allocate(View::Dense(DType::kInt8, {kBytes}), kBytes, now_));
    tensor->expires = now_ + ttl;
    return store_.Insert(id, tensor, replace, now_);
  }

  absl::Time now_ = absl::UnixEpoch();
  std::unique_ptr<Backend> backend_ = CreateCpuBackend({.threads = 1});
  TensorStore store_{*backend_, 2 * kBytes};
};

TEST_F(TensorStoreTest, TheQuotaRefusesAndEvictsNothing) {
  EXPECT_EQ(Put("a"), absl::OkStatus());
  EXPECT_EQ(Put("b"), absl::OkStatus());
  EXPECT_THAT(Put("c").message(), HasSubstr("--max-stored-bytes"));
  EXPECT_EQ(store_.List("", 10, now_).size(), 2);
}

TEST_F(TensorStoreTest, ADeletedTensorCountsUntilItsLastUserIsDone) {
  ASSERT_EQ(Put("a"), absl::OkStatus());
  std::shared_ptr<const StoredTensor> in_use = store_.Find("a", now_).value();
  EXPECT_EQ(store_.Erase("a", now_), absl::OkStatus());
  EXPECT_TRUE(absl::IsNotFound(store_.Find("a", now_).status()));
  EXPECT_EQ(store_.used_bytes(), kBytes);
  in_use.reset();
  EXPECT_EQ(store_.used_bytes(), 0);
}

TEST_F(TensorStoreTest, ANameIsTakenOnlyByReplacing) {
  ASSERT_EQ(Put("a"), absl::OkStatus());
  EXPECT_TRUE(absl::IsAlreadyExists(Put("a")));
  EXPECT_EQ(Put("a", /*replace=*/true), absl::OkStatus());
  EXPECT_EQ(store_.used_bytes(), kBytes);
}

TEST_F(TensorStoreTest, AnExpiredTensorIsGoneAndMakesRoom) {
  ASSERT_EQ(Put("a", false, absl::Seconds(5)), absl::OkStatus());
  ASSERT_EQ(Put("b", false, absl::Seconds(6)), absl::OkStatus());
  now_ += absl::Seconds(5);
  EXPECT_TRUE(absl::IsNotFound(store_.Find("a", now_).status()));
  EXPECT_TRUE(absl::IsNotFound(store_.Erase("a", now_)));
  EXPECT_EQ(store_.List("", 10, now_).size(), 1);
  EXPECT_EQ(Put("c"), absl::OkStatus());
  store_.Sweep(now_ + absl::Seconds(1));
  EXPECT_EQ(store_.used_bytes(), kBytes);
}

TEST_F(TensorStoreTest, RacingUsersLeaveTheCountRight) {
  {
    std::vector<std::jthread> users;
    users.reserve(4);
    for (int i = 0; i < 4; ++i) {
      users.emplace_back([this] {
        for (int turn = 0; turn < 500; ++turn) {
          Put("a", /*replace=*/true).IgnoreError();
          const auto held = store_.Find("a", now_);
          store_.Erase("a", now_).IgnoreError();
          EXPECT_LE(store_.used_bytes(), 2 * kBytes);
        }
      });
    }
  }
  EXPECT_EQ(store_.used_bytes(), 0);
}

}  // namespace
}  // namespace tensorreduce
