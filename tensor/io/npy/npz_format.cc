// NumPy's .npz: a zip archive of .npy files.

#include <memory>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tensor/io/errors.h"
#include "tensor/io/file_format.h"
#include "tensor/io/locate.h"
#include "tensor/io/npy.h"
#include "tensor/io/npy/npy_header.h"
#include "tensor/io/npy/zip.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr std::string_view kSuffix = ".npy";

absl::StatusOr<NpyHeader> ReadHeader(ZipReader& zip, const ZipEntry& entry,
                                     const ReadOptions& options) {
  TR_ASSIGN_OR_RETURN(absl::Cord start, zip.ReadStart(entry, kHeaderProbeBytes));
  TR_ASSIGN_OR_RETURN(const int64_t size, NpyHeaderSize(start));
  TR_ASSIGN_OR_RETURN(start, zip.ReadStart(entry, size));
  return ParseNpyHeader(start, options.dtype);
}

Member MemberOf(const std::shared_ptr<ZipReader>& zip, const ZipEntry& entry,
                const absl::StatusOr<NpyHeader>& header, int64_t limit) {
  std::string name = entry.name.substr(0, entry.name.size() - kSuffix.size());
  if (!header.ok()) return {std::move(name), header.status()};
  const auto read = [zip, &entry, header = *header, limit]() -> absl::StatusOr<absl::Cord> {
    if (!entry.stored) TR_RETURN_IF_ERROR(CheckUnpackedSize("inflating it", entry.size, limit));
    TR_ASSIGN_OR_RETURN(const absl::Cord file, zip->Read(entry));
    return NpyElements(header, file, limit);
  };
  return {std::move(name), NpyView(*header, entry.size), read};
}

absl::StatusOr<TensorFile> Read(const SourceFile& source, const ReadOptions& options) {
  TR_ASSIGN_OR_RETURN(const std::shared_ptr<ZipReader> zip, ZipReader::Open(source.bytes));
  TensorFile file;
  std::set<std::string> names;
  std::vector<std::string_view> others;
  for (const ZipEntry& entry : zip->entries()) {
    const std::string_view name = entry.name;
    if (name == "data.pkl" || name.ends_with("/data.pkl")) return RefusePickle();
    if (name == "[Content_Types].xml" || name == "META-INF/manifest.xml") {
      return Invalid("is a spreadsheet or other document; save it as CSV");
    }
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (!absl::EndsWithIgnoreCase(name, kSuffix)) {
      others.push_back(name);
      continue;
    }
    const absl::StatusOr<NpyHeader> header = ReadHeader(*zip, entry, options);
    file.has_untyped_members |= header.ok() && header->untyped;
    file.members.push_back(MemberOf(zip, entry, header, options.max_unpacked_bytes));
    if (!names.insert(file.members.back().name).second) {
      return Invalid("holds ", Quoted(name), " twice");
    }
  }
  if (others.empty()) return file;
  if (file.members.empty()) {
    return Invalid("is a zip archive with no .npy files, only ", QuotedList(others),
                   "; unpack it first");
  }
  file.notes.push_back(absl::StrCat("left out what isn't .npy: ", QuotedList(others)));
  return file;
}

absl::StatusOr<absl::Cord> Encode(absl::Span<const NamedTensor> tensors) {
  constexpr size_t kMaxNameBytes = 0xffff;
  std::vector<std::pair<std::string, absl::Cord>> files;
  for (const NamedTensor& named : tensors) {
    std::string name = absl::StrCat(StoredName(named), kSuffix);
    // Unpacking the archive must write nothing outside its folder.
    if (name.starts_with('/') || absl::StrContains(name, "../") || absl::StrContains(name, '\\') ||
        absl::StrContains(name, '\0') || name.size() > kMaxNameBytes) {
      return Invalid("a tensor in .npz can't be named ", Quoted(named.name), "; use .safetensors");
    }
    files.emplace_back(std::move(name), EncodeNpy(named.tensor));
  }
  return WriteZip(std::move(files));
}

}  // namespace

constinit const FileFormat kNpzFormat = {
    .name = "npz",
    .extensions = {".npz"},
    .recognize = LooksLikeZip,
    .read = Read,
    .encode = Encode,
    .holds_many = true,
};

}  // namespace tensorreduce
