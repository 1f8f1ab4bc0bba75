#include "tensor/io/csv/survey.h"

#include <algorithm>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tensor/io/csv/cell.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// Every row must reach as far as any row is filled.
class WidthCheck {
 public:
  size_t width() const { return longest_.cells; }

  absl::Status Add(const Row& row) {
    if (row.cells.size() < longest_.cells) return Mismatch({row.line, row.cells.size()}, longest_);
    if (row.filled > shortest_.cells) return Mismatch({row.line, row.filled}, shortest_);
    if (row.filled > longest_.cells) longest_ = {row.line, row.filled};
    if (row.cells.size() < shortest_.cells) shortest_ = {row.line, row.cells.size()};
    return absl::OkStatus();
  }

 private:
  struct Width {
    int64_t line;
    size_t cells;
  };

  static absl::Status Mismatch(Width row, Width earlier) {
    return Invalid(CellPlace(row.line, std::min(row.cells, earlier.cells)), ": the row has ",
                   row.cells, row.cells == 1 ? " cell" : " cells", ", but line ", earlier.line,
                   " has ", earlier.cells, "; mend it, or check --delimiter and --skip-lines");
  }

  Width longest_ = {0, 0};
  Width shortest_ = {0, std::numeric_limits<size_t>::max()};
};

void AddCell(int64_t line, std::string_view cell, ColumnSurvey& column) {
  const auto keep = [&](Example& example) {
    if (!example) example = {line, cell};
  };
  const CellClass found = Classify(cell);
  if (found.kind == CellClass::kText) {
    keep(column.text);
    if (!column.label && !HidesNumber(cell)) keep(column.label);
  } else if (found.kind == CellClass::kNumber) {
    keep(column.number);
    if (!found.with_comma) keep(column.needs_point);
    if (!found.with_point) keep(column.needs_comma);
    if (found.two_ways)
      keep(absl::StrContains(cell, '.') ? column.two_ways_point : column.two_ways_comma);
  }
}

bool NamesTotal(std::string_view cell) {
  constexpr std::string_view kWords[] = {"total", "totals", "grand total",
                                         "sum",   "summe",  "gesamt"};
  cell = absl::StripSuffix(cell, ":");
  return std::ranges::any_of(kWords, [&](auto word) { return absl::EqualsIgnoreCase(cell, word); });
}

}  // namespace

absl::StatusOr<TableSurvey> SurveyTable(const TableLayout& layout,
                                        std::vector<std::string>& notes) {
  TableSurvey table;
  WidthCheck widths;
  if (layout.header) {
    TR_RETURN_IF_ERROR(widths.Add(*layout.header));
    table.columns.resize(widths.width());
    for (size_t c = 0; c < widths.width(); ++c) {
      table.columns[c].name = absl::StrReplaceAll(layout.header->cells[c], {{"\"\"", "\""}});
    }
  }
  int64_t gap = 0;
  int64_t comment = 0;
  Example last_label;
  RowReader reader = layout.body;
  for (Row row;;) {
    TR_ASSIGN_OR_RETURN(const bool more, reader.Next(row));
    if (comment == 0) comment = row.row_like_comment;
    if (!more) break;
    TR_RETURN_IF_ERROR(widths.Add(row));
    table.columns.resize(widths.width());
    for (size_t c = 0; c < row.filled; ++c) AddCell(row.line, row.cells[c], table.columns[c]);
    if (table.rows++ == 0) {
      table.first_line = row.line;
    } else if (gap == 0 && (row.blank_had_cells || row.cells.size() == 1)) {
      gap = row.blank_line;
    }
    last_label = {row.line, row.cells[0]};
  }
  if (comment != 0) {
    notes.push_back(absl::StrCat("passed over comments that look like rows, as on line ", comment,
                                 "; if one is data, put its first cell in quotes"));
  }
  if (gap != 0) {
    notes.push_back(
        absl::StrCat("passed over blank rows, as on line ", gap, "; write nan for missing values"));
  }
  if (table.rows > 1 && NamesTotal(last_label.text)) {
    notes.push_back(absl::StrCat("line ", last_label.line, " is labelled ", Quoted(last_label.text),
                                 " but counts as data; --view '[:-1]' leaves it out"));
  }
  return table;
}

}  // namespace tensorreduce
