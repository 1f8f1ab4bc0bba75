#include "tensor/format.h"

#include <limits>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using enum DType;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

std::string Alone(DType dtype, double value) { return Format(DenseTensor(dtype, {}, {value})); }

std::string Row(DType dtype, const std::vector<double>& values) {
  return Format(DenseTensor(dtype, {static_cast<int64_t>(values.size())}, values));
}

TEST(FormatTest, AScalarHasTheFewestDigitsThatIdentifyIt) {
  EXPECT_EQ(Alone(kFloat32, 66), "66.0");
  EXPECT_EQ(Alone(kFloat64, -0.0), "-0.0");
  EXPECT_EQ(Alone(kFloat64, 1.0 / 3), "0.3333333333333333");
  EXPECT_EQ(Alone(kFloat32, 1.0 / 3), "0.33333334");
  EXPECT_EQ(Alone(kFloat16, 1.0 / 3), "0.3333");
  EXPECT_EQ(Alone(kFloat16, 0x1p-6), "0.01563");
  EXPECT_EQ(Alone(kFloat64, -kInf), "-inf");
  EXPECT_EQ(Alone(kUint64, 0x1p63), "9223372036854775808");
  EXPECT_EQ(Alone(kBool, 1), "True");
}

TEST(FormatTest, AScalarTakesAnExponentWhereItsTypeRunsOutOfDigits) {
  EXPECT_EQ(Alone(kFloat64, 1e15), "1000000000000000.0");
  EXPECT_EQ(Alone(kFloat64, 1e16), "1e+16");
  EXPECT_EQ(Alone(kFloat32, 1.5e6), "1.5e+06");
  EXPECT_EQ(Alone(kFloat16, 65504), "6.55e+04");
  EXPECT_EQ(Alone(kFloat64, 1e-5), "1e-05");
}

TEST(FormatTest, ElementsAlign) {
  EXPECT_EQ(Row(kInt8, {-100, 5}), "[-100    5]");
  EXPECT_EQ(Row(kBool, {1, 1}), "[ True  True]");
  EXPECT_EQ(Row(kFloat32, {6, 22, 38}), "[ 6. 22. 38.]");
  EXPECT_EQ(Row(kFloat64, {-1.5, 2.0 / 3, 10}), "[-1.5         0.66666667 10.        ]");
  EXPECT_EQ(Row(kFloat64, {kNan, 1, -kInf}), "[ nan   1. -inf]");
  EXPECT_EQ(Row(kFloat64, {kNan, kInf}), "[nan inf]");
}

TEST(FormatTest, AWideRangeGivesEveryElementAnExponent) {
  EXPECT_EQ(Row(kFloat64, {1, 1000}), "[   1. 1000.]");
  EXPECT_EQ(Row(kFloat64, {0, 1, 1001}), "[0.000e+00 1.000e+00 1.001e+03]");
  EXPECT_EQ(Row(kFloat64, {1e8}), "[1.e+08]");
  EXPECT_EQ(Row(kFloat64, {1e-100, -2.5, kNan}), "[ 1.0e-100 -2.5e+000       nan]");
  EXPECT_EQ(Row(kFloat32, {1e-5, 1.0 / 3}), "[9.9999997e-06 3.3333334e-01]");
}

TEST(FormatTest, TypesThatNumPyLacksPrintAsFloat32) {
  EXPECT_EQ(Row(kFloat8E4M3FN, {448, 1.125}), "[448.      1.125]");
  EXPECT_EQ(Alone(kBFloat16, 0.1), "0.100097656");
}

TEST(FormatTest, AnEmptyTensorIsOnePairOfBrackets) {
  EXPECT_EQ(Format(CountingTensor(kFloat32, {2, 0})), "[]");
}

TEST(FormatTest, BlankLinesPartOuterDimensions) {
  EXPECT_EQ(Format(CountingTensor(kInt32, {2, 2, 2})), "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
}

TEST(FormatTest, LongRowsWrap) {
  EXPECT_EQ(Format(CountingTensor(kInt32, {1, 26})),
            "[[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n  24 25]]");
}

TEST(FormatTest, SummarizesPastAThousandElements) {
  EXPECT_EQ(Format(CountingTensor(kInt32, {1000})).find("..."), std::string::npos);
  EXPECT_EQ(Format(CountingTensor(kInt32, {1001})), "[   0    1    2 ...  998  999 1000]");
  EXPECT_EQ(Format(CountingTensor(kInt32, {1001, 1})),
            "[[   0]\n [   1]\n [   2]\n ...\n [ 998]\n [ 999]\n [1000]]");
}

TEST(FormatTest, FollowsStridesAndReadsOnlyWhatItShows) {
  Tensor tensor = CountingTensor(kInt8, {3});
  tensor.view = View::Create(kInt8, {2, 1LL << 60}, {-2, 0}, 2, 3).value();
  EXPECT_EQ(Format(tensor), "[[2 2 2 ... 2 2 2]\n [0 0 0 ... 0 0 0]]");
}

}  // namespace
}  // namespace tensorreduce
