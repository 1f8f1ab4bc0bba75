#include "tensor/io/csv/columns.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tensor/io/csv/cell.h"
#include "tensor/io/csv/header.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using Columns = std::vector<size_t>;

// The first cell of some kind, and how many there are.
struct Example {
  int64_t line = std::numeric_limits<int64_t>::max();
  size_t column = 0;
  std::string_view text;
  int64_t count = 0;

  void Add(const Example& other) {
    if (other.line < line) *this = {other.line, other.column, other.text, count};
    count += other.count;
  }
  explicit operator bool() const { return count > 0; }
  // As in: line 3, column 2: "1,234"
  std::string Describe() const { return absl::StrCat(CellPlace(line, column), ": ", Quoted(text)); }
};

struct ColumnSurvey {
  std::string name;
  Example number, text;
  // Whether some text hides no number, and whether some such text is more than punctuation.
  bool has_label = false;
  bool has_word = false;
  // Numbers that only one decimal mark can read, and those that each reads differently: "1.234"
  // and "1,234".
  Example needs_point, needs_comma, two_ways_point, two_ways_comma;

  void Add(const Example& cell) {
    const CellClass found = Classify(cell.text);
    if (found.kind == CellClass::kNumber) {
      number.Add(cell);
      if (!found.with_comma) needs_point.Add(cell);
      if (!found.with_point) needs_comma.Add(cell);
      if (found.two_ways)
        (absl::StrContains(cell.text, '.') ? two_ways_point : two_ways_comma).Add(cell);
    } else if (found.kind == CellClass::kText) {
      text.Add(cell);
      if (has_word || HidesNumber(cell.text)) return;
      const bool dash = cell.text >= "\u2010" && cell.text <= "\u2015";
      has_label = true;
      has_word = !dash && !std::ranges::all_of(cell.text, absl::ascii_ispunct);
    }
  }
};

struct TableSurvey {
  int64_t rows = 0;
  int64_t first_line = 0;
  // Up to the last with a name or a value. Every row must reach that far.
  std::vector<ColumnSurvey> columns;
  // The row that is filled furthest, and the one that ends first.
  struct Width {
    int64_t line;
    size_t cells;
  } longest = {0, 0}, shortest = {0, std::numeric_limits<size_t>::max()};

  absl::Status Fit(const Row& row, size_t usual_width) {
    if (row.filled > longest.cells) longest = {row.line, row.filled};
    if (row.cells.size() < shortest.cells) shortest = {row.line, row.cells.size()};
    columns.resize(longest.cells);
    if (longest.cells <= shortest.cells) return absl::OkStatus();
    const auto [odd, other] =
        shortest.cells < usual_width ? std::pair(shortest, longest) : std::pair(longest, shortest);
    return Invalid(CellPlace(odd.line, shortest.cells), ": the row has ", odd.cells,
                   odd.cells == 1 ? " cell" : " cells", ", but line ", other.line, " has ",
                   other.cells, "; mend it, or check --delimiter and --skip-lines");
  }

  Example Among(const Columns& some, Example ColumnSurvey::* kind) const {
    Example all;
    for (const size_t c : some) all.Add(columns[c].*kind);
    return all;
  }
};

absl::StatusOr<TableSurvey> Survey(const TableLayout& layout, const TextOptions& options,
                                   std::vector<std::string>& notes) {
  TableSurvey table;
  if (layout.header) TR_RETURN_IF_ERROR(table.Fit(*layout.header, layout.width));
  for (size_t c = 0; c < table.columns.size(); ++c) {
    table.columns[c].name = absl::StrReplaceAll(layout.header->cells[c], {{"\"\"", "\""}});
  }
  TR_RETURN_IF_ERROR(ForEachRow(layout, options, notes, [&](const Row& row) -> absl::Status {
    if (table.rows++ == 0) table.first_line = row.line;
    if (row.filled > 0) TR_RETURN_IF_ERROR(table.Fit(row, layout.width));
    for (size_t c = 0; c < row.filled; ++c) table.columns[c].Add({row.line, c, row.cells[c], 1});
    return absl::OkStatus();
  }));
  // Where there is a header, a column of NaNs would have a name.
  const size_t width = table.columns.size();
  if (layout.header || width == 0 || width == table.shortest.cells) return table;
  if (options.keep_empty == true || !options.columns.empty()) {
    table.columns.resize(table.shortest.cells);
  } else if (!options.keep_empty) {
    TR_RETURN_IF_ERROR(SkipEmpty(CellPlace(table.first_line, width) + ": the column",
                                 options.columns_reduced, notes));
  }
  return table;
}

absl::StatusOr<size_t> FindColumn(const TableSurvey& table, const std::string& wanted) {
  const std::vector<ColumnSurvey>& all = table.columns;
  const auto count = wanted.empty() ? 0 : std::ranges::count(all, wanted, &ColumnSurvey::name);
  if (count == 1) return std::ranges::find(all, wanted, &ColumnSurvey::name) - all.begin();
  if (count > 1)
    return Invalid(count, " columns are named ", Quoted(wanted), "; give --columns a number");
  if (size_t number = 0; absl::SimpleAtoi(wanted, &number) && number >= 1 && number <= all.size()) {
    return number - 1;
  }
  std::vector<std::string_view> names;
  for (const ColumnSurvey& column : all) {
    if (!column.name.empty()) names.push_back(column.name);
  }
  return Invalid("--columns names ", Quoted(wanted), ", but the columns are numbered 1 to ",
                 all.size(), names.empty() ? " and have no names" : " and named ",
                 QuotedList(names));
}

// All but the labels.
Columns DefaultColumns(const TableSurvey& table, std::vector<std::string>& notes) {
  constexpr size_t kMostNoted = 6;
  Columns columns;
  std::vector<std::string> labels;
  // pandas and R write their rows' names or numbers first, under no name.
  const auto named = std::ranges::find_if(table.columns, [](auto& c) { return !c.name.empty(); });
  const size_t index = named == table.columns.end() ? 0 : named - table.columns.begin();
  if (index > 0) {
    notes.push_back(
        absl::StrCat("left out column ", index, ", which has no name and so labels the rows",
                     index > 1 ? ", like those before it" : "", "; --columns picks others"));
  }
  for (size_t c = index; c < table.columns.size(); ++c) {
    const ColumnSurvey& column = table.columns[c];
    const bool mostly_text = column.has_word && column.text.count > column.number.count;
    if (mostly_text || (column.has_label && !column.number)) {
      labels.push_back(column.name.empty() ? absl::StrCat(c + 1)
                                           : absl::StrCat(c + 1, " (", Quoted(column.name), ")"));
    } else {
      columns.push_back(c);
    }
  }
  if (const size_t count = labels.size(); count > 0) {
    labels.resize(std::min(count, kMostNoted));
    notes.push_back(
        absl::StrCat("left out column", count > 1 ? "s " : " ", absl::StrJoin(labels, ", "),
                     count > kMostNoted ? absl::StrCat(" and ", count - kMostNoted, " more") : "",
                     count > 1 ? ", which hold text" : ", which holds text"));
  }
  return columns;
}

absl::StatusOr<char> InferDecimal(const TableSurvey& table, const Columns& columns, char delimiter,
                                  std::vector<std::string>& notes) {
  const Example point = table.Among(columns, &ColumnSurvey::needs_point);
  const Example comma = table.Among(columns, &ColumnSurvey::needs_comma);
  if (point && comma) {
    std::string odd = comma.Describe() + " has a decimal comma";
    std::string usual = point.Describe() + " has a decimal point";
    if (point.count < comma.count) std::swap(odd, usual);
    return Invalid(odd, ", but ", usual, "; mend one, or choose others with --columns");
  }
  const Example like_point = table.Among(columns, &ColumnSurvey::two_ways_point);
  const Example like_comma = table.Among(columns, &ColumnSurvey::two_ways_comma);
  if (point || comma) {
    if (const Example& grouped = point ? like_comma : like_point) {
      notes.push_back(absl::StrCat(grouped.Describe(), " was read as thousands, to agree with ",
                                   (point ? point : comma).Describe()));
    }
    return point ? '.' : ',';
  }
  // Semicolons delimit where the comma is the decimal mark, and points group thousands.
  if (like_comma || (like_point && delimiter == ';')) {
    return Invalid(
        (like_comma ? like_comma : like_point).Describe(),
        " may have a decimal mark or a thousands mark; give --decimal ',' or --decimal '.'");
  }
  if (like_point && delimiter != ',') {
    notes.push_back(like_point.Describe() +
                    " was read with a decimal point; for thousands, give --decimal ','");
  }
  return '.';
}

}  // namespace

absl::StatusOr<ColumnPlan> PlanColumns(const TableLayout& layout, const TextOptions& options,
                                       std::vector<std::string>& notes) {
  TR_ASSIGN_OR_RETURN(const TableSurvey table, Survey(layout, options, notes));
  ColumnPlan plan = {.rows = table.rows};
  for (const std::string& wanted : options.columns) {
    TR_ASSIGN_OR_RETURN(plan.columns.emplace_back(), FindColumn(table, wanted));
  }
  if (options.columns.empty()) plan.columns = DefaultColumns(table, notes);
  if (plan.columns.empty()) {
    return Invalid("has no column of numbers, from line ", table.first_line,
                   " on; check --delimiter");
  }
  if (const Example text = table.Among(plan.columns, &ColumnSurvey::text)) {
    const std::string place = text.Describe() + " is not a number; ";
    if (NamesTotal(text.text)) return Invalid(place, "give --totals skip to leave its row out");
    return Invalid(
        place,
        "mend it, list it in --na-values, choose others with --columns, or check --delimiter",
        text.line == table.first_line ? "; " + HeaderAdvice(layout.top_line, text.line) : "");
  }
  if (options.decimal) {
    plan.decimal = *options.decimal;
  } else {
    TR_ASSIGN_OR_RETURN(plan.decimal,
                        InferDecimal(table, plan.columns, layout.body.delimiter(), notes));
  }
  return plan;
}

}  // namespace tensorreduce
