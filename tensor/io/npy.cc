#include "tensor/io/npy.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tensor/io/file.h"
#include "tensor/io/npy_header.h"
#include "tensor/scalar.h"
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

absl::Cord SwapBytes(const absl::Cord& data, int width) {
  std::string bytes(data);
  for (auto at = bytes.begin(); at != bytes.end(); at += width) std::reverse(at, at + width);
  return absl::Cord(std::move(bytes));
}

// The view's elements in row-major order, as `stored`: their own dtype, or float32.
absl::Cord PackElements(const Tensor& tensor, DType stored) {
  const View& view = tensor.view;
  const int64_t width = SizeOf(view.dtype());
  if (stored == view.dtype() && view.strides() == View::Dense(stored, view.shape()).strides()) {
    return tensor.data.Subcord(view.offset() * width, view.size() * width);
  }
  absl::Cord data = tensor.data;
  const char* const buffer = data.Flatten().data();
  std::string packed(view.size() * SizeOf(stored), '\0');
  char* out = packed.data();
  view.ForEachOffset([&](int64_t at) {
    if (stored == view.dtype()) {
      out = std::copy_n(buffer + at * width, width, out);
    } else {
      const auto x = static_cast<float>(Scalar::Load(view.dtype(), buffer + at * width).ToDouble());
      std::memcpy(out, &x, sizeof x);
      out += sizeof x;
    }
  });
  return absl::Cord(std::move(packed));
}

}  // namespace

absl::StatusOr<Tensor> DecodeNpy(const absl::Cord& file) {
  TR_ASSIGN_OR_RETURN(const NpyHeader header, ParseNpyHeader(file));
  absl::Cord data = file;
  data.RemovePrefix(header.data_offset);
  const auto bytes = static_cast<int64_t>(data.size());
  TR_RETURN_IF_ERROR(CheckDataSize(header, bytes));
  const Extents strides = header.fortran_order ? ColumnMajorStrides(header.shape) : Extents();
  TR_ASSIGN_OR_RETURN(View view, View::Create(header.dtype, header.shape, strides, 0, bytes));
  if (header.big_endian && SizeOf(header.dtype) > 1) data = SwapBytes(data, SizeOf(header.dtype));
  return Tensor{std::move(view), std::move(data)};
}

absl::Cord EncodeNpy(const Tensor& tensor) {
  const DType stored = NumPyHas(tensor.view.dtype()) ? tensor.view.dtype() : DType::kFloat32;
  absl::Cord file(MakeNpyHeader(stored, tensor.view.shape()));
  file.Append(PackElements(tensor, stored));
  return file;
}

absl::StatusOr<Tensor> ReadNpy(const std::string& path) {
  TR_ASSIGN_OR_RETURN(const absl::Cord file, ReadFile(path));
  absl::StatusOr<Tensor> tensor = DecodeNpy(file);
  if (tensor.ok()) return tensor;
  return absl::Status(tensor.status().code(), absl::StrCat(path, ": ", tensor.status().message()));
}

absl::Status WriteNpy(const std::string& path, const Tensor& tensor) {
  return WriteFile(path, EncodeNpy(tensor));
}

}  // namespace tensorreduce
