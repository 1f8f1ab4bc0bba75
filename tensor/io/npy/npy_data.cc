// The part of npy_header.h that concerns the bytes after the header.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/io/errors.h"
#include "tensor/io/npy/npy_header.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::Status CheckDataSize(const NpyHeader& header, int64_t actual) {
  const std::string array =
      absl::StrCat("shape ", ShapeToString(header.shape), " of ", Name(header.dtype));
  const std::optional<int64_t> count = ElementCount(header.shape);
  int64_t needed = 0;
  if (!count || __builtin_mul_overflow(*count, SizeOf(header.dtype), &needed)) {
    return absl::InvalidArgumentError(
        absl::StrCat("damaged .npy header: ", array, " has 2^63 bytes or more"));
  }
  if (actual == needed) return absl::OkStatus();
  // NumPy ignores extra bytes, but a reduction of part of the data would pass for the whole.
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: %s needs %d bytes of data, but the file has %d",
      actual < needed ? "truncated" : "damaged, or more than one array", array, needed, actual));
}

Extents ColumnMajorStrides(const Extents& shape) {
  Extents strides = RowMajorStrides(Extents(shape.rbegin(), shape.rend()));
  std::ranges::reverse(strides);
  return strides;
}

}  // namespace

absl::StatusOr<View> NpyView(const NpyHeader& header, int64_t file_size) {
  if (header.shape.size() > kMaxRank) {
    return Invalid("its shape has ", header.shape.size(), " dimensions; the most is ", kMaxRank);
  }
  const int64_t bytes = file_size - static_cast<int64_t>(header.data_offset);
  TR_RETURN_IF_ERROR(CheckDataSize(header, bytes));
  const Extents strides = header.fortran_order ? ColumnMajorStrides(header.shape) : Extents();
  return View::Create(header.dtype, header.shape, strides, 0, bytes);
}

absl::StatusOr<absl::Cord> NpyElements(const NpyHeader& header, const absl::Cord& file,
                                       int64_t max_copied_bytes) {
  absl::Cord data = Transient(file.Subcord(header.data_offset, file.size()));
  if (!header.big_endian) return data;
  TR_RETURN_IF_ERROR(CheckUnpackedSize("the big-endian tensor", data.size(), max_copied_bytes));
  const int width = SizeOf(header.dtype);
  TR_ASSIGN_OR_RETURN(std::string bytes, ReadUnchanged(data, [&]() -> absl::StatusOr<std::string> {
                        return std::string(data);
                      }));
  for (auto at = bytes.begin(); at != bytes.end(); at += width) std::reverse(at, at + width);
  return absl::Cord(std::move(bytes));
}

}  // namespace tensorreduce
