#include "client/cli/options/arguments.h"

#include <string>
#include <string_view>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands/subcommand.h"
#include "client/cli/options/names.h"
#include "client/cli/options/options.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensorreduce::cli {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Command Parse(std::string_view line) {
  return std::get<Command>(ParseArguments(absl::StrSplit(line, ' ')).value());
}

std::string Refusal(std::string_view line) {
  return std::string(ParseArguments(absl::StrSplit(line, ' ')).status().message());
}

std::string HelpText(std::string_view line) {
  return std::get<Help>(ParseArguments(absl::StrSplit(line, ' ')).value()).text;
}

TEST(ArgumentsTest, EveryOpHasItsLowerCaseName) {
  EXPECT_EQ(OpNames().size(), v1::Op_MAX);
  for (const NamedValue& op : OpNames()) {
    // The later ones need options.
    if (op.number > v1::OP_MEDIAN) continue;
    EXPECT_EQ(Parse(op.name + " x").reduction.op(), op.number);
  }
  EXPECT_EQ(Parse("count_nonzero x").reduction.op(), v1::OP_COUNT_NONZERO);
  EXPECT_EQ(Parse("sum x").subcommand->name, "OP");
  EXPECT_THAT(Refusal("unspecified x"), AllOf(HasSubstr("l2norm"), HasSubstr("cumsum")));
}

TEST(ArgumentsTest, AScansNameGivesItsOp) {
  const Command command = Parse("logcumsumexp x");
  EXPECT_EQ(command.subcommand->name, "SCAN");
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
  EXPECT_THAT(Refusal("sum x --dim 0 1"), HasSubstr("takes FILE, so \"1\" is one too many"));
  EXPECT_THAT(Refusal("stats a.safetensors b.safetensors"),
              HasSubstr("one too many; for shards, give their folder"));
  EXPECT_THAT(Refusal("merge"), HasSubstr("STATE is required"));
}

TEST(ArgumentsTest, OptionsMayComeBeforeTheCommand) {
  const Command command = Parse("--server h:1 acc --id 7 add total x");
  EXPECT_EQ(command.operation, "acc add");
  EXPECT_THAT(command.names, ElementsAre("total"));
  EXPECT_THAT(command.files, ElementsAre("x"));
}

TEST(ArgumentsTest, AFileMayHaveAnyName) {
  for (const std::string name : {"-", "ls", "acc", "help", "a,b"}) {
    EXPECT_THAT(Parse("sum " + name).files, ElementsAre(name));
  }
  EXPECT_THAT(Parse("sum -- --json").files, ElementsAre("--json"));
}

TEST(ArgumentsTest, EachTensorOptionIsOnePattern) {
  const Command command = Parse("sum --tensor [ab,c] --tensor d* x");
  EXPECT_THAT(command.tensors, ElementsAre("[ab,c]", "d*"));
  EXPECT_THAT(command.files, ElementsAre("x"));
}

TEST(ArgumentsTest, AnInputOnTheServerTakesThePlaceOfTheFile) {
  EXPECT_EQ(Parse("sum --stored x --server h:1").stored, "x");
  EXPECT_THAT(Parse("put y --server-file x --server h:1").names, ElementsAre("y"));
  EXPECT_THAT(Refusal("sum y --stored x --server h:1"), HasSubstr("\"y\" was given too"));
  EXPECT_EQ(Refusal("sum --stored x"), "--stored requires --server");
  EXPECT_EQ(Refusal("sum --stored x --dtype int8 --server h:1"), "--stored excludes --dtype");
  EXPECT_EQ(Refusal("sum x --offset 8 --dtype int8"), "--offset requires --server-file");
}

TEST(ArgumentsTest, SaysWhatACommandLacks) {
  EXPECT_THAT(Refusal("put x x.npy"), HasSubstr("put needs --server"));
  EXPECT_THAT(Refusal("acc create a --server h:1"), HasSubstr("acc create needs --op"));
  EXPECT_THAT(Refusal("acc add a --server h:1"), HasSubstr("FILE is required"));
  EXPECT_EQ(Refusal("acc"), "acc needs one of create, add, get, reset, ls, rm");
  EXPECT_THAT(Refusal("acc put"), HasSubstr("\"put\" is not one of create, add"));
}

TEST(ArgumentsTest, TimesAndSizesTakeUnits) {
  EXPECT_EQ(Parse("sum x --timeout 0.5").timeout, absl::Milliseconds(500));
  EXPECT_EQ(Parse("sum x --timeout 1h30m").timeout, absl::Minutes(90));
  EXPECT_EQ(Parse("put a x --ttl 7d --server h:1").ttl, absl::Hours(168));
  for (const std::string time : {"0", "0s", "-1m", "inf", "d", "soon"}) {
    EXPECT_THAT(Refusal("sum x --timeout " + time), HasSubstr("not a finite, positive time"));
  }
  EXPECT_EQ(Parse("sum x --max-unpacked-bytes 16GiB").read.max_unpacked_bytes, int64_t{1} << 34);
  EXPECT_THAT(Refusal("sum x --max-unpacked-bytes 8388608TiB"), HasSubstr("number of bytes"));
}

TEST(HelpTest, TheOverviewListsCommandsNamesAndExamples) {
  EXPECT_THAT(HelpText("--help"),
              AllOf(HasSubstr("count_inf"), HasSubstr("cummax"), HasSubstr("acc reset NAME"),
                    HasSubstr("\n  reducectl sum x.npy\n")));
  EXPECT_THAT(HelpText("acc --help"), AllOf(HasSubstr("acc add"), Not(HasSubstr("stats"))));
}

TEST(HelpTest, ACommandsHelpListsOnlyItsOwnOptions) {
  EXPECT_THAT(HelpText("sum x --help"), AllOf(HasSubstr("--keepdim"), HasSubstr("float8_e4m3fn"),
                                              Not(HasSubstr("--reverse"))));
  EXPECT_THAT(HelpText("help acc add"), AllOf(HasSubstr("--id ID"), Not(HasSubstr("--backend"))));
}

TEST(HelpTest, EveryExampleIsAValidLineForItsCommand) {
  for (const Subcommand& subcommand : Subcommands()) {
    EXPECT_FALSE(subcommand.examples.empty());
    for (const std::string_view example : subcommand.examples) {
      const std::string line = absl::StrReplaceAll(example, {{", :", ",:"}, {" <x.bin", ""}});
      ASSERT_EQ(Refusal(line), "") << example;
      EXPECT_EQ(Parse(line).subcommand, &subcommand) << example;
    }
  }
}

TEST(HelpTest, CommandsAndOptionsNameOnlyEachOther) {
  std::vector<std::string_view> options;
  for (const OptionGroup& group : OptionGroups()) {
    for (const Option& option : group.options) options.push_back(option.syntax.name);
  }
  for (const std::string_view option : options) {
    const auto takes = [&](const Subcommand& subcommand) { return Takes(subcommand, option); };
    EXPECT_TRUE(absl::c_any_of(Subcommands(), takes)) << option;
  }
  for (const Subcommand& subcommand : Subcommands()) {
    const std::string taken = absl::StrCat(subcommand.required, " ", subcommand.options);
    for (const std::string_view option : absl::StrSplit(taken, ' ', absl::SkipEmpty())) {
      EXPECT_TRUE(absl::c_linear_search(options, option)) << option;
    }
  }
}

}  // namespace
}  // namespace tensorreduce::cli
