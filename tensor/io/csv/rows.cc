#include "tensor/io/csv/rows.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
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

bool StartsWithError(std::string_view line, char delimiter) {
  return IsSpreadsheetError(Trim(line.substr(0, line.find(delimiter))));
}

}  // namespace

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line(text.begin(), std::ranges::find_if(text, EndsLine));
  text.remove_prefix(line.size());
  if (!absl::ConsumePrefix(&text, "\r\n") && !text.empty()) text.remove_prefix(1);
  return line;
}

std::string CellPlace(int64_t line, size_t index) {
  return absl::StrCat("line ", line, ", column ", index + 1);
}

RowReader::Likeness RowReader::CompareWithLastRow(std::string_view line) const {
  Row row;
  if (!RowReader(line, line_, delimiter_).ReadCells(row).ok()) return {};
  return {.fits = row.filled <= last_cells_ && row.cells.size() >= last_filled_,
          .has_number = std::ranges::any_of(
              row.cells, [](auto cell) { return Classify(cell).kind == CellClass::kNumber; })};
}

bool RowReader::IsRowLike(std::string_view comment) const {
  if (delimiter_ != ' ' && StartsWithError(comment, delimiter_)) {
    return CompareWithLastRow(comment).fits;
  }
  comment.remove_prefix(std::min(comment.find_first_not_of("# "), comment.size()));
  const Likeness likeness = CompareWithLastRow(comment);
  return likeness.fits && likeness.has_number;
}

// "#N/A,2", "#1,2" and "####,2" may be data, and so are not comments. "# 1,2" is one.
bool RowReader::AtComment() const {
  std::string_view text = rest_;
  while (absl::ConsumePrefix(&text, " ")) {
  }
  if (!text.starts_with('#')) return false;
  const std::string_view line = TakeLine(text);
  if (line.starts_with("# ")) return true;
  if (line.starts_with("##")) {
    if (!StartsWithError(line, delimiter_)) return true;
    const Likeness likeness = CompareWithLastRow(line);
    if (delimiter_ == ' ') return !(likeness.fits && likeness.has_number);
    return !likeness.has_number &&
           !(likeness.fits && (last_cells_ > 1 || delimiter_ == kNoDelimiter));
  }
  bool first = true;
  for (const std::string_view part : absl::StrSplit(line, delimiter_)) {
    const std::string_view cell =
        Trim(absl::StripSuffix(absl::StripPrefix(Trim(part), "\""), "\""));
    if (first && IsSpreadsheetError(cell)) return false;
    // Words apart by spaces are a sentence, whatever numbers are in it.
    if (delimiter_ == ' ') break;
    if (Classify(cell).kind == CellClass::kNumber) return false;
    first = false;
  }
  return true;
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
    row.cells.push_back(Trim(cell));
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
  row.blank_line = 0;
  row.blank_had_cells = false;
  row.row_like_comment = 0;
  std::string_view comment;
  int64_t comment_line = 0;
  const auto check_comment = [&] {
    if (row.row_like_comment == 0 && IsRowLike(comment)) row.row_like_comment = comment_line;
  };
  while (!rest_.empty()) {
    if (AtComment()) {
      comment = TakeLine(rest_);
      comment_line = line_++;
      check_comment();
      continue;
    }
    TR_RETURN_IF_ERROR(ReadCells(row));
    TakeLine(rest_);
    ++line_;
    // This is how a single column shows an empty cell.
    if (row.text == "\"\"") row.filled = 1;
    if (row.filled > 0) {
      last_cells_ = row.cells.size();
      last_filled_ = row.filled;
      // Above the first row, there was none to compare it with.
      if (comment_line != 0) check_comment();
      return true;
    }
    row.blank_line = row.line;
    row.blank_had_cells |= row.cells.size() > 1;
  }
  return false;
}

}  // namespace tensorreduce
