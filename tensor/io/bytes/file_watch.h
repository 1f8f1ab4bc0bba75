// Makes sure that bytes from ReadFile are those of one version of their file. A mapping shows every
// write to the file, so the check has to come after the bytes are used.
//
//   FileWatch watch;
//   for (const absl::Cord& piece : pieces) {
//     TR_ASSIGN_OR_RETURN(const absl::Cord taken, watch.Take(piece));
//     Send(taken);
//   }
//   TR_RETURN_IF_ERROR(watch.Check());
//
// Bytes from anywhere else are passed through. A change is ABORTED, and names the file.

#ifndef TENSORREDUCE_TENSOR_IO_BYTES_FILE_WATCH_H_
#define TENSORREDUCE_TENSOR_IO_BYTES_FILE_WATCH_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "tensor/io/bytes/file_stamp.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

// MapFile for a file that others may write to. The mapping keeps a descriptor of its own.
absl::StatusOr<std::optional<absl::Cord>> MapWatchedFile(int file, const FileStamp& stamp,
                                                         std::string_view name);

// Thread-safe.
class FileWatch {
 public:
  // The bytes to use in place of `bytes`, and to be done with before Check. They are a copy if the
  // file's stamp might miss a write.
  absl::StatusOr<absl::Cord> Take(const absl::Cord& bytes) { return Take(bytes, false); }
  // Always a copy, which stays good after Check.
  absl::StatusOr<absl::Cord> Copy(const absl::Cord& bytes) { return Take(bytes, true); }
  // For bytes that are about to be used where they lie.
  absl::Status Add(const absl::Cord& bytes);

  // Whether all that was taken, copied or added is as it was when its file was opened.
  absl::Status Check() const;

 private:
  absl::StatusOr<absl::Cord> Take(const absl::Cord& bytes, bool copy);

  mutable std::mutex mutex_;
  std::map<std::shared_ptr<WatchedFile>, std::vector<Fingerprint>> files_;
};

// The result of `use`, which reads `bytes`, unless they changed.
template <typename Use>
auto ReadUnchanged(const absl::Cord& bytes, Use use) -> decltype(use()) {
  FileWatch watch;
  TR_RETURN_IF_ERROR(watch.Add(bytes));
  auto result = use();
  TR_RETURN_IF_ERROR(watch.Check());
  return result;
}

// Whether any of `bytes` lie in a watched file.
bool IsWatched(const absl::Cord& bytes);

// The quick part of a check: the stamps of the files that `bytes` lie in.
absl::Status CheckStamps(const absl::Cord& bytes);

// Whether all watches so far saw the same version of each file that is still mapped. For a result
// that several of them add up to.
absl::Status CheckAllWatches();

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_BYTES_FILE_WATCH_H_
