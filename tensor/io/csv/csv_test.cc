// CSV and TSV as people save them.

#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/io/testing.h"

namespace tensorreduce {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using namespace std::string_literals;
using namespace std::string_view_literals;

// The shape and the elements, then " | " and each note; or the refusal.
std::string Read(std::string_view text, const TextOptions& options = {},
                 std::optional<DType> dtype = {}) {
  const absl::StatusOr<TensorFile> file = Decode("t.CSV", text, {.dtype = dtype, .text = options});
  std::string result = Contents(file);
  if (!file.ok()) return result;
  for (const std::string& note : file->notes) absl::StrAppend(&result, " | ", note);
  return result.substr(result.find('('));
}

template <typename Unit>
std::string Widened(std::basic_string_view<Unit> text, bool big_endian) {
  std::string bytes;
  for (const Unit unit : text) {
    for (size_t i = 0; i < sizeof(Unit); ++i) {
      bytes += static_cast<char>(unit >> 8 * (big_endian ? sizeof(Unit) - 1 - i : i));
    }
  }
  return bytes;
}

constexpr char kClean[] = "(2, 2) 1.5 -2 3000 4";

TEST(CsvTest, EveryWayOfSavingGivesTheCleanResult) {
  for (const std::string_view text : {
           "1.5,-2\n3000,4\n",
           "\ufeff1.5,-2\r\n3000,4",
           "a,b\r1.5,-2\r3000,4\r\x1a",
           "a\tb\n1.5\t-2\n3e3\t+4\n",
           "a|b\n1.5|-2\n3000.|4.0\n",
           "  a    b\n  1.5 \t-2 \n3000   4\n",
           "a;b\n1,5;-2\n3000;4\n",
           "a;b\n1,5;\u22122\n3\u00a0000;4\n",
           "sep=;\n1,5;-2\n3000;4\n",
           "a,b\n\"1,5\",-2\n3000,4\n",
           "a,b\n1.5,-2\n\"3,000.0\",4\n",
           "# Exported: 2024, 5\n#plain\na,b\n\n1.5,-2\n   \n# 7 more\n####\n3000,4\n\n\n",
           "\ufeff\ufeff1.5,-2\n3000,4\n",
           "\"a, \"\"b\"\"\",\"c\nd\"\n\"1.5\" , \" -2\"\n\"3000\",\"4\"\n",
           "a , b,\n 1.5 ,\t-2,\n3000, 4\u00a0,,\n",
           "true,pred\n1.5,-2\n3000,4\n",
           "mean,25th\n1.5,-2\n3000,4\n",
       }) {
    EXPECT_EQ(Read(text), kClean) << text;
  }
}

TEST(CsvTest, ReadsNamesInEachEncoding) {
  const TextOptions by_name = {.columns = {"Größe €", "🙂"}};
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(Read(Widened(u"\ufeffGröße €\t🙂\r\n1\t2\r\n"sv, big_endian), by_name), "(1, 2) 1 2");
    EXPECT_EQ(Read(Widened(U"\ufeffGröße €\t🙂\r\n1\t2\r\n"sv, big_endian), by_name), "(1, 2) 1 2");
  }
  EXPECT_EQ(Read("Größe €,🙂\n1,2", by_name), "(1, 2) 1 2");
  EXPECT_EQ(Read("\ufeffGröße €,🙂\n1,2", by_name), "(1, 2) 1 2");
  EXPECT_EQ(Read("Gr\xf6\xdf\x65 \x80;b\n1;2\n", {.columns = {"Größe €"}}), "(1, 1) 1");
}

TEST(CsvTest, DamagedTextIsRefusedWholeAndNothingIsPrinted) {
  const std::string utf16 = Widened(u"\ufeff1\n2\n"sv, false);
  const std::string utf32 = Widened(U"\ufeff1\n2\n"sv, false);
  ::testing::internal::CaptureStderr();
  for (const std::string& text : {utf16 + "3", utf16 + "\0\xd8"s, utf16 + "\0\xdc\n\0"s,
                                  utf32 + "3\0"s, utf32 + "\0\0\x11\0"s, "\ufeff1\n2\n\xf6"s,
                                  "1\n2\n\x81\n3\n"s, "1\n\xf4\x90\x80\x80"s, "\ufeff"s}) {
    EXPECT_THAT(Read(text), HasSubstr("is damaged or in an unknown encoding; save it as UTF-8"));
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  for (const std::string& text : {utf16 + "\0\0\x33\0"s, "\xf6\n2\n\0\n3"s, "\xf6\n2\n\0"s}) {
    EXPECT_THAT(Read(text), HasSubstr("line 3 has a zero byte"));
  }
}

TEST(CsvTest, Utf16WithoutAMarkIsNeitherATableNorRawBytes) {
  for (const bool big_endian : {false, true}) {
    const std::string text = Widened(u"1,2\n"sv, big_endian);
    EXPECT_THAT(Contents(Decode("t", text)), HasSubstr("UTF-16 without a byte-order mark"));
    EXPECT_THAT(Contents(Decode("t", text, {.dtype = DType::kInt64})),
                HasSubstr("may be text or raw"));
  }
}

TEST(CsvTest, ThreadsDecodeAtOnce) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] { EXPECT_EQ(Read("\x80,b\n1,2\n", {.columns = {"€"}}), "(1, 1) 1"); });
  }
}

TEST(CsvTest, PassesOverATitleAndSaysSo) {
  for (const std::string_view title :
       {"Report\n", "Report,\n,\n", "2024 sales, by region, net\n", "a; b, c\n\n"}) {
    EXPECT_THAT(Read(absl::StrCat(title, "a,b\n1.5,-2\n3000,4\n")),
                StartsWith(kClean + " | t.CSV: passed over line 1 as a title"s))
        << title;
  }
  EXPECT_THAT(Read("Report\n1.5,-2\n3000,4\n"),
              StartsWith(kClean + " | t.CSV: passed over line 1"s));
  EXPECT_THAT(Read("Report\n\nx\n1\n"), StartsWith("(1, 1) 1 | t.CSV: passed over line 1"));
  EXPECT_EQ(Read("Year,2024\n\"\n1.5,-2\n3000,4\n", {.skip_lines = 2}), kClean);
}

TEST(CsvTest, EmptyCellsAreNan) {
  EXPECT_EQ(Read(",2,\n3,NA,inf\n#N/A,n/a,-Infinity\n"), "(3, 3) nan 2 nan 3 nan inf nan nan -inf");
  EXPECT_EQ(Read("a,b\n1,\n2,\n"), "(2, 2) 1 nan 2 nan");
  EXPECT_EQ(Read("a\n1\n\"\"\n2\n"), "(3, 1) 1 nan 2");
  EXPECT_EQ(Read("x,nan,\ny,1,2\n", {.columns = {"2", "3"}}), "(2, 2) nan nan 1 2");
}

TEST(CsvTest, AsksWhetherAnEmptyRowIsPaddingOrNans) {
  const struct {
    std::string text, line, skipped, kept;
  } cases[] = {
      {"a,b\n,\n2.0,0.0\n3.0,3.0", "2", "(2, 2) 2 0 3 3", "(3, 2) nan nan 2 0 3 3"},
      {"\t\n1.5\t2.0\n", "1", "(1, 2) 1.5 2", "(2, 2) nan nan 1.5 2"},
      {"a;b\n1;2\n\n;\n;\n\n", "4", "(1, 2) 1 2", "(3, 2) 1 2 nan nan nan nan"},
      {"a,b,c\n1,2,3\n\"\",\"\"\n", "3", "(1, 3) 1 2 3", "(2, 3) 1 2 3 nan nan nan"},
      {"a b\n \n1 2\n", "2", "(1, 2) 1 2", "(2, 2) nan nan 1 2"},
      {"\n1\n\n2\n\n", "3", "(2, 1) 1 2", "(3, 1) 1 nan 2"},
  };
  for (const auto& [text, line, skipped, kept] : cases) {
    const std::string what = "t.CSV: the row on line " + line + " is empty";
    EXPECT_THAT(Read(text, {.columns_reduced = true}),
                AllOf(StartsWith(what), HasSubstr("give --empty skip or --empty nan")));
    EXPECT_THAT(Read(text, {.rows_reduced = true}), StartsWith(absl::StrCat(skipped, " | ", what)));
    EXPECT_EQ(Read(text, {.keep_empty = false}), skipped);
    EXPECT_EQ(Read(text, {.keep_empty = true, .rows_reduced = true}), kept);
  }
  EXPECT_EQ(Read("x\r\r\n1\r\r\n2\r\r\n"), "(2, 1) 1 2");
}

TEST(CsvTest, AsksWhetherAnEmptyLastColumnIsPaddingOrNans) {
  const std::string text = "1.5,2,\n3.0,4,";
  EXPECT_THAT(Read(text, {.rows_reduced = true}),
              AllOf(StartsWith("t.CSV: line 1, column 3"), HasSubstr("give --empty")));
  EXPECT_THAT(Read(text, {.columns_reduced = true}),
              StartsWith("(2, 2) 1.5 2 3 4 | t.CSV: line 1, column 3"));
  EXPECT_EQ(Read(text, {.keep_empty = false}), "(2, 2) 1.5 2 3 4");
  EXPECT_EQ(Read(text, {.keep_empty = true}), "(2, 3) 1.5 2 nan 3 4 nan");
  EXPECT_EQ(Read(text, {.columns = {"3", "2"}}), "(2, 2) nan 2 nan 4");
  EXPECT_EQ(Read("a,b\n" + text), "(2, 2) 1.5 2 3 4");
}

TEST(CsvTest, TakesFurtherSpellingsOfAMissingValue) {
  const TextOptions options = {.na_values = {"?", "***", "-999", "#DIV/0!"}};
  EXPECT_EQ(Read("?,***\n1.5,\"?\"\n#DIV/0!,?\n", options), "(3, 2) nan nan 1.5 nan nan nan");
  EXPECT_EQ(Read("a;b\n-999;-999,0\n-9,99e2;999\n", options), "(2, 2) nan nan nan 999");
  EXPECT_EQ(Read("a,b\n1,?\n2,?\n", options), "(2, 2) 1 nan 2 nan");
  for (const std::string_view text : {"a,b\n1,?\n2,?\n3,4\n", "a,b\n1,\u2014\n2,\u2014\n3,4\n"}) {
    EXPECT_THAT(Read(text), AllOf(StartsWith("t.CSV: line 2, column 2"), HasSubstr("--na-values")));
  }
}

TEST(CsvTest, AsksWhetherARowThatSumsOthersIsData) {
  const struct {
    std::string text, skipped;
  } cases[] = {
      {"k,v\na,1\nb,2\nTotal,3\n", "(2, 1) 1 2"},
      {"k,v\nTotal sales,3\na,1\nb,2\n", "(2, 1) 1 2"},
      {"k;v\na;33,3\nb;\nc;66,6\nSumme:;100\n", "(3, 1) 33.3 nan 66.6"},
      {",k,v\n0,a,1\n1,b,2\n2,All,3\n", "(2, 1) 1 2"},
      {"k,v\na,1\nb,2\nEast Total,3\nc,4\nWest Total,4\nGrand Total,7\n", "(3, 1) 1 2 4"},
      {"year,v\n2020,1\n2021,2\nTotal,3\n", "(2, 2) 2020 1 2021 2"},
  };
  for (const auto& [text, skipped] : cases) {
    EXPECT_THAT(Read(text), AllOf(StartsWith("t.CSV: line "), HasSubstr("give --totals skip")))
        << text;
    EXPECT_THAT(Read(text, {.keep_totals = false}),
                AllOf(StartsWith(skipped + " | "), HasSubstr("left out totals")));
  }
  EXPECT_THAT(Read(cases[0].text, {.keep_totals = true}), StartsWith("(3, 1) 1 2 3 | "));
  EXPECT_THAT(Read("firm,v\nShell,5\nBP,3\nTotal,4\n"),
              AllOf(StartsWith("(3, 1) 5 3 4 | "), HasSubstr("sums no other rows")));
}

TEST(CsvTest, AColumnThatIsMostlyTextIsLabels) {
  for (const std::string_view film : {"12 Monkeys", "300", "1917"}) {
    EXPECT_EQ(Read(absl::StrCat("name,score\nHeat,8.3\n", film, ",8.0\nAlien,8.5")),
              R"((3, 1) 8.3 8 8.5 | t.CSV: left out column 1 ("name"), which holds text)");
  }
}

TEST(CsvTest, LeavesOutTheRowNamesOfRAndPandas) {
  for (const std::string_view text : {
           "\"x\",\"y\"\n\"1\",2.5,4\n\"2\",3.5,6",
           "\"x\" \"y\"\n\"1\" 2.5 4\n\"2\" 3.5 6",
           "\"2019\";\"2020\"\n\"a\";2,5;4\n\"b\";3,5;6",
           "\"\",\"x\",\"y\"\n\"1\",2.5,4\n\"2\",3.5,6",
           ",,x,y\n0,0,2.5,4\n0,1,3.5,6",
       }) {
    EXPECT_THAT(Read(text), StartsWith("(2, 2) 2.5 4 3.5 6 | t.CSV: left out column")) << text;
  }
  EXPECT_EQ(Read("\"x\",\"y\"\n\"1\",2.5,4\n", {.columns = {"y"}}), "(1, 1) 4");
  EXPECT_THAT(Read("\"x\"\n\"1\" 2.5\n\"2\" 3.5\n"), StartsWith("(2, 1) 2.5 3.5 | "));
  EXPECT_THAT(Read("\"Report\"\n\"1.5\",\"-2\"\n\"3000\",\"4\"\n"), StartsWith(kClean));
}

TEST(CsvTest, AsksWhetherUnquotedRowsStartWithNames) {
  for (const auto& [text, result] : {std::pair("x,y\n1,2.5,4\n2,3.5,6", "(2, 2) 2.5 4 3.5 6"),
                                     {"x\n1 2.5\n2 3.5", "(2, 1) 2.5 3.5"}}) {
    EXPECT_THAT(Read(text), HasSubstr("may name the row; if line 1 holds names, give --header"));
    EXPECT_THAT(Read(text, {.header = true}), StartsWith(result));
  }
}

TEST(CsvTest, BlamesTheOddOne) {
  EXPECT_THAT(Read("1,2,3\n4,5\n6,7\n"), StartsWith("t.CSV: line 1, column 3: the row has 3"));
  EXPECT_THAT(Read("1,5;2,5\n3.5;4,5\n"), StartsWith(R"(t.CSV: line 2, column 1: "3.5" has a)"));
  EXPECT_THAT(Read("1.5;2.5\n3.5;4,5\n"), StartsWith(R"(t.CSV: line 2, column 2: "4,5" has a)"));
  for (const std::string_view header : {"", "city,rate\n", "city,rate in 2020\n"}) {
    EXPECT_THAT(Read(absl::StrCat(header, "\"Troy, NY\",5%\n")),
                HasSubstr(R"(column 2: "5%" is not a number)"))
        << header;
  }
}

TEST(CsvTest, LeavesOutLabelsAndSaysSo) {
  EXPECT_EQ(Read("city,x,day,ok\nNew York,1,2024-01-02,TRUE\nNA,2,02.01.2024,false\n"),
            R"((2, 2) 1 1 2 0 | t.CSV: left out columns 1 ("city"), 3 ("day"), which hold text)");
  EXPECT_EQ(Read("run 1000,5\nrun 2000,6\n", {.header = false}),
            "(2, 1) 5 6 | t.CSV: left out column 1, which holds text");
  EXPECT_THAT(Read(",a\n0,5\n1,6\n"),
              StartsWith("(2, 1) 5 6 | t.CSV: left out column 1, which has no name"));
  EXPECT_THAT(Read("a,b\nx,y\n"), HasSubstr("has no numbers"));
}

TEST(CsvTest, PicksColumnsByNameOrNumber) {
  const std::string text = "a,b,1\n5,6,7\n";
  EXPECT_EQ(Read(text, {.header = true, .columns = {"b", "1", "a", "2"}}), "(1, 4) 6 7 5 6");
  EXPECT_THAT(Read(text, {.header = true, .columns = {"4"}}),
              HasSubstr(R"(numbered 1 to 3 and named "a", "b", "1")"));
  EXPECT_THAT(Read("a,a\n1,2\n", {.columns = {"a"}}), HasSubstr("2 columns are named"));
}

TEST(CsvTest, NeverTakesADamagedRowForATitleHeaderOrComment) {
  for (const std::string_view row : {"1,x", "1O,2O", "1..5,", "1;2", "7", "nan,x", "#DIV/0!,2",
                                     "#1,2", "####,2", "$1,$2", "\"1\"2,3"}) {
    EXPECT_THAT(Read(absl::StrCat(row, "\n3.5,4\n5,6\n")),
                AllOf(StartsWith("t.CSV: line "), HasSubstr("column")))
        << row;
    EXPECT_THAT(Read(absl::StrCat("a,b\n", row, "\n3.5,4\n")), StartsWith("t.CSV: line 2, column"))
        << row;
  }
  EXPECT_THAT(Read("a,b\nkg,m\n1,2\n"), HasSubstr("line 2, column 1: \"kg\" is not a number"));
  EXPECT_THAT(Read("a\noops\n1\n"), HasSubstr("--skip-lines 2"));
  EXPECT_THAT(Read("#VALUE!\n1\n"), HasSubstr("may be a name or a damaged number"));
  EXPECT_THAT(Read("Paris,,\nRome,1,2\n"), HasSubstr("may start a title or a damaged row"));
  EXPECT_THAT(Read("about 12\n13\n"), HasSubstr("took line 1 for the header"));
}

TEST(CsvTest, NamesThePlaceOfDamage) {
  EXPECT_THAT(Read("\"a\r\nb\",c\r\n1,2\r\n3,x\x1b\r\n"),
              HasSubstr(R"(line 4, column 2: "x\x1b" is not a number)"));
  EXPECT_THAT(Read("a,b\n1,2\n3\n"),
              HasSubstr("line 3, column 2: the row has 1 cell, but line 1 has 2"));
  EXPECT_THAT(Read("a,b\n1,2\n3,4,5\n"), HasSubstr("line 3, column 3: the row has 3 cells"));
  EXPECT_THAT(Read("a,b\n1,2,3\n"), HasSubstr("line 1 has 2 cells, but line 2 has 3"));
  EXPECT_THAT(Read("a,b\n1,\"2\n"), HasSubstr("line 2, column 2: its quote is never closed"));
  EXPECT_THAT(Read("a,b\n1,12 kg\n2,5%\n"),
              HasSubstr("line 2, column 2: \"12 kg\" is not a number"));
  EXPECT_THAT(Read("id,items\n1,10|20\n"), HasSubstr("line 1 has 1 cell, but line 2 has 2"));
  EXPECT_THAT(Read("1,5 2,5\n"), HasSubstr("check --delimiter"));
  EXPECT_THAT(Read("1,2\n3,4\n\0"s), HasSubstr("line 3 has a zero byte"));
  EXPECT_THAT(Read("1e999\n"), HasSubstr("too large for float64"));
  EXPECT_THAT(Read("# nothing\n"), HasSubstr("has no rows"));
}

TEST(CsvTest, AsksWhetherAMarkIsForDecimalsOrThousands) {
  for (const std::string_view text : {"a;b\n1;1,234\n", "a;b\n1;1.234\n", "a,b\n1,\"1,234\"\n"}) {
    EXPECT_THAT(Read(text), AllOf(HasSubstr("line 2, column 2"), HasSubstr("give --decimal")))
        << text;
  }
  EXPECT_EQ(Read("1;1,234\n", {.decimal = ','}), "(1, 2) 1 1.234");
  EXPECT_EQ(Read("1;1,234\n", {.decimal = '.'}), "(1, 2) 1 1234");
  EXPECT_EQ(Read("0,125;1,234\n"), "(1, 2) 0.125 1.234");
  EXPECT_EQ(Read("1.234,5.678\n"), "(1, 2) 1.234 5.678");
  EXPECT_THAT(Read("0,5;1.234\n"), StartsWith("(1, 2) 0.5 1234 | t.CSV: line 1, column 2"));
  EXPECT_THAT(Read("1.234\n"), StartsWith("(1, 1) 1.234 | t.CSV: line 1, column 1"));
  EXPECT_THAT(Read("1,5;2.5\n"), HasSubstr("has a decimal comma, but line 1, column 2"));
  EXPECT_THAT(Read("1,5;2\n", {.decimal = '.'}), HasSubstr("is not a number with --decimal '.'"));
}

TEST(CsvTest, AsksWhetherALineIsOneNumberOrSeveral) {
  for (const std::string_view text :
       {"1,234\n2,345\n", "1 234\n", "x\n1,5\n2,5\n", "1,05\n", "1\n2,5\n"}) {
    EXPECT_THAT(Read(text), HasSubstr("may be one number or 2 cells")) << text;
  }
  EXPECT_THAT(Read("x\n1,5\n3,5\n", {.header = true}), HasSubstr("may be one number or 2 cells"));
  EXPECT_EQ(Read("a,b\n1,234\n"), "(1, 2) 1 234");
  EXPECT_EQ(Read("1,234\n", {.delimiter = ','}), "(1, 2) 1 234");
  EXPECT_EQ(Read("1,234\n", {.delimiter = ';', .decimal = '.'}), "(1, 1) 1234");
  EXPECT_EQ(Read("x\n1,5\n2\n", {.decimal = ','}), "(2, 1) 1.5 2");
  EXPECT_THAT(Read("1,2\n3,4\n"),
              StartsWith("(2, 2) 1 2 3 4 | t.CSV: line 1, column 1: \"1,2\" was read as 2"));
}

TEST(CsvTest, AsksWhetherARunOfNumbersNamesTheColumns) {
  for (const std::string_view text :
       {"0,1\n1.5,2\n", "0\n2.5\n3.5\n6.0", "0\n1\n2\n", "0,1\n5,7\n9,11", "0,1,2\n3,4,5\n",
        "2022\n1.5\n2.5\n", "land,2019,2020\nx,1,2\n", "state,2022\nOhio,-1.5\nUtah,2.5",
        "state,2022,2021\nOhio,7,8\n", "index,0\na,5\n", "city,1,2,3\nRome,7,8,9\n"}) {
    EXPECT_THAT(Read(text), HasSubstr("may name the columns; if line 1 holds names, give --header"))
        << text;
  }
  EXPECT_EQ(Read("0,1\n1.5,2\n", {.header = true}), "(1, 2) 1.5 2");
  EXPECT_EQ(Read("0,1\n1.5,2\n", {.header = false}), "(2, 2) 0 1 1.5 2");
  EXPECT_EQ(Read("0\n2.5\n3.5\n6.0", {.header = true}), "(3, 1) 2.5 3.5 6");
}

TEST(CsvTest, AsksWhetherAFirstRowUnlikeTheRestIsData) {
  for (const std::string_view text : {
           "sample,400,500,600\ns1,0.5,0.6,0.7\ns2,0.1,0.2,0.3\n",
           ",600,500,400\ns1,5,6,7\n",
           "country,2000,2010,2020\nPeru,26,29,33\n",
           "city,1,2,3\nRome,7,8,9\nOslo,1,2.5,3\n",
           "400,500,600\n0.5,0.6,0.7\n0.1,0.2,0.3\n",
           ",0\n0,5\n",
           ",7\n0,5\n1,6\n",
           "sample,400\ns1,0.5\ns2,0.1\n",
           "Sensor,7\n\nA,1.5\nB,2.5\n",
       }) {
    EXPECT_THAT(Read(text), AllOf(StartsWith("t.CSV: line 1, column"), HasSubstr("give --header"),
                                  HasSubstr("--no-header")))
        << text;
    EXPECT_THAT(Read(text, {.header = true}), StartsWith("(")) << text;
    EXPECT_THAT(Read(text, {.header = false}), StartsWith("(")) << text;
  }
}

TEST(CsvTest, SaysWhenALabelledFirstRowIsTakenForData) {
  for (const std::string_view text :
       {"Report 7\nx 2\ny 4\n", "Ann,1985\nBob,1990\n", "A,1\nB,2.5\n", "A,1\n\nB,2\n\nC,3\n"}) {
    EXPECT_THAT(Read(text), AllOf(StartsWith("("), HasSubstr("took line 1 for data; if line 1")))
        << text;
  }
}

TEST(CsvTest, ReadsNumbersAloneWithoutAWord) {
  EXPECT_EQ(Read("1,2,3\n4.5,5,6\n7,8,9.5\n"), "(3, 3) 1 2 3 4.5 5 6 7 8 9.5");
  EXPECT_EQ(Read("1,2,3\n\n4,5,6\n7,8,9\n"), "(3, 3) 1 2 3 4 5 6 7 8 9");
  EXPECT_EQ(Read("1\n2.5\n3.5\n"), "(3, 1) 1 2.5 3.5");
  EXPECT_EQ(Read("0.0\n2.5\n"), "(2, 1) 0 2.5");
  EXPECT_EQ(Read("1900\n2300\n1850\n"), "(3, 1) 1900 2300 1850");
}

TEST(CsvTest, AsksWhetherACommentThatLooksLikeALabelledRowIsData) {
  for (const std::string_view text : {
           "name,v\nA,1\n# 2 pencil,5\nB,3\n",
           "name,v\nA,1\n## pencil,5",
           "\nname,v\n# 2 pencil,5\n# more\nB,3\n",
           "\n\n# 2 pencil,5\nB,3\n",
       }) {
    EXPECT_THAT(Read(text), AllOf(StartsWith("t.CSV: line 3: "), HasSubstr("give --comments")))
        << text;
  }
  const std::string text = "name,v\nA,1\n# 2 pencil,5\n# a \"remark\", \"and\n";
  EXPECT_THAT(Read(text, {.keep_comments = true}), StartsWith("(2, 1) 1 5 | "));
  EXPECT_THAT(Read(text, {.keep_comments = false}), StartsWith("(1, 1) 1 | "));
  EXPECT_THAT(Read("name,v\nA,1\n\"# 2 pencil\",5\n"), StartsWith("(2, 1) 1 5"));
}

TEST(CsvTest, ARowOfNumbersCanBeCommentedOut) {
  EXPECT_EQ(Read("a b\n1 2\n# 7 8\n## 5 runs\n3 4\n"), "(2, 2) 1 2 3 4");
  EXPECT_EQ(Read("a\n1\n# 7\n3\n"), "(2, 1) 1 3");
}

TEST(CsvTest, ACellOfHashesIsDamage) {
  for (const std::string_view text :
       {"v,b\n1,2\n########,5\n3,4\n", "v,b\n1,2\n###,###\n", "v\n1\n########\n3\n",
        "v b\n1 2\n#### 5\n", "\n\n####,####\n1.5,2\n"}) {
    EXPECT_THAT(Read(text), StartsWith("t.CSV: line 3, column 1: \"###")) << text;
  }
  EXPECT_THAT(Read("v,b\n1,####\n"), HasSubstr("line 2, column 2"));
  EXPECT_EQ(Read("########\n## Run 5\n########\nv\n1\n"), "(1, 1) 1");
}

TEST(CsvTest, RoundsAnIntegerOnlyWhenAsked) {
  EXPECT_EQ(Read("9007199254740994\n-0\n1e-999\n"), "(3, 1) 9.0072e+15 -0 0");
  EXPECT_THAT(Read("9007199254740993\n"), HasSubstr("float64 would round; give --dtype int64"));
  EXPECT_EQ(Read("9007199254740993\n", {}, DType::kFloat64), "(1, 1) 9.0072e+15");
  const auto file =
      Decode("t.csv", "18446744073709551615.0\n", {.dtype = DType::kUint64, .shape = Extents{}});
  EXPECT_EQ(file->members.at(0).Load()->data, std::string(8, '\xff'));
  for (const std::string_view cell : {"128", "1.5", "nan"}) {
    EXPECT_THAT(Read(cell, {}, DType::kInt8), HasSubstr("doesn't fit --dtype int8"));
  }
  EXPECT_THAT(Read("70000", {}, DType::kFloat16), HasSubstr("doesn't fit --dtype float16"));
}

TEST(CsvTest, ChecksRowsBeyondThoseItInfersFrom) {
  std::string text;
  for (int i = 0; i < 1000; ++i) text += "1;2\n";
  EXPECT_THAT(Read(text + "1,5;2\n"), ::testing::EndsWith(" 1.5 2"));
  EXPECT_THAT(Read(text + "x;2\n"), HasSubstr("line 1001, column 1"));
}

TEST(CsvTest, LimitsARowAndTheWhole) {
  EXPECT_THAT(Read(std::string(1 << 20, ',') + "1", {.delimiter = ','}),
              HasSubstr("limit of 1048576 cells"));
  EXPECT_THAT(Contents(Decode("t.csv", "1\n2\n", {.max_unpacked_bytes = 15})),
              HasSubstr("decoding the text needs more"));
  EXPECT_THAT(Contents(Decode("t.csv", "1\n2", {.max_unpacked_bytes = 15})),
              HasSubstr("the table needs more"));
}

}  // namespace
}  // namespace tensorreduce
