// What reducectl shows: messages, tables and progress.

#include <cmath>
#include <sstream>

#include "client/cli/rendering/bars.h"
#include "client/cli/rendering/progress_line.h"
#include "client/cli/rendering/table.h"
#include "client/cli/rendering/text.h"
#include "gtest/gtest.h"
#include "tensor/testing.h"

namespace tensorreduce::cli {
namespace {

TEST(TextTest, AMessageEscapesControlsAndKeepsOtherText) {
  EXPECT_EQ(MessageLine("a\n\x1b[2J\u009b \"é°\""), "reducectl: a\\x0a\\x1b[2J\\x9b \"é°\"\n");
}

TEST(TextTest, BytesHaveAUnitAndNoExponent) {
  EXPECT_EQ(FormatBytes(0), "0 B");
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(1536), "1.5 KiB");
  EXPECT_EQ(FormatBytes(INT64_MAX), "8 EiB");
}

TEST(BarsTest, OneOutlierShowsAndCloseEdgesDiffer) {
  EXPECT_EQ(RenderBars(DenseTensor(DType::kInt64, {3}, {1000, 0, 1}),
                       DenseTensor(DType::kFloat64, {4}, {0, 1, 1.0001, 2})),
            "[     0,      1)  1000  ████████████████████████████████████████\n"
            "[     1, 1.0001)     0\n"
            "[1.0001,      2]     1  ▏\n");
}

const Table kTable = {{"name", "shape", "x"},
                      {{Cell::Text("=é\n"), Cell::Shape({3, 4}), Cell::Float(-1.0 / 3)},
                       {Cell::Text("a,\"b"), Cell::Shape({}), Cell::Float(-INFINITY)},
                       {Cell::Text("c"), Cell::Shape({0}), Cell::Number(std::nullopt)}}};

TEST(TableTest, TextAlignsWordsLeftAndNumbersRight) {
  EXPECT_EQ(Render(kTable, TableFormat::kText),
            "name    shape           x\n"
            "=é\\x0a  3x4     -0.333333\n"
            "a,\"b    scalar       -inf\n"
            "c       0               -\n");
}

TEST(TableTest, CsvDisarmsNamesAndLeavesNumbers) {
  EXPECT_EQ(Render(kTable, TableFormat::kCsv),
            "name,shape,x\n'=é\\x0a,3x4,-0.3333333333333333\n\"a,\"\"b\",scalar,-inf\nc,0,\n");
}

TEST(TableTest, JsonIsAListOfObjects) {
  EXPECT_EQ(Render({kTable.columns, {kTable.rows[1], kTable.rows[2]}}, TableFormat::kJson), R"([
  {"name": "a,\"b", "shape": [], "x": "-Infinity"},
  {"name": "c", "shape": [0], "x": null}
]
)");
  EXPECT_EQ(Render({kTable.columns}, TableFormat::kJson), "[]\n");
}

const absl::Time kStart = absl::UnixEpoch();
constexpr Progress kQuarter = {.sent_bytes = 1 << 20, .total_send_bytes = 4 << 20};

TEST(ProgressLineTest, AShortCallShowsNothing) {
  std::ostringstream terminal;
  ProgressLine(&terminal, kStart).Update(kQuarter, kStart + absl::Milliseconds(400));
  EXPECT_EQ(terminal.str(), "");
}

TEST(ProgressLineTest, ALongCallThatMovesLittleShowsNothing) {
  std::ostringstream terminal;
  ProgressLine(&terminal, kStart)
      .Update({.received_bytes = 34, .total_receive_bytes = 34}, kStart + absl::Seconds(5));
  EXPECT_EQ(terminal.str(), "");
}

TEST(ProgressLineTest, ALongCallIsDrawnSeldomAndErased) {
  std::ostringstream terminal;
  {
    ProgressLine line(&terminal, kStart);
    line.Update(kQuarter, kStart + absl::Seconds(2));
    line.Update(kQuarter, kStart + absl::Seconds(2.05));
  }
  EXPECT_EQ(terminal.str(),
            "\r\x1b[K[#####               ]  25%  1 MiB of 4 MiB, 512 KiB/s\r\x1b[K");
}

}  // namespace
}  // namespace tensorreduce::cli
