#include "tensor/io/csv/columns.h"

#include <algorithm>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensor/io/csv/header.h"
#include "tensor/io/csv/survey.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using Columns = std::vector<size_t>;

struct Found {
  Example example;
  size_t column = 0;

  // As in: line 3, column 2: "1,234"
  std::string Describe() const {
    return absl::StrCat(CellPlace(example.line, column), ": ", Quoted(example.text));
  }
};

// The earliest example of a kind among `columns`.
std::optional<Found> First(const TableSurvey& table, const Columns& columns,
                           Example ColumnSurvey::* kind) {
  std::optional<Found> first;
  for (const size_t c : columns) {
    const Example& example = table.columns[c].*kind;
    if (example && (!first || example.line < first->example.line)) first = {example, c};
  }
  return first;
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
  for (size_t c = 0; c < table.columns.size(); ++c) {
    const ColumnSurvey& column = table.columns[c];
    // pandas and R write their rows' numbers first, under no name.
    if (c == 0 && column.name.empty() && table.columns.size() > 1 &&
        !table.columns[1].name.empty()) {
      notes.emplace_back(
          "left out column 1, which has no name and so labels the rows; --columns picks others");
    } else if (column.label && !column.number) {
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
  const std::optional<Found> point = First(table, columns, &ColumnSurvey::needs_point);
  const std::optional<Found> comma = First(table, columns, &ColumnSurvey::needs_comma);
  if (point && comma) {
    return Invalid(comma->Describe(), " has a decimal comma, but ", point->Describe(),
                   " has a decimal point; mend one, or choose others with --columns");
  }
  const std::optional<Found> like_point = First(table, columns, &ColumnSurvey::two_ways_point);
  const std::optional<Found> like_comma = First(table, columns, &ColumnSurvey::two_ways_comma);
  if (point || comma) {
    if (const std::optional<Found>& grouped = point ? like_comma : like_point) {
      notes.push_back(absl::StrCat(grouped->Describe(), " was read as thousands, to agree with ",
                                   (point ? point : comma)->Describe()));
    }
    return point ? '.' : ',';
  }
  // Semicolons delimit where the comma is the decimal mark, and points group thousands.
  if (like_comma || (like_point && delimiter == ';')) {
    return Invalid(
        (like_comma ? like_comma : like_point)->Describe(),
        " may have a decimal mark or a thousands mark; give --decimal ',' or --decimal '.'");
  }
  if (like_point && delimiter != ',') {
    notes.push_back(like_point->Describe() +
                    " was read with a decimal point; for thousands, give --decimal ','");
  }
  return '.';
}

}  // namespace

absl::StatusOr<ColumnPlan> PlanColumns(const TableLayout& layout, const TextOptions& options,
                                       std::vector<std::string>& notes) {
  TR_ASSIGN_OR_RETURN(const TableSurvey table, SurveyTable(layout, notes));
  ColumnPlan plan = {.rows = table.rows};
  for (const std::string& wanted : options.columns) {
    TR_ASSIGN_OR_RETURN(plan.columns.emplace_back(), FindColumn(table, wanted));
  }
  if (options.columns.empty()) plan.columns = DefaultColumns(table, notes);
  if (plan.columns.empty()) {
    return Invalid("has no column of numbers, from line ", table.first_line,
                   " on; check --delimiter");
  }
  if (const std::optional<Found> text = First(table, plan.columns, &ColumnSurvey::text)) {
    return Invalid(text->Describe(),
                   " is not a number; mend it, choose others with --columns, or check --delimiter",
                   text->example.line == table.first_line
                       ? "; " + HeaderAdvice(layout.top_line, table.first_line)
                       : "");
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
