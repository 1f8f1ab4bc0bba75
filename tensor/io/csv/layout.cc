#include "tensor/io/csv/layout.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "tensor/io/csv/cell.h"
#include "tensor/io/csv/header.h"
#include "tensor/io/csv/sample.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using Rows = absl::Span<const Row>;

// Excel's first line "sep=;".
std::optional<char> DeclaredDelimiter(std::string_view text) {
  std::string_view line = absl::StripPrefix(TakeLine(text), "\"");
  if (line.size() < 5 || !absl::StartsWithIgnoreCase(line, "sep=")) return std::nullopt;
  const char delimiter = line[4];
  const bool alone = line.find_first_not_of(std::string{delimiter, '"', ' '}, 5) == line.npos;
  return alone && delimiter != '"' ? std::optional(delimiter) : std::nullopt;
}

// Where every line is also one number, as "1,234" and "1,5" are, an inferred delimiter may be none.
absl::Status CheckSingleColumn(Rows data, char delimiter, bool named,
                               std::vector<std::string>& notes) {
  const auto split = std::ranges::find_if(data, [](const Row& row) { return row.filled > 1; });
  if (split == data.end()) return absl::OkStatus();
  bool grouped = true;
  bool odd_as_columns = named;
  for (const Row& row : data) {
    const CellClass line = Classify(row.text);
    if (line.kind == CellClass::kText) return absl::OkStatus();
    grouped &= line.with_point;
    odd_as_columns |=
        row.filled != split->filled || (row.cells[1].size() > 1 && row.cells[1][0] == '0');
  }
  const std::string place = absl::StrCat(CellPlace(split->line, 0), ": ", Quoted(split->text));
  if (grouped || odd_as_columns) {
    return Invalid(place, " may be one number or ", split->filled,
                   " cells; for cells give --delimiter ",
                   delimiter == ','   ? "','"
                   : delimiter == ' ' ? "space"
                                      : "tab",
                   ", and for one number give --delimiter ';' with --decimal ',' or '.'");
  }
  notes.push_back(place + " was read as 2 cells; if it is one number, give --decimal ','");
  return absl::OkStatus();
}

absl::Status CheckOptions(const TextOptions& options) {
  if (options.decimal && *options.decimal != '.' && *options.decimal != ',') {
    return Invalid("--decimal must be '.' or ','");
  }
  const char delimiter = options.delimiter.value_or(',');
  if (absl::ascii_isalnum(delimiter) || !absl::ascii_isascii(delimiter) ||
      absl::StrContains("\"\r\n.+-", delimiter)) {
    return Invalid("--delimiter can't be ", Quoted({&delimiter, 1}));
  }
  return options.skip_lines < 0 ? Invalid("--skip-lines must be 0 or more") : absl::OkStatus();
}

}  // namespace

absl::StatusOr<TableLayout> FindLayout(std::string_view text, const TextOptions& options,
                                       std::vector<std::string>& notes) {
  TR_RETURN_IF_ERROR(CheckOptions(options));
  const std::optional<char> declared = DeclaredDelimiter(text);
  const std::optional<char> given = options.delimiter ? options.delimiter : declared;
  int64_t line = 1;
  for (; line <= std::max<int64_t>(options.skip_lines, declared.has_value()) && !text.empty();
       ++line) {
    TakeLine(text);
  }
  TableLayout layout = {
      RowReader(text, line, given ? *given : InferDelimiter(text, options.decimal))};
  const Sample sample = TakeSample(layout.body);
  TR_RETURN_IF_ERROR(sample.error);
  const Rows rows = sample.rows;
  if (rows.empty())
    return Invalid("has no rows", options.skip_lines > 0 ? " after --skip-lines" : "");
  layout.top_line = rows[0].line;

  TableStart start = options.header == true ? TableStart{1, true} : TableStart{};
  if (!options.header) {
    TR_ASSIGN_OR_RETURN(start, FindTableStart(rows, notes));
  }
  size_t first = start.data;
  if (start.header) layout.header = rows[first - 1];
  if (!given && (!layout.header || layout.header->filled == 1)) {
    const bool named = first > 0 && first < rows.size() && rows[first].blank_line == 0;
    TR_RETURN_IF_ERROR(
        CheckSingleColumn(rows.subspan(first), layout.body.delimiter(), named, notes));
  }
  for (Row passed; first > 0; --first) TR_RETURN_IF_ERROR(layout.body.Next(passed).status());
  return layout;
}

}  // namespace tensorreduce
