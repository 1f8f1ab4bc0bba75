// .npy in the table of formats.

#include <optional>
#include <utility>

#include "tensor/io/errors.h"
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

absl::StatusOr<std::vector<MemberRange>> Locate(const absl::Cord& start, int64_t file_size,
                                                std::optional<DType> untyped) {
  TR_ASSIGN_OR_RETURN(const NpyHeader header, ParseNpyHeader(start, untyped));
  TR_ASSIGN_OR_RETURN(const View view, NpyView(header, file_size));
  if (header.big_endian) {
    return Invalid("is big-endian, and can't be read in place; save it little-endian");
  }
  const auto offset = static_cast<int64_t>(header.data_offset);
  return std::vector<MemberRange>{{"", view, offset, file_size - offset}};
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
    .header_size = NpyHeaderSize,
    .locate = Locate,
    .encode = Encode,
};

}  // namespace tensorreduce
