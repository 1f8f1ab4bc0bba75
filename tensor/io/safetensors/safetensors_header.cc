#include "tensor/io/safetensors/safetensors_header.h"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "tensor/io/errors.h"
#include "tensor/io/safetensors/json_walk.h"
#include "tensor/io/safetensors/widen.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// A tensor as the JSON gives it.
struct Entry {
  std::string name;
  std::optional<std::string> dtype;
  std::optional<Extents> shape;
  std::optional<Extents> offsets;
};

template <typename... Parts>
absl::Status Damaged(const Entry& entry, const Parts&... parts) {
  return Invalid("tensor ", Quoted(entry.name), " ", parts...);
}

absl::Status AddField(const JsonValue& value, Entry& entry) {
  const std::string& field = value.path[1];
  if (field == "dtype") {
    if (value.kind != JsonValue::kString || entry.dtype) {
      return Damaged(entry, "needs one dtype, as a string");
    }
    entry.dtype = value.string;
  } else if (field == "shape" || field == "data_offsets") {
    std::optional<Extents>& sizes = field == "shape" ? entry.shape : entry.offsets;
    if (value.path.size() == 2 && value.kind == JsonValue::kArray && !sizes) {
      sizes.emplace();
    } else if (value.path.size() == 3 && value.kind == JsonValue::kSize) {
      // One too many is enough to refuse it.
      if (sizes->size() <= kMaxRank) sizes->push_back(value.size);
    } else {
      return Damaged(entry, "needs one ", field, ", as a list of integers from 0 to 2^63 - 1");
    }
  }
  return absl::OkStatus();
}

// With an offset from the start of the data.
absl::StatusOr<MemberRange> Describe(const Entry& entry) {
  if (!entry.dtype || !entry.shape || !entry.offsets) {
    return Damaged(entry, "has no ",
                   !entry.dtype   ? "dtype"
                   : !entry.shape ? "shape"
                                  : "data_offsets");
  }
  const Extents& offsets = *entry.offsets;
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    return Damaged(entry, "has data_offsets ", ShapeToString(offsets), ", not a begin and an end");
  }
  MemberRange range;
  range.name = entry.name;
  range.offset_bytes = offsets[0];
  range.size_bytes = offsets[1] - offsets[0];
  const auto* const dtype = std::ranges::find(kAllDTypes, *entry.dtype, SafetensorsCode);
  const WidenedType* const narrow = range.widened = FindWidenedType(*entry.dtype);
  if (dtype == kAllDTypes.end() && narrow == nullptr) {
    range.view = Invalid("has the dtype ", Quoted(*entry.dtype),
                         ", which can't be read; convert it to one such as BF16 or F32");
  } else if (entry.shape->size() > kMaxRank) {
    range.view = Invalid("has more than ", kMaxRank, " dimensions");
  } else {
    const std::optional<int64_t> count = ElementCount(*entry.shape);
    const int bits = narrow ? narrow->bits : 8 * SizeOf(*dtype);
    if (!count || absl::int128(*count) * bits != absl::int128(range.size_bytes) * 8) {
      return Damaged(entry, "has ", range.size_bytes, " bytes, which don't match shape ",
                     ShapeToString(*entry.shape), " of ", narrow ? narrow->name : Name(*dtype));
    }
    range.view = View::Dense(narrow ? narrow->wide : *dtype, *entry.shape);
  }
  return range;
}

absl::StatusOr<std::vector<MemberRange>> ReadRanges(std::string_view json) {
  std::vector<MemberRange> ranges;
  std::set<std::string> names;
  std::optional<Entry> entry;
  const auto finish_entry = [&]() -> absl::Status {
    if (!entry) return absl::OkStatus();
    TR_ASSIGN_OR_RETURN(ranges.emplace_back(), Describe(*entry));
    return absl::OkStatus();
  };
  TR_RETURN_IF_ERROR(WalkJson(json, [&](const JsonValue& value) -> absl::Status {
    if (value.path.empty()) {
      return value.kind == JsonValue::kObject ? absl::OkStatus()
                                              : Invalid("it isn't a JSON object");
    }
    if (value.path[0] == kSafetensorsMetadata) return absl::OkStatus();
    if (value.path.size() > 1) return AddField(value, *entry);
    TR_RETURN_IF_ERROR(finish_entry());
    entry = Entry{value.path[0]};
    if (value.kind != JsonValue::kObject) return Damaged(*entry, "isn't a JSON object");
    return names.insert(entry->name).second ? absl::OkStatus() : Damaged(*entry, "is given twice");
  }));
  TR_RETURN_IF_ERROR(finish_entry());
  return ranges;
}

absl::Status Truncated(size_t size) {
  return Invalid("truncated: it ends after ", size, " bytes, inside the .safetensors header");
}

}  // namespace

std::string SafetensorsCode(DType dtype) {
  if (dtype == DType::kBool) return "BOOL";
  if (dtype == DType::kBFloat16) return "BF16";
  if (dtype == DType::kFloat8E4M3FN) return "F8_E4M3";
  if (dtype == DType::kFloat8E5M2) return "F8_E5M2";
  return absl::StrCat(IsFloat(dtype) ? "F" : IsSignedInteger(dtype) ? "I" : "U", 8 * SizeOf(dtype));
}

absl::StatusOr<int64_t> SafetensorsHeaderSize(const absl::Cord& start) {
  if (start.size() < kSafetensorsLengthBytes) return Truncated(start.size());
  uint64_t length = 0;
  for (size_t at = kSafetensorsLengthBytes; at-- > 0;) {
    length = length << 8 | static_cast<uint8_t>(start[at]);
  }
  if (length >> 32 != 0) {
    return Invalid("not a .safetensors file: it starts with ",
                   Quoted(std::string(start.Subcord(0, kHeaderProbeBytes))));
  }
  if (length > kMaxSafetensorsHeaderBytes) {
    return Invalid("its header has ", length, " bytes; the limit is ", kMaxSafetensorsHeaderBytes);
  }
  return kSafetensorsLengthBytes + length;
}

absl::StatusOr<std::vector<MemberRange>> ParseSafetensorsHeader(const absl::Cord& start,
                                                                int64_t file_size) {
  TR_ASSIGN_OR_RETURN(const int64_t data_offset, SafetensorsHeaderSize(start));
  if (std::cmp_less(start.size(), data_offset)) return Truncated(start.size());
  absl::Cord json = start.Subcord(kSafetensorsLengthBytes, data_offset - kSafetensorsLengthBytes);
  TR_ASSIGN_OR_RETURN(std::vector<MemberRange> ranges,
                      At("damaged .safetensors header", ReadRanges(json.Flatten())));
  std::ranges::sort(ranges, {}, [](const MemberRange& range) {
    return std::tie(range.offset_bytes, range.size_bytes, range.name);
  });

  int64_t end = 0;
  for (const MemberRange& range : ranges) {
    if (range.offset_bytes != end) {
      return Invalid("damaged .safetensors header: tensor ", Quoted(range.name),
                     range.offset_bytes < end ? " overlaps another" : " follows a gap",
                     ": it starts at byte ", range.offset_bytes, " of the data, not ", end);
    }
    end += range.size_bytes;
  }
  if (const int64_t actual = file_size - data_offset; actual != end) {
    return Invalid(actual < end ? "truncated" : "damaged", ": its tensors need ", end,
                   " bytes of data, but the file has ", actual);
  }
  for (MemberRange& range : ranges) range.offset_bytes += data_offset;
  return ranges;
}

}  // namespace tensorreduce
