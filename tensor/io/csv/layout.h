// Where the table in a text starts, how its cells are delimited, and which rows are its data.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_LAYOUT_H_
#define TENSORREDUCE_TENSOR_IO_CSV_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tensor/io/csv/rows.h"
#include "tensor/io/read_options.h"

namespace tensorreduce {

struct TableLayout {
  // Just below the titles and the header.
  RowReader body;
  std::optional<Row> header;
  // The line of the first row that isn't a comment or skipped by an option.
  int64_t top_line = 0;
  // Of the first rows: how many cells most have, and whether any starts with text.
  size_t width = 0;
  bool labelled = false;
};

// Infers what `options` leave open, and refuses a text that leaves it in doubt. Appends to `notes`
// for each line that it passes over, other than a plain header.
absl::StatusOr<TableLayout> FindLayout(std::string_view text, const TextOptions& options,
                                       std::vector<std::string>& notes);

// Visits the rows of data, until an error. An empty one may have too few cells.
absl::Status ForEachRow(const TableLayout& layout, const TextOptions& options,
                        std::vector<std::string>& notes,
                        absl::FunctionRef<absl::Status(const Row&)> visit);

// For an empty row or column that no option settles: notes it if it is `reduced` away, or refuses.
absl::Status SkipEmpty(std::string_view what, bool reduced, std::vector<std::string>& notes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_LAYOUT_H_
