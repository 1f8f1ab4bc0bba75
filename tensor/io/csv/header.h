// Tells a table's titles and header, which come first, from its data.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_HEADER_H_
#define TENSORREDUCE_TENSOR_IO_CSV_HEADER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tensor/io/csv/rows.h"

namespace tensorreduce {

struct TableStart {
  // The position of the first row of data.
  size_t data = 0;
  // Whether the row before it is a header. Any others are titles.
  bool header = false;
  // Whether each row starts with a name, for which the header has no cell.
  bool row_names = false;
};

// Takes a sample of one row or more, and --header. Refuses a sample in which a row may be damaged
// data, and appends to `notes` for each title and each close call.
absl::StatusOr<TableStart> FindTableStart(absl::Span<const Row> rows, std::optional<bool> header,
                                          std::vector<std::string>& notes);

// How to have `line` read as the header, or passed over, when the first row is on `top_line`.
std::string HeaderAdvice(int64_t top_line, int64_t line);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_HEADER_H_
