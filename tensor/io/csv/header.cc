#include "tensor/io/csv/header.h"

#include <algorithm>
#include <functional>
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

bool HasFraction(const Row& row, size_t column) {
  return column < row.filled && row.cells[column].find_first_of(".,") != std::string_view::npos;
}

// The cells of `columns`, or none unless all are integers.
std::vector<int64_t> Integers(const Row& row, absl::Span<const size_t> columns) {
  std::vector<int64_t> run;
  for (const size_t c : columns) {
    if (c >= row.filled || !absl::SimpleAtoi(row.cells[c], &run.emplace_back())) return {};
  }
  return run;
}

// Whether the first row is one cell short of all others, as R writes a header above row names.
bool LacksCorner(Rows rows) {
  const size_t width = rows[0].cells.size() + 1;
  return std::ranges::all_of(rows.subspan(1),
                             [&](auto& row) { return row.cells.size() == width; }) &&
         std::ranges::any_of(rows, [&](auto& row) { return row.filled == width; });
}

// R quotes the names of columns and of rows, and no number.
bool QuotesOnlyNames(Rows rows) {
  const auto quotes_all = [](const Row& row) {
    return std::ranges::count(row.text, '"') >= 2 * std::ssize(row.cells);
  };
  return quotes_all(rows[0]) && rows[1].text.starts_with('"') && !quotes_all(rows[1]);
}

class HeaderFinder {
 public:
  HeaderFinder(Rows rows, std::vector<std::string>& notes) : rows_(rows), notes_(notes) {}

  absl::StatusOr<TableStart> Find() {
    TR_RETURN_IF_ERROR(FindValues());
    for (size_t at = 0;; ++at) {
      const Rows rows = rows_.subspan(at);
      if (LacksCorner(rows) && QuotesOnlyNames(rows)) return TableStart{at + 1, true, true};
      if (at == values_) {
        TR_RETURN_IF_ERROR(CheckFirstRowIsData(rows));
        return TableStart{at};
      }
      TR_ASSIGN_OR_RETURN(const bool title, IsTitle(at));
      if (!title) {
        TR_ASSIGN_OR_RETURN(const bool header, IsHeader(rows[0]));
        return TableStart{at + header, header};
      }
      notes_.push_back(
          absl::StrCat("passed over line ", rows[0].line, " as a title: ", Quoted(rows[0].text)));
    }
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
      for (size_t c = row.filled; c-- > 0;) {
        if (!HidesNumber(row.cells[c])) continue;
        return Invalid(CellPlace(row.line, c), ": ", Quoted(row.cells[c]),
                       " is not a number; mend it, or check --delimiter");
      }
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
    const bool apart = rows_[at + 1].after_blank;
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
    if (apart) return true;
    const std::string lengths =
        absl::StrCat("line ", row.line, " has ", row.filled, row.filled == 1 ? " cell" : " cells",
                     ", but line ", data.line, " has ", data.cells.size());
    const bool numbered = !IsNumber(data.text) && values_ + 1 < rows_.size() &&
                          data.cells[0] == "1" && rows_[values_ + 1].cells[0] == "2";
    if (LacksCorner(rows_.subspan(at)) && (!lone || numbered)) {
      return Invalid(lengths, ", of which the first may name the row; ",
                     HeaderAdvice(rows_[0].line, row.line));
    }
    // A header with another delimiter shows that the data was split at the wrong one.
    if (lone && row.cells[0].find_first_of(",;|\t") == std::string_view::npos) return true;
    return Invalid(lengths, "; check --delimiter, or give --skip-lines ", row.line,
                   " to pass over it");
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

  // Names and titles can hold numbers: pandas counts unnamed columns from 0, and others are headed
  // by years or wavelengths.
  absl::Status CheckFirstRowIsData(Rows rows) {
    if (rows.size() < 2) return absl::OkStatus();
    const Row& row = rows.front();
    const Rows below = rows.subspan(1);
    const bool corner = row.cells[0].empty();
    const bool labelled = Has(row, CellClass::kText);
    if (corner && (!numeric_[0] || IsText(below[0].cells[0]) || below[0].cells[0] == "0")) {
      return InDoubt(row, row.filled - 1, "may name a column, in a row without a label");
    }
    if (labelled && below[0].after_blank && (below.size() == 1 || !below[1].after_blank)) {
      return InDoubt(row, 0, "is set off by a blank line, and may start a title or a header");
    }

    std::vector<size_t> columns;
    for (size_t c = corner ? 1 : 0; c < row.filled; ++c) {
      if (!IsText(row.cells[c])) columns.push_back(c);
    }
    const auto some_fraction = [&](const Row& other) {
      return std::ranges::any_of(columns, [&](size_t c) { return HasFraction(other, c); });
    };
    const auto only_fractions = [&](const Row& other) {
      return std::ranges::all_of(columns, [&](size_t c) { return HasFraction(other, c); });
    };
    const auto only_years = [&](const Row& other) {
      const std::vector<int64_t> run = Integers(other, columns);
      return !run.empty() && std::ranges::min(run) >= 1800 && std::ranges::max(run) <= 2100;
    };
    const std::vector<int64_t> run = Integers(row, columns);
    const bool rises =
        !run.empty() && std::ranges::adjacent_find(run, std::greater_equal()) == run.end();
    const bool counts = rises && run.front() + (std::ssize(run) - 1) == run.back();
    const bool above_fractions =
        rises && row.filled > 1 && std::ranges::all_of(below, only_fractions);
    bool like_names = (counts && run[0] == 0) || (above_fractions && below.size() > 1);
    // Tables of numbers alone often have no header, so it takes more to doubt them.
    if (only_years(row)) {
      like_names |= (counts && run.size() > 1) ||
                    std::ranges::count_if(below, only_years) < (labelled ? std::ssize(below) : 1);
    }
    if (labelled && rises && run.size() > 1) {
      like_names |= (counts && run.size() > 2) || std::ranges::any_of(below, some_fraction);
    }
    if (like_names)
      return InDoubt(row, columns[0], "starts a run of numbers that may name the columns");
    if (labelled || above_fractions) {
      notes_.push_back(absl::StrCat("took line ", row.line, " for data; ",
                                    HeaderAdvice(rows_[0].line, row.line)));
    }
    return absl::OkStatus();
  }

  Rows rows_;
  std::vector<std::string>& notes_;
  size_t values_ = 0;
  std::vector<bool> numeric_;
};

}  // namespace

absl::StatusOr<TableStart> FindTableStart(Rows rows, std::optional<bool> header,
                                          std::vector<std::string>& notes) {
  if (header) return *header ? TableStart{1, true, LacksCorner(rows)} : TableStart{};
  return HeaderFinder(rows, notes).Find();
}

std::string HeaderAdvice(int64_t top_line, int64_t line) {
  return absl::StrCat("if line ", line, " holds names, give ",
                      line == top_line ? "" : absl::StrCat("--skip-lines ", line - 1, " "),
                      "--header; to pass over it, --skip-lines ", line);
}

}  // namespace tensorreduce
