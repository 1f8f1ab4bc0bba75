#include "tensor/view.h"

#include <cstdint>
#include <limits>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
constexpr int64_t kMin = std::numeric_limits<int64_t>::min();

TEST(ViewTest, VisitsAReversedViewInLogicalOrder) {
  const View view = View::Create(DType::kFloat32, {2, 3}, {-4, 1}, 5, 40).value();
  std::vector<int64_t> offsets;
  view.ForEachOffset([&](int64_t at) { offsets.push_back(at); });
  EXPECT_THAT(offsets, ElementsAre(5, 6, 7, 1, 2, 3));
  EXPECT_EQ(view.span_begin(), 1);
  EXPECT_EQ(view.span_end(), 8);
}

TEST(ViewTest, ADenseViewMustFillItsBuffer) {
  const absl::Status status = View::Create(DType::kFloat32, {3}, {}, 0, 24).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  EXPECT_THAT(status.message(), HasSubstr("check the dtype"));
}

TEST(ViewTest, RefusesAddressesThatWouldWrapAround) {
  EXPECT_FALSE(View::Create(DType::kInt8, {3}, {kMin}, 0, 8).ok());
  EXPECT_FALSE(View::Create(DType::kInt8, {2, 2, 2}, {kMax, kMax, 2}, 0, 8).ok());
  EXPECT_FALSE(View::Create(DType::kInt8, {2}, {1}, kMax, 8).ok());
  EXPECT_FALSE(View::Create(DType::kInt64, {int64_t{1} << 61}, {}, 0, 0).ok());
}

TEST(ViewTest, AnEmptyViewGoesUnchecked) {
  EXPECT_EQ(View::Create(DType::kInt8, {kMax, 0, kMax}, {kMin, 7, 1}, -5, 0).value().size(), 0);
}

TEST(ViewTest, RefusesRankAbove32) {
  EXPECT_TRUE(View::Create(DType::kInt8, Extents(32, 1), {}, 0, 1).ok());
  EXPECT_FALSE(View::Create(DType::kInt8, Extents(33, 1), {}, 0, 1).ok());
}

}  // namespace
}  // namespace tensorreduce
