// The header of a .npy file: a magic string, a version, a length and a Python dict literal.

#ifndef TENSORREDUCE_TENSOR_IO_NPY_NPY_HEADER_H_
#define TENSORREDUCE_TENSOR_IO_NPY_NPY_HEADER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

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
  // The file gives only the width, and `dtype` is the caller's.
  bool untyped = false;
  // Never of one-byte elements.
  bool big_endian = false;
  bool fortran_order = false;
  // Sizes are 0 or more; their number and product are unchecked.
  Extents shape;
  // Where the elements start; at most the file's size.
  size_t data_offset = 0;
};

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Where the elements start, from a file's first 12 bytes.
absl::StatusOr<int64_t> NpyHeaderSize(const absl::Cord& file);

// Reads versions 1.0 to 3.0 from the start of `file`. Errors are INVALID_ARGUMENT. `untyped` is the
// type of elements that NumPy has no name for, such as ml_dtypes' bfloat16, which is saved as
// "<V2".
absl::StatusOr<NpyHeader> ParseNpyHeader(const absl::Cord& file,
                                         std::optional<DType> untyped = std::nullopt);

// The view of the elements, if `file_size` is what the header calls for.
absl::StatusOr<View> NpyView(const NpyHeader& header, int64_t file_size);

// The elements that follow `header` in `file`, little-endian: shared if they are so already, and
// otherwise a copy of at most `max_copied_bytes`. Requires that NpyView succeeds.
absl::StatusOr<absl::Cord> NpyElements(const NpyHeader& header, const absl::Cord& file,
                                       int64_t max_copied_bytes);

// Whether NumPy has this dtype. It lacks bfloat16 and the float8 types.
bool NumPyHas(DType dtype);
// The dtype itself, or float32, which holds those exactly.
inline DType NumPyStorage(DType dtype) { return NumPyHas(dtype) ? dtype : DType::kFloat32; }

// A version 1.0 header for little-endian, row-major elements. Requires NumPyHas(dtype).
std::string MakeNpyHeader(DType dtype, absl::Span<const int64_t> shape);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_NPY_NPY_HEADER_H_
