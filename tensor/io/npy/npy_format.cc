// .npy in the table of formats.

#include "tensor/io/file_format.h"
#include "tensor/io/npy.h"
#include "tensor/io/npy/npy_header.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::StatusOr<TensorFile> Read(const SourceFile& source, const ReadOptions& options) {
  TR_ASSIGN_OR_RETURN(const NpyHeader header, ParseNpyHeader(source.bytes, options.dtype));
  TR_ASSIGN_OR_RETURN(const View view, NpyView(header, source.bytes.size()));
  const auto read = [header, file = source.bytes, limit = options.max_unpacked_bytes] {
    return NpyElements(header, file, limit);
  };
  return TensorFile{.members = {{"", view, read}}};
}

absl::StatusOr<absl::Cord> Encode(absl::Span<const NamedTensor> tensors) {
  return EncodeNpy(tensors.front().tensor);
}

}  // namespace

constinit const FileFormat kNpyFormat = {
    .name = "npy",
    .extensions = {".npy"},
    .recognize = [](std::string_view bytes) { return bytes.starts_with(kNpyMagic); },
    .read = Read,
    .encode = Encode,
};

}  // namespace tensorreduce
