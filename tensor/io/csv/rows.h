// Splits text into rows of cells.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_ROWS_H_
#define TENSORREDUCE_TENSOR_IO_CSV_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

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
  // The line of a blank row just above, or 0; and whether that had delimiters, as in ",,".
  int64_t blank_line = 0;
  bool blank_had_cells = false;
  // The line of a comment just above that has a number and as many cells as a row, or 0.
  int64_t row_like_comment = 0;
};

// Follows RFC 4180, with lines ended by LF, CRLF or CR. Passes over blank rows and comments. A copy
// goes on from the same place.
class RowReader {
 public:
  // A space for `delimiter` stands for any run of spaces and tabs.
  RowReader(std::string_view text, int64_t first_line, char delimiter)
      : rest_(text), line_(first_line), delimiter_(delimiter) {}

  char delimiter() const { return delimiter_; }
  // Gives false at the end, where `row` still tells what was passed over.
  absl::StatusOr<bool> Next(Row& row);

 private:
  // Whether a line has as many cells as the last row, and a number among them.
  struct Likeness {
    bool fits = false;
    bool has_number = false;
  };

  Likeness CompareWithLastRow(std::string_view line) const;
  bool IsRowLike(std::string_view comment) const;
  bool AtComment() const;
  void SkipPadding();
  absl::Status ReadCells(Row& row);
  absl::StatusOr<std::string_view> ReadQuoted(size_t column);

  std::string_view rest_;
  int64_t line_;
  char delimiter_;
  // Of the last row, or 0 before the first.
  size_t last_cells_ = 0;
  size_t last_filled_ = 0;
};

// Takes a line and its end from `text`, and gives the line.
std::string_view TakeLine(std::string_view& text);

// "line 3, column 2", for the cell at `index` from 0.
std::string CellPlace(int64_t line, size_t index);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_ROWS_H_
