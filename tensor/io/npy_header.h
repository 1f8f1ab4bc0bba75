// The header of a .npy file: a magic string, a version, a length and a Python dict literal.

#ifndef TENSORREDUCE_TENSOR_IO_NPY_HEADER_H_
#define TENSORREDUCE_TENSOR_IO_NPY_HEADER_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "tensor/dtype.h"
#include "tensor/view.h"

namespace tensorreduce {

// The longest dict that is read. One for a numeric array needs under 1 KiB.
inline constexpr size_t kMaxNpyHeaderBytes = size_t{64} << 10;

struct NpyHeader {
  DType dtype = DType::kBool;
  bool big_endian = false;
  bool fortran_order = false;
  // Sizes are 0 or more; their number and product are unchecked.
  Extents shape;
  // Where the elements start; at most the file's size.
  size_t data_offset = 0;
};

// Reads versions 1.0 to 3.0 from the start of `file`. Errors are INVALID_ARGUMENT.
absl::StatusOr<NpyHeader> ParseNpyHeader(const absl::Cord& file);

// Whether NumPy has this dtype. It lacks bfloat16 and the float8 types.
bool NumPyHas(DType dtype);

// A version 1.0 header for little-endian, row-major elements. Requires NumPyHas(dtype).
std::string MakeNpyHeader(DType dtype, absl::Span<const int64_t> shape);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_NPY_HEADER_H_
