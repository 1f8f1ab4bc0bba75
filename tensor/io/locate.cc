#include "tensor/io/locate.h"

#include <algorithm>

#include "tensor/io/errors.h"
#include "tensor/io/file_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::StatusOr<const FileFormat*> Recognize(const absl::Cord& start) {
  const std::string probe(start.Subcord(0, kHeaderProbeBytes));
  for (const FileFormat* format : kFileFormats) {
    if (format->locate != nullptr && format->recognize(probe)) return format;
  }
  return Invalid("isn't .npy or .safetensors, the formats that can be read in place");
}

}  // namespace

absl::StatusOr<int64_t> HeaderSize(const absl::Cord& start, int64_t file_size) {
  TR_ASSIGN_OR_RETURN(const FileFormat* const format, Recognize(start));
  TR_ASSIGN_OR_RETURN(const int64_t size, format->header_size(start));
  if (size <= file_size) return size;
  return Invalid("truncated: it ends after ", file_size, " bytes, inside its header of ", size);
}

absl::StatusOr<std::vector<MemberRange>> LocateMembers(const absl::Cord& start, int64_t file_size,
                                                       std::optional<DType> untyped) {
  TR_RETURN_IF_ERROR(HeaderSize(start, file_size).status());
  TR_ASSIGN_OR_RETURN(const FileFormat* const format, Recognize(start));
  TR_ASSIGN_OR_RETURN(std::vector<MemberRange> ranges, format->locate(start, file_size, untyped));
  for (MemberRange& range : ranges) {
    if (!range.view.ok()) range.view = At("tensor " + Quoted(range.name), range.view.status());
  }
  return ranges;
}

bool ShowsAFormat(std::string_view path, const absl::Cord& start) {
  const std::string probe(start.Subcord(0, kHeaderProbeBytes));
  return kNpyFormat.recognize(probe) || kNpzFormat.recognize(probe) ||
         kForeignFormat.recognize(probe) ||
         (kSafetensorsFormat.recognize(probe) && probe.substr(8, 2) == "{\"") ||
         std::ranges::any_of(kFileFormats, [&](const FileFormat* format) {
           return format != &kRawFormat && HasExtensionOf(*format, path);
         });
}

}  // namespace tensorreduce
