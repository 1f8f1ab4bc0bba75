#include "tensor/io/csv/header.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tensor/io/csv/cell.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using Rows = absl::Span<const Row>;

bool Has(const Row& row, CellClass::Kind kind) {
  return std::ranges::any_of(row.cells, [&](auto cell) { return Classify(cell).kind == kind; });
}

class HeaderFinder {
 public:
  HeaderFinder(Rows rows, std::vector<std::string>& notes) : rows_(rows), notes_(notes) {}

  absl::StatusOr<TableStart> Find() {
    TR_RETURN_IF_ERROR(FindValues());
    size_t at = 0;
    for (; at < values_; ++at) {
      TR_ASSIGN_OR_RETURN(const bool title, IsTitle(at));
      if (!title) break;
      notes_.push_back(absl::StrCat("passed over line ", rows_[at].line,
                                    " as a title: ", Quoted(rows_[at].text)));
    }
    if (at == values_) {
      TR_RETURN_IF_ERROR(CheckNumberedColumns(rows_.subspan(at)));
      return TableStart{at};
    }
    TR_ASSIGN_OR_RETURN(const bool header, IsHeader(rows_[at]));
    return TableStart{at + header, header};
  }

 private:
  // Finds the first row that is surely data, and from there the columns of numbers.
  absl::Status FindValues() {
    auto first = std::ranges::find_if(rows_, [](const Row& row) {
      return Has(row, CellClass::kNumber) || !Has(row, CellClass::kText);
    });
    if (first == rows_.end()) {
      first = std::ranges::find_if(rows_, [](const Row& row) {
        return Has(row, CellClass::kNonFinite) || Has(row, CellClass::kTruth);
      });
    }
    if (first == rows_.end()) {
      const Row& row = rows_[std::min<size_t>(1, rows_.size() - 1)];
      return Invalid("has no numbers up to line ", rows_.back().line, "; line ", row.line, " is ",
                     Quoted(row.text), "; check --delimiter, --header and --skip-lines");
    }
    values_ = first - rows_.begin();
    std::vector<bool> text;
    for (const Row& row : rows_.subspan(values_)) {
      numeric_.resize(std::max(numeric_.size(), row.filled));
      text.resize(numeric_.size());
      for (size_t c = 0; c < row.filled; ++c) {
        const CellClass::Kind kind = Classify(row.cells[c]).kind;
        if (kind == CellClass::kNumber) numeric_[c] = true;
        if (kind == CellClass::kText) text[c] = true;
      }
    }
    for (size_t c = 0; c < text.size(); ++c) numeric_[c] = numeric_[c] || !text[c];
    return absl::OkStatus();
  }

  absl::Status InDoubt(const Row& row, size_t column, std::string_view why) const {
    return Invalid(CellPlace(row.line, column), ": ", Quoted(row.cells[column]), " ", why, "; ",
                   HeaderAdvice(rows_[0].line, row.line), ", and if it is data, --no-header");
  }

  absl::StatusOr<bool> IsTitle(size_t at) const {
    const Row& row = rows_[at];
    const Row& data = rows_[values_];
    const bool apart = rows_[at + 1].blank_line != 0;
    const bool lone = row.filled == 1 && numeric_.size() > 1;
    const bool misfit = std::ranges::all_of(rows_.subspan(values_), [&](const Row& other) {
      return row.cells.size() < other.filled || row.filled > other.cells.size();
    });
    if (at + 1 < values_) return apart || lone || misfit;
    // Just above the data, it may be a damaged part of the table.
    if (!lone && !misfit) return false;
    if (StartsLikeNumber(row.cells[0]) || (!apart && lone && !numeric_[0])) {
      return InDoubt(row, 0, "may start a title or a damaged row");
    }
    // A header with another delimiter shows that the data was split at the wrong one.
    if (apart || (lone && row.cells[0].find_first_of(",;|\t") == std::string_view::npos))
      return true;
    return Invalid("line ", row.line, " has ", row.filled, row.filled == 1 ? " cell" : " cells",
                   ", but line ", data.line, " has ", data.cells.size(),
                   "; check --delimiter, or give --skip-lines ", row.line, " to pass over it");
  }

  // For a row with no number in it.
  absl::StatusOr<bool> IsHeader(const Row& row) {
    std::vector<size_t> names;
    std::optional<size_t> value;
    for (size_t c = 0; c < row.filled; ++c) {
      if (c < numeric_.size() && !numeric_[c]) continue;
      const CellClass::Kind kind = Classify(row.cells[c]).kind;
      if (kind == CellClass::kText) names.push_back(c);
      if (kind == CellClass::kNonFinite) value = c;
    }
    if (names.empty()) return false;
    if (value) return InDoubt(row, *value, "may be a name or a value");
    if (std::ranges::all_of(names, [&](size_t c) { return StartsLikeNumber(row.cells[c]); })) {
      return InDoubt(row, names[0], "may be a name or a damaged number");
    }
    if (names.size() == 1 && std::ranges::any_of(row.cells[names[0]], absl::ascii_isdigit)) {
      notes_.push_back(absl::StrCat("took line ", row.line, " for the header: ", Quoted(row.text)));
    }
    return true;
  }

  // Names can be numbers: pandas counts unnamed columns from 0, and others are headed by years.
  absl::Status CheckNumberedColumns(Rows rows) {
    const Row& row = rows.front();
    std::vector<size_t> columns;
    for (size_t c = row.cells[0].empty() ? 1 : 0; c < row.filled; ++c) {
      if (numeric_[c] && (c > 0 || Classify(row.cells[c]).kind != CellClass::kText))
        columns.push_back(c);
    }
    int start = 0;
    if (rows.size() < 2 || columns.size() + row.cells[0].empty() < 2 ||
        !absl::SimpleAtoi(row.cells[columns[0]], &start)) {
      return absl::OkStatus();
    }
    const bool years = start >= 1800 && start <= 2100 && columns.size() > 1;
    if (start != 0 && !years) return absl::OkStatus();
    for (size_t i = 0; i < columns.size(); ++i) {
      if (row.cells[columns[i]] != absl::StrCat(start + i)) return absl::OkStatus();
    }
    const bool fractions = std::ranges::any_of(columns, [&](size_t c) {
      return c < rows[1].cells.size() &&
             rows[1].cells[c].find_first_of(".,") != std::string_view::npos;
    });
    if (years || fractions || row.cells[0].empty()) {
      return InDoubt(row, columns[0], "starts a run of numbers that may name the columns");
    }
    notes_.push_back(absl::StrCat("took line ", row.line, " for data, though it counts from 0; ",
                                  HeaderAdvice(rows_[0].line, row.line)));
    return absl::OkStatus();
  }

  Rows rows_;
  std::vector<std::string>& notes_;
  size_t values_ = 0;
  std::vector<bool> numeric_;
};

}  // namespace

absl::StatusOr<TableStart> FindTableStart(Rows rows, std::vector<std::string>& notes) {
  return HeaderFinder(rows, notes).Find();
}

std::string HeaderAdvice(int64_t top_line, int64_t line) {
  return absl::StrCat("if line ", line, " holds names, give ",
                      line == top_line ? "" : absl::StrCat("--skip-lines ", line - 1, " "),
                      "--header; to pass over it, --skip-lines ", line);
}

}  // namespace tensorreduce
