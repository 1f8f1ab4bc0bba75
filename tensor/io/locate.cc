#include "tensor/io/locate.h"

#include "tensor/io/errors.h"
#include "tensor/io/npy/npy_header.h"
#include "tensor/io/safetensors/safetensors_header.h"
#include "tensor/io/safetensors/widen.h"
#include "tensor/io/signatures.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::StatusOr<std::vector<MemberRange>> LocateInNpy(const absl::Cord& start, int64_t file_size,
                                                     std::optional<DType> untyped) {
  TR_ASSIGN_OR_RETURN(const NpyHeader header, ParseNpyHeader(start, untyped));
  TR_ASSIGN_OR_RETURN(const View view, NpyView(header, file_size));
  if (header.big_endian) {
    return Invalid("is big-endian, and can't be read in place; save it little-endian");
  }
  const auto offset = static_cast<int64_t>(header.data_offset);
  return std::vector<MemberRange>{{"", view, offset, file_size - offset}};
}

}  // namespace

absl::StatusOr<int64_t> HeaderSize(const absl::Cord& start, int64_t file_size) {
  const std::string probe(start.Subcord(0, kHeaderProbeBytes));
  const bool npy = probe.starts_with(kNpyMagic);
  if (!npy && !LooksLikeSafetensors(probe)) {
    TR_RETURN_IF_ERROR(CheckNotForeign(probe));
    return Invalid("isn't .npy or .safetensors, the formats that can be read in place");
  }
  TR_ASSIGN_OR_RETURN(const int64_t size,
                      npy ? NpyHeaderSize(start) : SafetensorsHeaderSize(start));
  if (size <= file_size) return size;
  return Invalid("truncated: it ends after ", file_size, " bytes, inside its header of ", size);
}

absl::StatusOr<std::vector<MemberRange>> LocateMembers(const absl::Cord& start, int64_t file_size,
                                                       std::optional<DType> untyped) {
  if (start.StartsWith(kNpyMagic)) return LocateInNpy(start, file_size, untyped);
  TR_ASSIGN_OR_RETURN(std::vector<MemberRange> ranges, ParseSafetensorsHeader(start, file_size));
  for (MemberRange& range : ranges) {
    if (range.widened != nullptr) {
      range.view = Invalid("is ", range.widened->name,
                           ", which has to be widened and so can't be read in place; reducectl "
                           "reads it as a local FILE");
    }
    if (!range.view.ok()) range.view = At("tensor " + Quoted(range.name), range.view.status());
  }
  return ranges;
}

}  // namespace tensorreduce
