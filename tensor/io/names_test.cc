// Escaping and selecting the names of members.

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/io/escape.h"
#include "tensor/io/select.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(EscapeTest, NothingInANameSteersATerminal) {
  EXPECT_EQ(EscapeForTerminal("a\x1b[2J\r\n\x7f\u009b"), R"(a\x1b[2J\x0d\x0a\x7f\x9b)");
  EXPECT_EQ(EscapeForTerminal("\u202egnp\u202c\u2066\u2069\u2028"),
            R"(\u202egnp\u202c\u2066\u2069\u2028)");
  // Stray, overlong, a surrogate, beyond U+10FFFF, and cut short.
  EXPECT_EQ(EscapeForTerminal("\x9b \xc0\x9b \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x80"),
            R"(\x9b \xc0\x9b \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x80)");
  EXPECT_EQ(EscapeForTerminal("Größe 重み 🙂 \\x1b"), "Größe 重み 🙂 \\x1b");
}

TEST(EscapeTest, ALongNameIsCutBetweenCharacters) {
  EXPECT_EQ(Quoted(std::string(119, 'a') + "éé"), "\"" + std::string(119, 'a') + "é\"...");
}

TEST(EscapeTest, ANameIsOneCellAndNoFormula) {
  EXPECT_EQ(CsvCell("h.0.weight"), "h.0.weight");
  for (const std::string name : {"=1+1", "+1", "-1", "@SUM(A1)", "＝1"})
    EXPECT_EQ(CsvCell(name), "'" + name);
  EXPECT_EQ(CsvCell(" =1"), "\"' =1\"");
  EXPECT_EQ(CsvCell("\t=1\n"), R"(\x09=1\x0a)");
  EXPECT_EQ(CsvCell("a\",=1"), R"("a"",=1")");
  EXPECT_EQ(CsvCell("a;=1"), R"("a;=1")");
}

const std::vector<std::string_view> kNames = {"w[0]", "w0", "h.1.bias", "h.1.weight"};

TEST(SelectTest, PicksEachMatchOnceInTheFilesOrder) {
  EXPECT_THAT(SelectNames(kNames, {}).value(), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(SelectNames(kNames, {"*.weight", "h.?.*", "w0"}).value(), ElementsAre(1, 2, 3));
}

TEST(SelectTest, AnExactNameIsNotAGlob) {
  EXPECT_THAT(SelectNames(kNames, {"w[0]"}).value(), ElementsAre(0));
  EXPECT_THAT(SelectNames(kNames, {"w[01]"}).value(), ElementsAre(1));
}

TEST(SelectTest, AMissOffersTheNearestNamesFirst) {
  const absl::Status status = SelectNames(kNames, {"w0", "H.1.wieght"}).status();
  EXPECT_TRUE(absl::IsNotFound(status));
  EXPECT_THAT(status.message(),
              HasSubstr(R"("H.1.wieght" matches no tensor; the file holds "h.1.weight", )"));
  EXPECT_THAT(SelectNames({""}, {"a"}).status().message(), HasSubstr("has no name"));
}

TEST(SelectTest, AsksForAChoiceWhenOnlyOneWillDo) {
  EXPECT_THAT(SelectNames(kNames, {"h*"}, true).status().message(),
              HasSubstr(R"(matches 2 tensors; pick one with --tensor: "h.1.bias", "h.1.weight")"));
  EXPECT_THAT(SelectNames({}, {}, true).status().message(), HasSubstr("no tensors"));
}

}  // namespace
}  // namespace tensorreduce
