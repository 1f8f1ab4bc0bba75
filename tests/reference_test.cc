// The reference against answers worked by hand, and Check against outputs that are just wrong.

#include "tests/reference.h"

#include <cmath>
#include <utility>

#include "gtest/gtest.h"
#include "tests/inputs.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

bool Accepts(const Tensor& input, const Reduction& reduction, DType dtype, double output) {
  return reference::Check(reference::Reduce(input, reduction).value(), Dense(dtype, {}, {output}))
      .ok();
}

TEST(Reference, GivesEachOpsValue) {
  const Tensor input = Vector(kInt8, {3, -4, 3, 6});
  for (const auto& [op, want] :
       {std::pair{kSum, 8.0},
        {kAbsSum, 16},
        {kProd, -216},
        {kMin, -4},
        {kMax, 6},
        {kAbsMax, 6},
        {kBitAnd, 0},
        {kBitOr, -1},
        {kBitXor, -6},
        {kAny, 1},
        {kAll, 1},
        {kMean, 2},
        {kVar, 13.5},
        {kStd, std::sqrt(13.5)},
        {kL2Norm, std::sqrt(70)},
        {kLogSumExp, std::log(2 * std::exp(3) + std::exp(-4) + std::exp(6))},
        {kArgMin, 1},
        {kArgMax, 3},
        {kCount, 4},
        {kCountNonzero, 4},
        {kCountNan, 0},
        {kCountInf, 0}}) {
    const reference::Answer answer = reference::Reduce(input, {.op = op}).value();
    EXPECT_DOUBLE_EQ(static_cast<double>(answer.elements[0].value), want) << Name(op);
  }
}

TEST(Reference, AllowsASumNothingButItsRounding) {
  EXPECT_TRUE(Accepts(Vector(kFloat32, {1, 0x1p-24, 0x1p-55}), {}, kFloat32, 0x1.000002p0));
  EXPECT_FALSE(Accepts(Vector(kFloat32, {1, 0x1p-24, 0x1p-55}), {}, kFloat32, 1));
  EXPECT_TRUE(Accepts(Vector(kFloat64, {1, 0x1p-54}), {}, kFloat64, 1));
  EXPECT_FALSE(Accepts(Vector(kFloat64, {1, 0x1p-54}), {}, kFloat64, 1 + 0x1p-52));
}

TEST(Reference, AllowsNothingElseWhereTheResultIsExact) {
  EXPECT_FALSE(Accepts(Vector(kFloat32, {0.1, 0.1}), {.op = kVar}, kFloat32, 0x1p-149));
  EXPECT_TRUE(Accepts(Vector(kFloat32, {0.0, -0.0}), {.op = kMin}, kFloat32, -0.0));
  EXPECT_FALSE(Accepts(Vector(kFloat32, {0.0, -0.0}), {.op = kMin}, kFloat32, 0.0));
  EXPECT_FALSE(Accepts(IntegerVector(kInt64, {Int128{1} << 60, 1}), {}, kInt64, 0x1p60));
}

TEST(Reference, TellsNanFromNumbers) {
  EXPECT_TRUE(Accepts(Vector(kFloat32, {1, kNan}), {}, kFloat32, kNan));
  EXPECT_FALSE(Accepts(Vector(kFloat32, {1, kNan}), {}, kFloat32, 1));
  EXPECT_FALSE(Accepts(Vector(kFloat32, {1, 2}), {}, kFloat32, kNan));
}

TEST(Reference, RefusesTheWrongDType) {
  EXPECT_FALSE(Accepts(Vector(kFloat16, {1, 2}), {}, kFloat16, 3));
}

TEST(Reference, ScansInEitherDirection) {
  const reference::Answer answer =
      reference::Cumulate(Dense(kInt8, {2, 2}, {1, 2, 3, 4}),
                          {.dim = 0, .reverse = true, .exclusive = true})
          .value();
  EXPECT_EQ(reference::Check(answer, Dense(kInt64, {2, 2}, {3, 4, 0, 0})), absl::OkStatus());
}

}  // namespace
}  // namespace tensorreduce::tests
