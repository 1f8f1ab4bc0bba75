// Little-endian, row-major elements with no header.

#include "tensor/io/bytes/mapping.h"
#include "tensor/io/errors.h"
#include "tensor/io/file_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// Only --input-format brings such a file here.
absl::Status CheckHasNoHeader(const SourceFile& source) {
  for (const FileFormat* format : {&kNpyFormat, &kSafetensorsFormat, &kNpzFormat}) {
    // The other two signatures are short enough for numbers to spell them.
    if (format->recognize(source.flat()) &&
        (format == &kNpyFormat || format->read(source, {}).ok())) {
      return Invalid("is a ", format->extensions[0],
                     " file, whose header would be taken for elements; leave out --input-format");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorFile> Read(const SourceFile& source, const ReadOptions& options) {
  TR_RETURN_IF_ERROR(CheckHasNoHeader(source));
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
