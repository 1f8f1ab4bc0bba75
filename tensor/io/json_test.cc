#include "tensor/io/json.h"

#include <cmath>
#include <sstream>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using ::testing::HasSubstr;

std::string Json(const Tensor& tensor) {
  std::ostringstream out;
  WriteJson(tensor, out);
  return out.str();
}

TEST(JsonTest, ValuesNestByShape) {
  EXPECT_EQ(Json(CountingTensor(DType::kInt8, {2, 2})),
            "{\"dtype\": \"int8\", \"shape\": [2, 2], \"values\": [[0, 1], [2, 3]]}\n");
  EXPECT_THAT(Json(DenseTensor(DType::kBool, {}, {1})), HasSubstr("[], \"values\": true}"));
  EXPECT_THAT(Json(CountingTensor(DType::kInt8, {2, 0})), HasSubstr("\"values\": [[], []]}"));
}

TEST(JsonTest, IntegersKeepAll64Bits) {
  EXPECT_THAT(Json({View::Dense(DType::kUint64, {}), absl::Cord(std::string(8, '\xff'))}),
              HasSubstr(": 18446744073709551615}"));
  EXPECT_THAT(Json(DenseTensor(DType::kInt64, {}, {-0x1p63})), HasSubstr("-9223372036854775808}"));
}

TEST(JsonTest, FloatsAreExactAndLookLikeFloats) {
  EXPECT_THAT(Json(DenseTensor(DType::kFloat32, {3}, {0.1, 6, -0.0})),
              HasSubstr("[0.10000000149011612, 6.0, -0.0]"));
  EXPECT_THAT(Json(DenseTensor(DType::kFloat64, {1}, {1e300})), HasSubstr("[1e+300]"));
}

TEST(JsonTest, NanAndInfinitiesAreStrings) {
  EXPECT_THAT(Json(DenseTensor(DType::kFloat16, {3}, {NAN, INFINITY, -INFINITY})),
              HasSubstr(R"(["NaN", "Infinity", "-Infinity"])"));
}

}  // namespace
}  // namespace tensorreduce
