// Files mapped into memory, and keeping little of them resident.
//
//   for (size_t at = 0; at < data.size(); at += kPiece) Send(Transient(data.Subcord(at, kPiece)));

#ifndef TENSORREDUCE_TENSOR_IO_BYTES_MAPPING_H_
#define TENSORREDUCE_TENSOR_IO_BYTES_MAPPING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/cord.h"

namespace tensorreduce {

// See file_watch.h.
class WatchedFile;

// An open file's first `size` bytes as one flat, read-only Cord, or nullopt if it can't be mapped.
std::optional<absl::Cord> MapFile(int descriptor, size_t size,
                                  std::shared_ptr<WatchedFile> file = nullptr);

struct Origin {
  // What MapFile was given, or null if the bytes don't come from it.
  std::shared_ptr<WatchedFile> file;
  int64_t offset = 0;
};
Origin OriginOf(std::string_view bytes);
// Those that were given to MapFile, and are still mapped.
std::vector<std::shared_ptr<WatchedFile>> MappedFiles();

// Takes the pages of `bytes` out of resident memory if they come from MapFile, and otherwise does
// nothing. It is always safe: using the bytes again reads them again.
void ReleasePages(const absl::Cord& bytes);

// The same bytes, uncopied, which call ReleasePages once the result and all its copies are gone.
absl::Cord Transient(absl::Cord bytes);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_BYTES_MAPPING_H_
