// What a file's bytes don't say about themselves. Messages name these options by the flags given
// beside them, which are reducectl's.

#ifndef TENSORREDUCE_TENSOR_IO_READ_OPTIONS_H_
#define TENSORREDUCE_TENSOR_IO_READ_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/view.h"

namespace tensorreduce {

// For CSV and TSV. What is unset is inferred, and a file that leaves it in doubt is refused.
struct TextOptions {
  // --delimiter. A space stands for any run of spaces and tabs.
  std::optional<char> delimiter;
  // --decimal: '.' or ','. The other may then group thousands.
  std::optional<char> decimal;
  // --header, --no-header: whether the table's first row holds names.
  std::optional<bool> header;
  // --skip-lines: lines above the table, which are not looked at.
  int64_t skip_lines = 0;
  // --columns: the columns to read, in this order, by name or by number from 1. Empty means all.
  std::vector<std::string> columns;
  // --na-values: further spellings of a missing number.
  std::vector<std::string> na_values;
  // --empty nan, skip: whether rows of only delimiters, and empty last columns, hold NaNs.
  std::optional<bool> keep_empty;
  // --totals keep, skip: whether rows with a label such as "Total" are data.
  std::optional<bool> keep_totals;
  // --comments keep, skip: whether lines such as "# 2 pencil,5" in a labelled table are data.
  std::optional<bool> keep_comments;

  // Set by a caller that reduces the rows, or the columns, away, and asks for no position and
  // nothing about NaNs. Leaving empty ones out then gives what skipping their NaNs would, so
  // `keep_empty` need not be given.
  bool rows_reduced = false;
  bool columns_reduced = false;
};

struct ReadOptions {
  // --input-format: one of ReadableFormats(). Empty means by content, and then by extension.
  std::string format;
  // --dtype: of raw bytes, or of the numbers in text. Other formats must agree with it.
  std::optional<DType> dtype;
  // --shape: of raw bytes, or to reshape text. One size may be -1, for what is left; raw bytes are
  // otherwise (-1,). Other formats must agree with it.
  std::optional<Extents> shape;
  TextOptions text;
  // --max-unpacked-bytes: the most memory for what can't be mapped: a pipe, text while it is
  // decoded, its table, or one compressed or big-endian tensor.
  int64_t max_unpacked_bytes = int64_t{4} << 30;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_READ_OPTIONS_H_
