// What the text of one cell holds.

#ifndef TENSORREDUCE_TENSOR_IO_CSV_CELL_H_
#define TENSORREDUCE_TENSOR_IO_CSV_CELL_H_

#include <optional>
#include <string_view>

#include "tensor/scalar.h"

namespace tensorreduce {

struct CellClass {
  enum Kind {
    kEmpty,
    // In digits.
    kNumber,
    // NaN, NA, inf and the like.
    kNonFinite,
    // true or false, which is also a likely name.
    kTruth,
    kText,
  };

  Kind kind;
  // The decimal marks with which a kNumber can be read.
  bool with_point = false;
  bool with_comma = false;
  // Whether both can, and give different values, as for 1,234.
  bool two_ways = false;
};

CellClass Classify(std::string_view cell);
inline bool IsNumber(std::string_view cell) { return Classify(cell).kind == CellClass::kNumber; }
inline bool IsText(std::string_view cell) { return Classify(cell).kind == CellClass::kText; }

struct CellValue {
  Scalar value;
  // Whether it is written as an integer, with no decimal mark or exponent.
  bool whole = false;
};

// An empty cell is NaN. Gives nullopt for text, and for a number beyond the range of float64.
std::optional<CellValue> ParseCell(std::string_view cell, char decimal);

// For kText. Whether it starts as a number does, or is a spreadsheet's error: no likely name.
bool StartsLikeNumber(std::string_view cell);
// For kText. Whether it is a number with something around it, such as "$5", "12 kg" or "1;2", and
// no label such as "run 5" or a date.
bool HidesNumber(std::string_view cell);
// As in "#DIV/0!", "#N/A", and "####" for a value wider than its column.
bool IsSpreadsheetError(std::string_view cell);
// As in "Total", "Sum:", "East total", and pandas' "All".
bool NamesTotal(std::string_view cell);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_CSV_CELL_H_
