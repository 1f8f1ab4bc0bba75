// Which columns of a table are read, and with which decimal mark.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_COLUMNS_H_
#define TENSORREDUCE_TENSOR_IO_CSV_COLUMNS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/io/csv/layout.h"
#include "tensor/io/read_options.h"

namespace tensorreduce {

struct ColumnPlan {
  int64_t rows = 0;
  // Positions at which no row holds text.
  std::vector<size_t> columns;
  char decimal = '.';
};

// Reads the whole table. Appends to `notes` for what it leaves out or settles.
absl::StatusOr<ColumnPlan> PlanColumns(const TableLayout& layout, const TextOptions& options,
                                       std::vector<std::string>& notes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_COLUMNS_H_
