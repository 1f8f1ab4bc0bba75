// Rows with named columns, as aligned text, CSV or JSON.
//
//   const Table table = {{"name", "bytes"}, {{Cell::Text("x"), Cell::Bytes(48)}}};
//   out << Render(table, TableFormat::kCsv);

#ifndef TENSORREDUCE_CLIENT_CLI_RENDERING_TABLE_H_
#define TENSORREDUCE_CLIENT_CLI_RENDERING_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "tensor/scalar.h"

namespace tensorreduce::cli {

// One value in each format. By default there is none.
struct Cell {
  // From anywhere: it can't drive a terminal, be a formula or break the format.
  static Cell Text(std::string_view text);
  // Floats have six digits as text, and all of them otherwise.
  static Cell Number(const std::optional<Scalar>& number);
  static Cell Integer(int64_t number) { return Number(Scalar::Integer(number)); }
  static Cell Float(double number) { return Number(Scalar::Float(number)); }
  static Cell Bool(bool value);
  // With a unit as text.
  static Cell Bytes(int64_t bytes);
  // "3x4" or "scalar", and a list in JSON.
  static Cell Shape(absl::Span<const int64_t> shape);
  // RFC 3339, in UTC.
  static Cell Time(absl::Time time);

  std::string text = "-";
  std::string csv = "";
  std::string json = "null";
  bool is_number = false;
};

struct Table {
  std::vector<std::string_view> columns;
  std::vector<std::vector<Cell>> rows = {};
};

enum class TableFormat : uint8_t { kText, kCsv, kJson };

// What --json and --csv ask for.
TableFormat PrintedFormat(bool json, bool csv);

// JSON is a list of objects, one on each line.
std::string Render(const Table& table, TableFormat format);
// For a table of one row. Text has a line for each column, and JSON is one object.
std::string RenderRecord(const Table& table, TableFormat format);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_RENDERING_TABLE_H_
