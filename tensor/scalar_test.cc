#include "tensor/scalar.h"

#include <cmath>
#include <cstdint>
#include <limits>

#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

template <typename T>
class NarrowFloatTest : public testing::Test {};
using NarrowFloats = testing::Types<Float16, BFloat16, Float8E4M3FN, Float8E5M2>;
TYPED_TEST_SUITE(NarrowFloatTest, NarrowFloats);

TYPED_TEST(NarrowFloatTest, EveryNumberRoundTripsAndTiesGoToEven) {
  using Bits = typename TypeParam::Bits;
  for (uint32_t bits = 0; bits < TypeParam::kGreatest; ++bits) {
    const double low = ValueOf(TypeParam{static_cast<Bits>(bits)});
    const double high = ValueOf(TypeParam{static_cast<Bits>(bits + 1)});
    ASSERT_LT(low, high);
    ASSERT_EQ(TypeParam::FromDouble(low).bits, bits);
    ASSERT_EQ(TypeParam::FromDouble(-low).bits, bits | TypeParam::kSign);
    if (std::isinf(high)) continue;
    const double tie = (low + high) / 2;
    ASSERT_EQ(TypeParam::FromDouble(tie).bits, bits + bits % 2);
    ASSERT_EQ(TypeParam::FromDouble(std::nextafter(tie, low)).bits, bits);
    ASSERT_EQ(TypeParam::FromDouble(std::nextafter(tie, high)).bits, bits + 1);
  }
}

TEST(NarrowFloatTest, OverflowsToInfinityOrToNanWhereThereIsNone) {
  EXPECT_EQ(ValueOf(Float16::FromDouble(65519)), 65504);
  EXPECT_EQ(ValueOf(Float16::FromDouble(-65520)), -INFINITY);
  EXPECT_EQ(ValueOf(Float8E5M2::FromDouble(1e300)), INFINITY);
  EXPECT_EQ(ValueOf(Float8E4M3FN::FromDouble(464)), 448);
  EXPECT_TRUE(std::isnan(ValueOf(Float8E4M3FN::FromDouble(465))));
  EXPECT_EQ(ValueOf(Float16{1}), 0x1p-24F);
  EXPECT_EQ(ValueOf(Float8E4M3FN{1}), 0x1p-9F);
}

TEST(ScalarTest, RoundsALargeIntegerToFloat32Once) {
  float out = 0;
  ASSERT_TRUE(
      Scalar::Integer((Int128{1} << 60) + (Int128{1} << 36) + 1).Store(DType::kFloat32, &out));
  EXPECT_EQ(out, 0x1p60F + 0x1p37F);
}

TEST(ScalarTest, RefusesWhatAnIntegerTypeCannotHold) {
  uint64_t out = 0;
  EXPECT_FALSE(Scalar::Integer(128).Store(DType::kInt8, &out));
  EXPECT_FALSE(Scalar::Integer(-1).Store(DType::kUint64, &out));
  EXPECT_FALSE(Scalar::Integer(2).Store(DType::kBool, &out));
  EXPECT_FALSE(Scalar::Float(0.5).Store(DType::kInt32, &out));
  EXPECT_FALSE(Scalar::Float(NAN).Store(DType::kInt32, &out));
  EXPECT_FALSE(Scalar::Float(0x1p64).Store(DType::kUint64, &out));
  ASSERT_TRUE(Scalar::Integer(std::numeric_limits<uint64_t>::max()).Store(DType::kUint64, &out));
  EXPECT_EQ(out, std::numeric_limits<uint64_t>::max());
}

}  // namespace
}  // namespace tensorreduce
