// .safetensors in the table of formats.

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/io/elements.h"
#include "tensor/io/errors.h"
#include "tensor/io/file_format.h"
#include "tensor/io/json.h"
#include "tensor/io/safetensors/safetensors_header.h"
#include "tensor/io/safetensors/widen.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::StatusOr<absl::Cord> ReadWidened(const WidenedType& type, const absl::Cord& bytes,
                                       int64_t limit) {
  if (std::cmp_greater(2 * bytes.size(), limit)) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("widening it from %s needs %d bytes of memory, and the limit is %d; raise "
                        "--max-unpacked-bytes",
                        type.name, 2 * bytes.size(), limit));
  }
  return ReadUnchanged(bytes, [&]() -> absl::StatusOr<absl::Cord> { return Widen(type, bytes); });
}

absl::StatusOr<TensorFile> Read(const SourceFile& source, const ReadOptions& options) {
  TR_ASSIGN_OR_RETURN(std::vector<MemberRange> ranges,
                      ParseSafetensorsHeader(source.bytes, source.bytes.size()));
  TensorFile file;
  for (MemberRange& range : ranges) {
    const auto read = [bytes = source.bytes, at = range.offset_bytes, size = range.size_bytes,
                       type = range.widened,
                       limit = options.max_unpacked_bytes]() -> absl::StatusOr<absl::Cord> {
      if (type != nullptr) return ReadWidened(*type, bytes.Subcord(at, size), limit);
      return Transient(bytes.Subcord(at, size));
    };
    file.members.push_back({std::move(range.name), std::move(range.view), read});
    if (range.widened != nullptr) file.members.back().widened_from = range.widened->name;
  }
  return file;
}

absl::StatusOr<absl::Cord> Encode(absl::Span<const NamedTensor> given) {
  // Widest first, after a header padded to 8 bytes, so that every element is aligned.
  std::vector<NamedTensor> tensors(given.begin(), given.end());
  std::ranges::stable_sort(tensors, std::greater(), [](const NamedTensor& named) {
    return SizeOf(named.tensor.view.dtype());
  });
  std::string json = "{";
  absl::Cord data;
  for (const NamedTensor& named : tensors) {
    if (named.name == kSafetensorsMetadata) {
      return Invalid("a tensor in .safetensors can't be named ", kSafetensorsMetadata);
    }
    const View& view = named.tensor.view;
    const size_t begin = data.size();
    data.Append(PackElements(named.tensor, view.dtype()));
    absl::StrAppendFormat(&json, R"(%s%s:{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]})",
                          json.size() > 1 ? "," : "", JsonString(StoredName(named)),
                          SafetensorsCode(view.dtype()), absl::StrJoin(view.shape(), ","), begin,
                          data.size());
  }
  json += '}';
  json.resize((json.size() + 7) / 8 * 8, ' ');

  std::string length(kSafetensorsLengthBytes, '\0');
  for (size_t i = 0; i < length.size(); ++i) length[i] = static_cast<char>(json.size() >> 8 * i);
  data.Prepend(length + json);
  TR_RETURN_IF_ERROR(SafetensorsHeaderSize(data).status());
  return data;
}

}  // namespace

constinit const FileFormat kSafetensorsFormat = {
    .name = "safetensors",
    .extensions = {".safetensors"},
    .recognize = LooksLikeSafetensors,
    .read = Read,
    .encode = Encode,
    .holds_many = true,
};

}  // namespace tensorreduce
