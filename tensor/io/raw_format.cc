// Little-endian, row-major elements with no header.

#include "tensor/io/errors.h"
#include "tensor/io/file_format.h"
#include "tensor/io/mapping.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::StatusOr<TensorFile> Read(const Source& source, const ReadOptions& options) {
  if (!options.dtype) {
    return Invalid(
        "isn't .npy, .npz, .safetensors or text; for raw bytes, give --dtype and --shape");
  }
  const DType dtype = *options.dtype;
  const auto size = static_cast<int64_t>(source.bytes.size());
  if (size % SizeOf(dtype) != 0) {
    return Invalid("its ", size, " bytes aren't a whole number of ", Name(dtype), " elements");
  }
  TR_ASSIGN_OR_RETURN(const Extents shape,
                      FitShape(options.shape.value_or(Extents{-1}), size / SizeOf(dtype)));
  const auto read = [bytes = source.bytes] { return Transient(bytes); };
  return TensorFile{.members = {{"", View::Dense(dtype, shape), read}}};
}

}  // namespace

constinit const FileFormat kRawFormat = {
    .name = "raw", .extensions = {".raw", ".bin"}, .read = Read};

}  // namespace tensorreduce
