#include "client/arguments.h"

#include <string>
#include <string_view>

#include "absl/strings/str_split.h"
#include "client/names.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Command Parse(std::string_view line) {
  return std::get<Command>(ParseArguments(absl::StrSplit(line, ' ')).value());
}

std::string Refusal(std::string_view line) {
  return std::string(ParseArguments(absl::StrSplit(line, ' ')).status().message());
}

TEST(ArgumentsTest, EveryOpHasItsLowerCaseName) {
  EXPECT_EQ(OpNames().size(), v1::Op_MAX);
  for (const NamedValue& op : OpNames()) EXPECT_EQ(Parse(op.name + " x").reduction.op(), op.number);
  EXPECT_EQ(Parse("count_nonzero x").reduction.op(), v1::OP_COUNT_NONZERO);
  EXPECT_EQ(Parse("sum x").rpc, Rpc::kReduce);
  EXPECT_THAT(Refusal("unspecified x"), AllOf(HasSubstr("l2norm"), HasSubstr("cumsum")));
}

TEST(ArgumentsTest, AScansNameGivesItsOp) {
  const Command command = Parse("logcumsumexp x");
  EXPECT_EQ(command.rpc, Rpc::kScan);
  EXPECT_EQ(command.reduction.op(), v1::OP_LOGSUMEXP);
}

TEST(ArgumentsTest, DimsMayBeNegativeOrNone) {
  EXPECT_THAT(Parse("sum x --dim -1").reduction.dims(), ElementsAre(-1));
  EXPECT_THAT(Parse("sum --dim -1,0 x").reduction.dims(), ElementsAre(-1, 0));
  EXPECT_THAT(Parse("sum x --dim=-1,0").reduction.dims(), ElementsAre(-1, 0));
  EXPECT_TRUE(Parse("sum x --dim none").reduction.elementwise());
  EXPECT_FALSE(Parse("sum x --dim 0").reduction.elementwise());
}

TEST(ArgumentsTest, AViewKeepsItsBracketsAndCommas) {
  EXPECT_EQ(Parse("sum x --view [:,:3]").view, "[:,:3]");
}

TEST(ArgumentsTest, NamesTheOptionWhoseValueIsBad) {
  EXPECT_THAT(Refusal("sum x --dim 0,"), HasSubstr("--dim: \"0,\" is not a list"));
  EXPECT_THAT(Refusal("sum x --dim 4294967296"), HasSubstr("32-bit integers"));
  EXPECT_THAT(Refusal("sum x --dim 0 --dim 1"), HasSubstr("--dim"));
  EXPECT_THAT(Refusal("sum x --pre sin"), HasSubstr("--pre: \"sin\" is not one of abs, square"));
  EXPECT_THAT(Refusal("sum x --weight 0"), HasSubstr("--weight: \"0\" is not a finite, positive"));
  EXPECT_THAT(Refusal("var x --correction nan"), HasSubstr("not a finite number"));
  EXPECT_THAT(Refusal("sum x --backend tpu"), HasSubstr("--backend"));
  EXPECT_THAT(Refusal("sum x --server "), HasSubstr("--server: its value is empty"));
  EXPECT_THAT(Refusal("sum x --axis=0"), HasSubstr("--axis"));
}

TEST(ArgumentsTest, RefusesAnOptionThatDoesNotApply) {
  EXPECT_EQ(Refusal("sum x --reverse"), "--reverse does not apply to sum");
  EXPECT_EQ(Refusal("sum x --op max"), "--op does not apply to sum");
  EXPECT_EQ(Refusal("cumsum x --keepdim"), "--keepdim does not apply to cumsum");
  EXPECT_EQ(Refusal("cumsum x --save-state s"), "--save-state does not apply to cumsum");
  EXPECT_EQ(Refusal("merge s --view .T"), "--view does not apply to merge");
  EXPECT_EQ(Refusal("mean x --correction 0"), "--correction applies only to var, std");
  EXPECT_EQ(Refusal("max x --last-index"), "--last-index applies only to argmin, argmax");
  EXPECT_EQ(Refusal("max x --weight 2"), "--weight applies only to sum, mean, var, std");
  EXPECT_THAT(Refusal("sum x --origin 0 --full-shape 4"), HasSubstr("only to argmin, argmax"));
  EXPECT_THAT(Refusal("merge s --keepdim"), HasSubstr("needs --op with --keepdim"));
  EXPECT_THAT(Refusal("cumsum x --dim 0,1"), HasSubstr("one dimension"));
  EXPECT_THAT(Refusal("cumsum x --dim none"), HasSubstr("one dimension"));
}

TEST(ArgumentsTest, RefusesOptionsThatDisagree) {
  EXPECT_THAT(Refusal("sum x --state s --accumulator a"), HasSubstr("excludes"));
  EXPECT_THAT(Refusal("sum x --server localhost:1 --backend cpu"), HasSubstr("excludes"));
  EXPECT_THAT(Refusal("sum x --omit-output --save-state s --json"), HasSubstr("excludes"));
  EXPECT_THAT(Refusal("sum x --omit-output"), HasSubstr("requires --save-state"));
  EXPECT_THAT(Refusal("argmax x --origin 0"), HasSubstr("requires --full-shape"));
  EXPECT_THAT(Refusal("sum x -o y --save-state ./y"), HasSubstr("the same file"));
}

TEST(ArgumentsTest, PointsToAStateWhereAResultCannotBeContinued) {
  EXPECT_EQ(Refusal("mean x --accumulator a"),
            "mean can't continue from an --accumulator; use --save-state and then --state");
  EXPECT_THAT(Refusal("sum x --post log --accumulator a"), HasSubstr("--post can't continue"));
}

TEST(ArgumentsTest, OnlyMergeTakesSeveralFiles) {
  EXPECT_THAT(Parse("merge a b --op std c").files, ElementsAre("a", "b", "c"));
  EXPECT_THAT(Refusal("sum x --dim 0 1"), HasSubstr("one FILE, but got 2; the second is \"1\""));
  EXPECT_THAT(Refusal("merge"), HasSubstr("FILE is required"));
}

TEST(ArgumentsTest, HelpListsTheNamesAndExamples) {
  EXPECT_THAT(std::get<Help>(ParseArguments({"--help"}).value()).text,
              AllOf(HasSubstr("count_inf"), HasSubstr("cummax"), HasSubstr("float8_e4m3fn"),
                    HasSubstr("--keepdim"), HasSubstr("\n  reducectl sum x.npy\n")));
}

}  // namespace
}  // namespace tensorreduce
