// Zip archives in memory, through libzip.

#ifndef TENSORREDUCE_TENSOR_IO_NPY_ZIP_H_
#define TENSORREDUCE_TENSOR_IO_NPY_ZIP_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

struct zip;

namespace tensorreduce {

struct ZipEntry {
  std::string name;
  uint64_t index;
  // Unpacked, as the archive's directory claims.
  int64_t size;
  bool stored;
};

// Reads stored and deflated entries. Thread-safe.
class ZipReader {
 public:
  // `bytes` must be flat.
  static absl::StatusOr<std::shared_ptr<ZipReader>> Open(const absl::Cord& bytes);
  ~ZipReader();

  const std::vector<ZipEntry>& entries() const { return entries_; }

  // At most the first `count` bytes, unchecked.
  absl::StatusOr<absl::Cord> ReadStart(const ZipEntry& entry, int64_t count);
  // Exactly entry.size bytes that match their checksum: shared with the archive if it stores them,
  // and otherwise inflated, never beyond that size.
  absl::StatusOr<absl::Cord> Read(const ZipEntry& entry);

 private:
  struct Input;

  explicit ZipReader(const absl::Cord& bytes);
  // Gives `take` at most the first `count` bytes, in pieces.
  absl::Status Stream(const ZipEntry& entry, int64_t count,
                      absl::FunctionRef<void(std::string_view)> take);

  std::mutex mutex_;
  std::unique_ptr<Input> input_;
  zip* archive_ = nullptr;
  std::vector<ZipEntry> entries_;
};

// An archive that stores each named file uncompressed. The same files give the same bytes.
absl::StatusOr<absl::Cord> WriteZip(std::vector<std::pair<std::string, absl::Cord>> files);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_NPY_ZIP_H_
