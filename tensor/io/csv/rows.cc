#include "tensor/io/csv/rows.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "tensor/io/csv/cell.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr std::string_view kNoBreakSpace = "\u00a0";

bool EndsLine(char c) { return c == '\n' || c == '\r'; }

std::string_view Trim(std::string_view text) {
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, kNoBreakSpace) || absl::ConsumeSuffix(&text, kNoBreakSpace));
  return text;
}

}  // namespace

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line(text.begin(), std::ranges::find_if(text, EndsLine));
  text.remove_prefix(line.size());
  // Python's csv module doubles the CR on Windows.
  if (text.starts_with("\r\r\n")) text.remove_prefix(1);
  if (!absl::ConsumePrefix(&text, "\r\n") && !text.empty()) text.remove_prefix(1);
  return line;
}

std::string CellPlace(int64_t line, size_t index) {
  return absl::StrCat("line ", line, ", column ", index + 1);
}

// "#N/A,2", "#1,2" and "####,2" may be data, and so are not comments. "# 1,2" is one.
bool RowReader::ReadComment(Row& row) const {
  std::string_view text = rest_;
  while (absl::ConsumePrefix(&text, " ")) {
  }
  if (!text.starts_with('#')) return false;
  const std::string_view line = TakeLine(text);
  // A comment may hold a stray quote, at which its cells end.
  RowReader(line, line_, delimiter_, na_values_).ReadCells(row).IgnoreError();
  if (line.starts_with("# ")) return true;
  if (!row.cells[0].starts_with('#')) return false;
  const auto others = absl::MakeSpan(row.cells).subspan(1);
  const bool banner = line.starts_with("##");
  // Words apart by spaces are a sentence, whatever numbers are in it.
  const bool spaced = delimiter_ == ' ';
  if (!IsSpreadsheetError(row.cells[0]))
    return banner || spaced || absl::c_none_of(others, IsNumber);
  return banner && (row.filled == 1 || (spaced && !absl::c_all_of(others, IsNumber)));
}

void RowReader::SkipPadding() {
  while (!rest_.empty() && (rest_[0] == ' ' || (rest_[0] == '\t' && delimiter_ != '\t'))) {
    rest_.remove_prefix(1);
  }
}

absl::StatusOr<std::string_view> RowReader::ReadQuoted(size_t column) {
  size_t end = rest_.find('"', 1);
  while (end != rest_.npos && rest_.substr(end).starts_with("\"\"")) end = rest_.find('"', end + 2);
  if (end == rest_.npos) return Invalid(CellPlace(line_, column), ": its quote is never closed");
  const std::string_view cell = rest_.substr(1, end - 1);
  rest_.remove_prefix(end + 1);
  const size_t unpadded = rest_.size();
  SkipPadding();
  const bool delimited =
      delimiter_ == ' ' ? rest_.size() < unpadded : rest_.starts_with(delimiter_);
  if (!delimited && !rest_.empty() && !EndsLine(rest_[0])) {
    return Invalid(CellPlace(line_, column), ": text follows the closing quote of ", Quoted(cell));
  }
  for (size_t i = 0; i < cell.size(); ++i)
    line_ += EndsLine(cell[i]) && !cell.substr(i).starts_with("\r\n");
  return cell;
}

absl::Status RowReader::ReadCells(Row& row) {
  const std::string_view start = rest_;
  const char other = delimiter_ == ' ' ? '\t' : delimiter_;
  row.line = line_;
  row.cells.clear();
  row.filled = 0;
  while (true) {
    SkipPadding();
    std::string_view cell;
    if (rest_.starts_with('"')) {
      TR_ASSIGN_OR_RETURN(cell, ReadQuoted(row.cells.size()));
    } else {
      cell = {rest_.begin(), std::ranges::find_if(rest_, [&](char c) {
                return c == delimiter_ || c == other || EndsLine(c);
              })};
      rest_.remove_prefix(cell.size());
      SkipPadding();
    }
    cell = Trim(cell);
    row.cells.push_back(absl::c_linear_search(na_values_, cell) ? "nan" : cell);
    if (!row.cells.back().empty()) row.filled = row.cells.size();
    row.text = start.substr(0, start.size() - rest_.size());
    if (row.cells.size() > kMaxCsvColumns || row.text.size() > kMaxCsvRowBytes) {
      return absl::ResourceExhaustedError(absl::StrCat("line ", row.line,
                                                       " is past a row's limit of ", kMaxCsvColumns,
                                                       " cells and ", kMaxCsvRowBytes, " bytes"));
    }
    if (rest_.empty() || EndsLine(rest_[0])) break;
    if (delimiter_ != ' ') rest_.remove_prefix(1);
  }
  row.text = Trim(row.text);
  return absl::OkStatus();
}

absl::StatusOr<bool> RowReader::Next(Row& row) {
  if (rest_.empty()) return false;
  const bool indented = rest_[0] == ' ';
  row.comment = ReadComment(row);
  if (!row.comment) TR_RETURN_IF_ERROR(ReadCells(row));
  TakeLine(rest_);
  ++line_;
  // This is how a single column shows an empty cell.
  if (row.text == "\"\"") row.filled = 1;
  // Where spaces delimit, a line of them is a row of empty cells.
  if (row.filled == 0 && indented && delimiter_ == ' ') row.cells.resize(2);
  return true;
}

}  // namespace tensorreduce
