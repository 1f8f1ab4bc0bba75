// What a format provides, and the table of formats. A new format is a file NAME_format.cc that
// defines a FileFormat, which is declared here and listed in kFileFormats.

#ifndef TENSORREDUCE_TENSOR_IO_FILE_FORMAT_H_
#define TENSORREDUCE_TENSOR_IO_FILE_FORMAT_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "tensor/io/file.h"
#include "tensor/io/member.h"
#include "tensor/io/read_options.h"
#include "tensor/io/signatures.h"

namespace tensorreduce {

struct SourceFile {
  SourceFile(std::string path, absl::Cord bytes) : path(std::move(path)), bytes(std::move(bytes)) {
    this->bytes.Flatten();
  }

  std::string_view flat() const { return *bytes.TryFlat(); }

  // Empty for standard input.
  std::string path;
  absl::Cord bytes;
};

// What a format can't do is null. Messages leave out the path, which the caller adds.
struct FileFormat {
  std::string_view name;
  // In lower case. Only the first chooses the format of an output.
  std::array<std::string_view, 6> extensions;

  // Whether the bytes bear this format's signature, which counts for more than an extension.
  bool (*recognize)(std::string_view bytes);
  absl::StatusOr<TensorFile> (*read)(const SourceFile& source, const ReadOptions& options);

  // Gets exactly one tensor unless `holds_many`. Names are distinct, and UTF-8.
  absl::StatusOr<absl::Cord> (*encode)(absl::Span<const NamedTensor> tensors);
  bool holds_many;
};

extern const FileFormat kNpyFormat, kSafetensorsFormat, kNpzFormat, kForeignFormat, kIndexFormat,
    kCsvFormat, kTsvFormat, kRawFormat, kJsonFormat;

// In the order in which they try to recognize a file.
inline constexpr std::array kFileFormats = {&kNpyFormat,     &kSafetensorsFormat, &kNpzFormat,
                                            &kForeignFormat, &kIndexFormat,       &kCsvFormat,
                                            &kTsvFormat,     &kRawFormat,         &kJsonFormat};

// Reads a folder of shards, as kIndexFormat reads their index. Follows symbolic links.
absl::StatusOr<TensorFile> ReadCheckpointFolder(const std::string& folder,
                                                const ReadOptions& options);

bool HasExtensionOf(const FileFormat& format, std::string_view path);

// The name to store in a format that needs one.
inline std::string_view StoredName(const NamedTensor& tensor) {
  return tensor.name.empty() ? std::string_view("output") : tensor.name;
}

// `shape` with its -1, if it has one, replaced so that it holds `count` elements.
absl::StatusOr<Extents> FitShape(Extents shape, int64_t count);

// Gives the members of `file` the version of `contents`, which they were found in, and makes
// reading one fail once that has changed.
void TieToVersion(const FileContents& contents, TensorFile& file);

// Puts `place`, and the member's name, before every error and note of `file`.
void AddPlace(std::string_view place, TensorFile& file);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_FILE_FORMAT_H_
