// Where the table in a text starts, and how its cells are delimited.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_LAYOUT_H_
#define TENSORREDUCE_TENSOR_IO_CSV_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/io/csv/rows.h"
#include "tensor/io/read_options.h"

namespace tensorreduce {

struct TableLayout {
  // At the first row of data.
  RowReader body;
  std::optional<Row> header;
  // The line of the first row that isn't a comment or skipped by an option.
  int64_t top_line = 0;
};

// Infers what `options` leave open, and refuses a text that leaves it in doubt. Appends to `notes`
// for each line that it passes over, other than a plain header.
absl::StatusOr<TableLayout> FindLayout(std::string_view text, const TextOptions& options,
                                       std::vector<std::string>& notes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_LAYOUT_H_
