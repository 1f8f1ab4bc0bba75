// Splits text into rows of cells.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_ROWS_H_
#define TENSORREDUCE_TENSOR_IO_CSV_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensorreduce {

// The limits on any row, the header included.
inline constexpr size_t kMaxCsvColumns = size_t{1} << 20;
inline constexpr size_t kMaxCsvRowBytes = size_t{64} << 20;

// The delimiter of a single column.
inline constexpr char kNoDelimiter = '\n';

struct Row {
  // Where it starts, from 1.
  int64_t line = 0;
  std::string_view text;
  // Without their quotes and surrounding spaces. A quote inside is still doubled.
  std::vector<std::string_view> cells;
  // How many cells there are up to the last that isn't empty.
  size_t filled = 0;
  // Whether it starts with "#" and is no likely row of data.
  bool comment = false;
  // In a Sample: whether a row with nothing in it lay between this one and the one before.
  bool after_blank = false;
};

// Follows RFC 4180, with lines ended by LF, CRLF or CR. A copy goes on from the same place.
class RowReader {
 public:
  // A space for `delimiter` stands for any run of spaces and tabs. A cell that is one of
  // `na_values` is given as "nan".
  RowReader(std::string_view text, int64_t first_line, char delimiter,
            absl::Span<const std::string> na_values)
      : rest_(text), line_(first_line), delimiter_(delimiter), na_values_(na_values) {}

  char delimiter() const { return delimiter_; }
  // Gives blank lines and comments too, and false at the end.
  absl::StatusOr<bool> Next(Row& row);

 private:
  bool ReadComment(Row& row) const;
  void SkipPadding();
  absl::Status ReadCells(Row& row);
  absl::StatusOr<std::string_view> ReadQuoted(size_t column);

  std::string_view rest_;
  int64_t line_;
  char delimiter_;
  absl::Span<const std::string> na_values_;
};

// Takes a line and its end from `text`, and gives the line.
std::string_view TakeLine(std::string_view& text);

// "line 3, column 2", for the cell at `index` from 0.
std::string CellPlace(int64_t line, size_t index);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_ROWS_H_
