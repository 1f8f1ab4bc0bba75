#include "tensor/io/read.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_join.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/io/errors.h"
#include "tensor/io/file.h"
#include "tensor/io/file_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

template <typename Predicate>
const FileFormat* FindReader(Predicate matches) {
  const auto found = std::ranges::find_if(kFileFormats, [&](const FileFormat* format) {
    return format->read != nullptr && matches(*format);
  });
  return found == kFileFormats.end() ? nullptr : *found;
}

absl::StatusOr<TensorFile> ReadAs(const FileFormat& format, const SourceFile& source,
                                  const ReadOptions& options) {
  const auto read = [&] { return format.read(source, options); };
  // Of the other formats, only the header is read now.
  return &format == &kCsvFormat || &format == &kTsvFormat ? ReadUnchanged(source.bytes, read)
                                                          : read();
}

absl::StatusOr<TensorFile> ReadSource(const SourceFile& source, const ReadOptions& options) {
  if (!options.format.empty()) {
    const FileFormat* const named = FindReader([&](auto& f) { return f.name == options.format; });
    if (named) return ReadAs(*named, source, options);
    return Invalid("--input-format is ", Quoted(options.format), ", not one of ",
                   absl::StrJoin(ReadableFormats(), ", "));
  }
  if (source.bytes.empty()) return Invalid("is empty");

  const FileFormat* format =
      FindReader([&](auto& f) { return f.recognize != nullptr && f.recognize(source.flat()); });
  if (format) {
    absl::StatusOr<TensorFile> file = format->read(source, options);
    // Only safetensors is told by a guess.
    const bool guessed = format == &kSafetensorsFormat && !HasExtensionOf(*format, source.path) &&
                         !SurelySafetensors(source.flat());
    if (file.ok() || !options.dtype || !guessed) return file;
    return absl::Status(file.status().code(),
                        absl::StrCat(file.status().message(),
                                     "; if it is raw bytes after all, give --input-format raw"));
  }
  format = FindReader([&](auto& f) { return HasExtensionOf(f, source.path); });
  if (format) return ReadAs(*format, source, options);

  if (!LooksLikeText(source.flat())) return kRawFormat.read(source, options);
  if (!options.dtype) return ReadAs(kCsvFormat, source, options);
  // Any bytes can be read as raw, so those that are also a table of numbers are in doubt.
  absl::StatusOr<TensorFile> raw = kRawFormat.read(source, options);
  if (!raw.ok()) {
    absl::StatusOr<TensorFile> table = ReadAs(kCsvFormat, source, options);
    return table.ok() || IsUtf8(source.flat()) ? table : raw;
  }
  // Lines with digits may be a table that the reader has a question about.
  const std::string_view bytes = source.flat();
  const bool lines =
      bytes.find('\n') != bytes.npos && bytes.find_first_of("0123456789") != bytes.npos;
  if (!IsUtf8(bytes) && !lines && !kCsvFormat.read(source, {.text = options.text}).ok()) return raw;
  return Invalid("may be text or raw bytes; give --input-format csv or --input-format raw");
}

// So that --dtype and --shape are never ignored.
absl::Status CheckAgainstOptions(const View& view, const ReadOptions& options) {
  if (options.dtype && *options.dtype != view.dtype()) {
    return Invalid("holds ", Name(view.dtype()), ", but --dtype is ", Name(*options.dtype),
                   "; that option is for raw bytes and text");
  }
  if (options.shape &&
      FitShape(*options.shape, view.size()) != absl::StatusOr<Extents>(view.shape())) {
    return Invalid("has shape ", ShapeToString(view.shape()), ", but --shape is ",
                   ShapeToString(*options.shape), "; that option is for raw bytes and text");
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorFile> Finish(std::string_view place, absl::StatusOr<TensorFile> file,
                                  ReadOptions options) {
  if (!file.ok()) return At(place, file.status());
  if (file->has_untyped_members) options.dtype.reset();
  for (Member& member : file->members) {
    if (!member.view.ok()) continue;
    const absl::Status agrees = CheckAgainstOptions(*member.view, options);
    if (!agrees.ok()) member.view = agrees;
  }
  AddPlace(place, *file);
  return file;
}

absl::StatusOr<TensorFile> Decode(std::string_view place, const std::string& path,
                                  const FileContents& contents, const ReadOptions& options) {
  absl::StatusOr<TensorFile> file =
      Finish(place, ReadSource({path, contents.bytes}, options), options);
  TR_RETURN_IF_ERROR(CheckStamps(contents.bytes));
  // The members of an index are tied to their shards.
  if (file.ok() && !file->members.empty() && file->members.front().version.empty())
    TieToVersion(contents, *file);
  ReleasePages(contents.bytes);
  return file;
}

}  // namespace

absl::StatusOr<TensorFile> OpenTensorFile(const std::string& path, const ReadOptions& options) {
  if (path == "-") {
    TR_ASSIGN_OR_RETURN(const absl::Cord bytes, ReadStandardInput(options.max_unpacked_bytes));
    return Decode("standard input", "", {bytes, ""}, options);
  }
  if (std::error_code error; std::filesystem::is_directory(path, error)) {
    return Finish(path, ReadCheckpointFolder(path, options), options);
  }
  TR_ASSIGN_OR_RETURN(const FileContents contents,
                      ReadFileAndVersion(path, options.max_unpacked_bytes));
  return Decode(path, path, contents, options);
}

absl::StatusOr<TensorFile> DecodeTensorFile(const std::string& path, const absl::Cord& bytes,
                                            const ReadOptions& options) {
  return Decode(path, path, {bytes, ""}, options);
}

bool NamesAFormat(std::string_view path) {
  return std::ranges::any_of(kFileFormats, [&](const FileFormat* format) {
    return format != &kRawFormat && HasExtensionOf(*format, path);
  });
}

std::vector<std::string_view> ReadableFormats() {
  std::vector<std::string_view> names;
  for (const FileFormat* format : kFileFormats) {
    if (format->read != nullptr && !format->name.empty()) names.push_back(format->name);
  }
  return names;
}

}  // namespace tensorreduce
