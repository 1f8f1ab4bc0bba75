#include "bench/cases.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorreduce::bench {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kColumns[] = "name\top\tdtype\tbase_shape\tview\tdims\tpre\n";

absl::StatusOr<Case> Parse(const std::string& row, int64_t shrink = 1) {
  return ParseCases(kColumns + row, shrink).value().at(0).spec;
}

TEST(ParseCases, ReadsAViewItsDimsAndPre) {
  const Case spec = Parse("a\tabsmax\tbf16\t4,6,8\t[::2,:,1:]\t-1,0\trsqrt").value();
  EXPECT_EQ(spec.op, Op::kAbsMax);
  EXPECT_FALSE(spec.scan);
  EXPECT_EQ(spec.pre, Function::kRsqrt);
  EXPECT_EQ(spec.view.dtype(), DType::kBFloat16);
  EXPECT_THAT(spec.view.shape(), ElementsAre(2, 6, 7));
  EXPECT_EQ(spec.view.offset(), 1);
  EXPECT_THAT(spec.dims, ElementsAre(0, 2));
}

TEST(ParseCases, KnowsScansByTheirCommandNames) {
  const Case spec = Parse("a\tlogcumsumexp\te4m3\t9\t-\tall").value();
  EXPECT_EQ(spec.op, Op::kLogSumExp);
  EXPECT_TRUE(spec.scan);
  EXPECT_THAT(spec.dims, ElementsAre(0));
}

TEST(ParseCases, ShrinksTheFirstLargestDimBeforeSlicing) {
  EXPECT_THAT(Parse("a\tsum\tu8\t3,64,64\t[:,1:]\tall", 4)->view.shape(), ElementsAre(3, 15, 64));
  EXPECT_THAT(Parse("a\tsum\tu8\t5\t-\tall", 100)->view.shape(), ElementsAre(1));
}

TEST(ParseCases, TakesColumnsInAnyOrderAndSkipsComments) {
  const std::vector<NamedCase> cases =
      ParseCases(
          "# note\r\ndims\tview\tbase_shape\tdtype\top\tname\r\n\r\n1\t.T\t2,3\tf32\tmin\ta\r\n")
          .value();
  ASSERT_EQ(cases.size(), 1);
  EXPECT_EQ(cases[0].name, "a");
  EXPECT_THAT(cases[0].spec.value().view.shape(), ElementsAre(3, 2));
}

TEST(ParseCases, NamesWhatIsWrongInARow) {
  for (const auto& [row, message] : {
           std::pair{"a\tmedian\tf32\t4\t-\tall", "op 'median'"},
           {"a\tsum\tf128\t4\t-\tall", "dtype 'f128'"},
           {"a\tsum\tf32\t4,0\t-\tall", "base_shape '4,0'"},
           {"a\tsum\tf32\t4294967296,4294967296\t-\tall", "too large"},
           {"a\tsum\tf32\t4\t[4:]\tall", "no elements"},
           {"a\tsum\tf32\t4\t-\t1", "rank 1"},
           {"a\tsum\tf32\t4\t-\t0,-1", "repeats"},
           {"a\tsum\tf32\t4\t-", "dims ''"},
           {"a\tsum\tf32", "base_shape ''"},
           {"a\tsum\tf32\t4\t-\tall\ttanh", "pre 'tanh'"},
           {"a\tcumsum\tf32\t4,4\t-\tall", "one dim"},
           {"a\tcumsum\tf32\t4\t-\t0\texp", "with a scan"},
       }) {
    EXPECT_THAT(Parse(row).status().message(), HasSubstr(message));
  }
}

TEST(ParseCases, RefusesAFileWithoutAColumn) {
  EXPECT_THAT(ParseCases("name\top\n").status().message(), HasSubstr("'dtype'"));
  EXPECT_FALSE(ParseCases("").ok());
}

TEST(ParseCases, EscapesNames) {
  EXPECT_EQ(ParseCases(kColumns + std::string("\x1b[2J\tsum")).value().at(0).name, "\\033[2J");
}

}  // namespace
}  // namespace tensorreduce::bench
