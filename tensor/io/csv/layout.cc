#include "tensor/io/csv/layout.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "tensor/io/csv/cell.h"
#include "tensor/io/csv/header.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using Rows = absl::Span<const Row>;

// The first rows of a text, from which its delimiter and header are inferred.
struct Sample {
  // Up to 256, and fewer if they are long. None is a comment or has nothing in it.
  std::vector<Row> rows;
  // What ended the sample early.
  absl::Status error;
};

Sample TakeSample(RowReader reader) {
  constexpr size_t kEnoughBytes = 1 << 20;
  constexpr size_t kMostRows = 256;
  constexpr size_t kFewestRows = 4;
  Sample sample;
  size_t bytes = 0;
  for (Row row; sample.rows.size() < (bytes < kEnoughBytes ? kMostRows : kFewestRows);) {
    const absl::StatusOr<bool> more = reader.Next(row);
    sample.error = more.status();
    if (!more.value_or(false)) break;
    row.after_blank |= row.filled == 0;
    if (row.comment || row.filled == 0) continue;
    bytes += row.text.size();
    sample.rows.push_back(std::exchange(row, {}));
  }
  return sample;
}

struct Fit {
  // The bytes of the cells that hold values, in rows of several cells and of one.
  size_t split = 0;
  size_t unsplit = 0;
  bool splits = false;
  bool quotes_fit = false;
  // Whether some row holds both numbers and text.
  bool mixed = false;
};

Fit Try(std::string_view text, char delimiter, const TextOptions& options) {
  const Sample sample = TakeSample(RowReader(text, 1, delimiter, options.na_values));
  Fit fit = {.quotes_fit = sample.error.ok()};
  for (const Row& row : sample.rows) {
    fit.splits |= row.cells.size() > 1;
    bool words = false;
    size_t bytes = 0;
    for (const std::string_view cell : row.cells) {
      if (IsText(cell)) {
        words = true;
      } else {
        bytes += cell.size();
      }
    }
    (row.cells.size() > 1 ? fit.split : fit.unsplit) += bytes;
    fit.mixed |= words && bytes > 0;
  }
  return fit;
}

// The one of tab, ; | and , that leaves the most numbers whole. Failing those a space, and then
// kNoDelimiter.
char InferDelimiter(std::string_view text, const TextOptions& options) {
  char best = kNoDelimiter;
  char any = kNoDelimiter;
  size_t most = 0;
  for (const char delimiter : {'\t', ';', '|', ','}) {
    const Fit fit = Try(text, delimiter, options);
    if (fit.splits && any == kNoDelimiter) any = delimiter;
    if (fit.split > most) {
      best = delimiter;
      most = fit.split;
    }
  }
  const Fit alone = Try(text, kNoDelimiter, options);
  if (best == ',' && options.decimal == ',' && alone.unsplit >= most) return kNoDelimiter;
  // Labels hold spaces too often for those to compete, except as padding mixed with tabs.
  const Fit spaced = Try(text, ' ', options);
  if (best == '\t' && spaced.split > most && !spaced.mixed) return ' ';
  if (best != kNoDelimiter) return best;
  if (any != kNoDelimiter && !spaced.quotes_fit) return any;
  if (spaced.split > spaced.unsplit) return ' ';
  // With no values, the header's delimiter gives the best message.
  return alone.unsplit > 0 ? kNoDelimiter : any;
}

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
                   " cells; for cells give --delimiter '",
                   delimiter == '\t' ? "tab" : std::string{delimiter},
                   "', and for one number give --delimiter ';' with --decimal ',' or '.'");
  }
  notes.push_back(place + " was read as 2 cells; if it is one number, give --decimal ','");
  return absl::OkStatus();
}

size_t UsualWidth(Rows rows) {
  const auto width = [](const Row& row) { return row.cells.size(); };
  const auto alike = [&](const Row& row) { return std::ranges::count(rows, width(row), width); };
  return width(*std::ranges::max_element(rows, {}, alike));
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
  // Editors double a byte-order mark, DOS ended a file so, and blank lines at the end hold no cell.
  while (absl::ConsumePrefix(&text, "\ufeff")) {
  }
  text = text.substr(0, text.find_last_not_of("\r\n\x1a") + 1);
  const std::optional<char> declared = DeclaredDelimiter(text);
  const std::optional<char> given = options.delimiter ? options.delimiter : declared;
  int64_t line = 1;
  for (; line <= std::max<int64_t>(options.skip_lines, declared.has_value()) && !text.empty();
       ++line) {
    TakeLine(text);
  }
  const char delimiter = given ? *given : InferDelimiter(text, options);
  TableLayout layout = {RowReader(text, line, delimiter, options.na_values)};
  const Sample sample = TakeSample(layout.body);
  TR_RETURN_IF_ERROR(sample.error);
  const Rows rows = sample.rows;
  if (rows.empty())
    return Invalid("has no rows", options.skip_lines > 0 ? " after --skip-lines" : "");
  layout.top_line = rows[0].line;

  TR_ASSIGN_OR_RETURN(const TableStart start, FindTableStart(rows, options.header, notes));
  const Rows data = rows.subspan(start.data);
  if (start.header) layout.header = rows[start.data - 1];
  if (!given && (!layout.header || layout.header->filled == 1)) {
    const bool named = start.data > 0 && !data.empty() && !data[0].after_blank;
    TR_RETURN_IF_ERROR(CheckSingleColumn(data, delimiter, named, notes));
  }
  if (start.row_names) {
    layout.header->cells.emplace(layout.header->cells.begin());
    ++layout.header->filled;
  }
  layout.width = UsualWidth(rows.subspan(start.data - start.header));
  layout.labelled = std::ranges::any_of(data, [](const Row& row) { return IsText(row.cells[0]); });
  for (Row passed; start.data > 0 && passed.line < rows[start.data - 1].line;) {
    TR_RETURN_IF_ERROR(layout.body.Next(passed).status());
  }
  return layout;
}

absl::Status SkipEmpty(std::string_view what, bool reduced, std::vector<std::string>& notes) {
  notes.push_back(absl::StrCat(
      what, " is empty and was left out, with any like it; --empty nan reads them as NaN"));
  if (reduced) return absl::OkStatus();
  return Invalid(what, " is empty, and may be padding or NaNs; give --empty skip or --empty nan");
}

absl::Status ForEachRow(const TableLayout& layout, const TextOptions& options,
                        std::vector<std::string>& notes,
                        absl::FunctionRef<absl::Status(const Row&)> visit) {
  bool seen_empty = false;
  bool seen_total = false;
  RowReader reader = layout.body;
  for (Row row;;) {
    TR_ASSIGN_OR_RETURN(const bool more, reader.Next(row));
    if (!more) return absl::OkStatus();
    // In a single column, an empty cell is saved as a blank line, and a narrow one as ###.
    const bool one_cell = layout.width == 1 && row.line > layout.top_line;
    if (row.comment && !(one_cell && IsSpreadsheetError(row.text))) {
      if (!layout.labelled || row.cells.size() != layout.width || options.keep_comments == false ||
          std::ranges::none_of(row.cells, IsNumber)) {
        continue;
      }
      if (!options.keep_comments) {
        return Invalid("line ", row.line, ": ", Quoted(row.text),
                       " may be a comment or a row; give --comments skip or --comments keep");
      }
    }
    if (row.filled == 0 && row.cells.size() == 1 && !one_cell) continue;
    if (row.filled == 0 && options.keep_empty != true) {
      if (options.keep_empty == false || std::exchange(seen_empty, true)) continue;
      TR_RETURN_IF_ERROR(
          SkipEmpty(absl::StrCat("the row on line ", row.line), options.rows_reduced, notes));
    } else if (options.keep_totals == false && std::ranges::any_of(row.cells, NamesTotal)) {
      if (std::exchange(seen_total, true)) continue;
      notes.push_back(absl::StrCat("left out totals, the first on line ", row.line));
    } else {
      TR_RETURN_IF_ERROR(visit(row));
    }
  }
}

}  // namespace tensorreduce
