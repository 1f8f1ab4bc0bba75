// Whole files as bytes. Error messages start with the path.

#ifndef TENSORREDUCE_TENSOR_IO_FILE_H_
#define TENSORREDUCE_TENSOR_IO_FILE_H_

#include <cstdint>
#include <limits>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace tensorreduce {

// Maps a regular file, so that only the pages in use are ever read. The result then shows later
// writes to the file, which a Client or file_watch.h detects, and holds a descriptor. A file of at
// most 64 KiB is copied. Reads a pipe to its end, or fails with RESOURCE_EXHAUSTED after
// `max_unmapped_bytes`. Refuses directories and devices.
absl::StatusOr<absl::Cord> ReadFile(
    const std::string& path, int64_t max_unmapped_bytes = std::numeric_limits<int64_t>::max());

struct FileContents {
  absl::Cord bytes;
  // The file's canonical path, size and time of modification. Empty for a pipe.
  std::string version;
};
absl::StatusOr<FileContents> ReadFileAndVersion(
    const std::string& path, int64_t max_unmapped_bytes = std::numeric_limits<int64_t>::max());

// The same for what is left of standard input, whatever it is.
absl::StatusOr<absl::Cord> ReadStandardInput(int64_t max_unmapped_bytes);

// Replaces the file in one step: a reader, or a crash, sees the old bytes or the new and never a
// mixture, and an earlier ReadFile keeps the old. A replaced file keeps its permissions, and a
// symbolic link to one is followed. A pipe or device is written directly, and so is an open
// descriptor that is named as /dev/stdout or /dev/fd/3 is, at its own position.
absl::Status WriteFile(const std::string& path, const absl::Cord& bytes);

// Makes the names in a folder outlast a power cut, where its file system can. False sets errno.
bool SyncNames(const std::string& folder);

// WriteFile in pieces. Without a successful Commit the path stays as it was.
class FileWriter {
 public:
  static absl::StatusOr<FileWriter> Create(const std::string& path);

  FileWriter(FileWriter&&) noexcept;
  FileWriter& operator=(FileWriter&&) noexcept;
  ~FileWriter();

  const std::string& path() const;
  // After a failure, every later call fails too.
  absl::Status Append(const absl::Cord& bytes);
  absl::Status Commit();

 private:
  struct State;
  explicit FileWriter(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_FILE_H_
