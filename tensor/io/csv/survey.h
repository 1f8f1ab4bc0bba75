// One pass over a table, which checks its shape and finds what each column holds.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_SURVEY_H_
#define TENSORREDUCE_TENSOR_IO_CSV_SURVEY_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/io/csv/layout.h"

namespace tensorreduce {

// The first cell of some kind in a column.
struct Example {
  // 0 if there is none.
  int64_t line = 0;
  std::string_view text;

  explicit operator bool() const { return line != 0; }
};

struct ColumnSurvey {
  std::string name;
  Example number;
  Example text;
  // Text that hides no number.
  Example label;
  // Numbers that only one decimal mark can read, and those that each reads differently: "1.234"
  // and "1,234".
  Example needs_point;
  Example needs_comma;
  Example two_ways_point;
  Example two_ways_comma;
};

struct TableSurvey {
  int64_t rows = 0;
  int64_t first_line = 0;
  // Without the empty, unnamed columns that delimiters at the ends of rows make.
  std::vector<ColumnSurvey> columns;
};

// Refuses rows of different lengths. Appends to `notes` for rows that may be meant otherwise.
absl::StatusOr<TableSurvey> SurveyTable(const TableLayout& layout, std::vector<std::string>& notes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_SURVEY_H_
