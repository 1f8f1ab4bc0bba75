#include "client/cli/rendering/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/rendering/text.h"
#include "tensor/io/elements.h"
#include "tensor/io/escape.h"
#include "tensor/io/json.h"

namespace tensorreduce::cli {
namespace {

using Row = std::vector<Cell>;

// In code points.
size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

// Columns of numbers are aligned to the right.
std::string Align(const std::vector<Row>& rows) {
  const size_t columns = rows.front().size();
  std::vector<size_t> widths(columns);
  std::vector<bool> right(columns);
  for (const Row& row : rows) {
    for (size_t i = 0; i < columns; ++i) {
      widths[i] = std::max(widths[i], Width(row[i].text));
      right[i] = right[i] || row[i].is_number;
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < columns; ++i) {
      const std::string gap(widths[i] - Width(row[i].text), ' ');
      absl::StrAppend(&line, right[i] ? gap + row[i].text : row[i].text + gap, "  ");
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

std::string JsonObject(const Table& table, const Row& row) {
  std::string text = "{";
  for (size_t i = 0; i < row.size(); ++i) {
    absl::StrAppend(&text, i == 0 ? "" : ", ", JsonString(table.columns[i]), ": ", row[i].json);
  }
  return text + "}";
}

}  // namespace

Cell Cell::Text(std::string_view text) {
  return {EscapeForTerminal(text), CsvCell(text), JsonString(text)};
}

Cell Cell::Number(const std::optional<Scalar>& number) {
  if (!number) return {.is_number = true};
  const std::string exact = ExactText(*number);
  const bool rounds = number->is_float() && !number->is_nan();
  return {rounds ? absl::StrFormat("%.6g", number->ToDouble()) : exact, exact,
          JsonNumber(number->is_float() ? DType::kFloat64 : DType::kInt64, *number), true};
}

Cell Cell::Bool(bool value) {
  const std::string word = value ? "true" : "false";
  return {value ? "yes" : "no", word, word};
}

Cell Cell::Bytes(int64_t bytes) {
  Cell cell = Integer(bytes);
  cell.text = FormatBytes(bytes);
  return cell;
}

Cell Cell::Shape(absl::Span<const int64_t> shape) {
  const std::string text = shape.empty() ? "scalar" : absl::StrJoin(shape, "x");
  return {text, text, absl::StrCat("[", absl::StrJoin(shape, ", "), "]")};
}

Cell Cell::Time(absl::Time time) {
  return Text(absl::FormatTime("%Y-%m-%d%ET%H:%M:%SZ", time, absl::UTCTimeZone()));
}

TableFormat PrintedFormat(bool json, bool csv) {
  return json ? TableFormat::kJson : csv ? TableFormat::kCsv : TableFormat::kText;
}

std::string Render(const Table& table, TableFormat format) {
  std::string text;
  if (format == TableFormat::kJson) {
    for (const Row& row : table.rows) {
      absl::StrAppend(&text, text.empty() ? "\n  " : ",\n  ", JsonObject(table, row));
    }
    return absl::StrCat("[", text, text.empty() ? "]\n" : "\n]\n");
  }
  std::vector<Row> rows(1);
  for (const std::string_view column : table.columns) rows.front().push_back(Cell::Text(column));
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  if (format == TableFormat::kText) return Align(rows);
  for (const Row& row : rows) {
    absl::StrAppend(
        &text,
        absl::StrJoin(row, ",", [](std::string* line, const Cell& cell) { *line += cell.csv; }),
        "\n");
  }
  return text;
}

std::string RenderRecord(const Table& table, TableFormat format) {
  const Row& row = table.rows.front();
  if (format == TableFormat::kJson) return JsonObject(table, row) + "\n";
  if (format == TableFormat::kCsv) return Render(table, format);
  std::vector<Row> lines;
  lines.reserve(row.size());
  for (size_t i = 0; i < row.size(); ++i)
    lines.push_back({Cell::Text(table.columns[i]), {.text = row[i].text}});
  return Align(lines);
}

}  // namespace tensorreduce::cli
