// How a reader learns that an open file changed under it. Messages leave out the file's name.
//
//   TR_ASSIGN_OR_RETURN(const FileStamp stamp, StampOf(file));
//   const bool trusted = StampShowsWrites(file, stamp);
//   ...read, and unless `trusted` keep the Fingerprints of what was read...
//   TR_RETURN_IF_ERROR(CheckStamp(file, stamp));
//   for (const Fingerprint& print : prints) TR_RETURN_IF_ERROR(CheckFingerprint(file, print));

#ifndef TENSORREDUCE_TENSOR_IO_BYTES_FILE_STAMP_H_
#define TENSORREDUCE_TENSOR_IO_BYTES_FILE_STAMP_H_

#include <compare>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"

namespace tensorreduce {

struct FileStamp {
  int64_t size = 0;
  absl::Time modified;
  // Of the contents or the attributes. Unlike `modified`, no program can set it back.
  absl::Time changed;
  // The epoch, where the file system doesn't keep it.
  absl::Time born;
  uint64_t device = 0;
  uint64_t inode = 0;
  uint32_t links = 0;
  uint32_t mode = 0;

  // A new file may get the inode of one just deleted, but not its time of birth.
  bool IsOfSameFile(const FileStamp& other) const {
    return device == other.device && inode == other.inode && born == other.born;
  }
};

absl::StatusOr<FileStamp> StampOf(int file);

// Two writes within one tick of the clock get the same stamp, so this waits until the tick of
// `stamp` is over: a few milliseconds at most, or 2 seconds where files have times in seconds.
void AwaitNextTick(const FileStamp& stamp);

// Whether every write from now on is sure to alter the stamp. One through a mapping may not, nor
// may the rest of a long write that has begun.
bool StampShowsWrites(int file, const FileStamp& stamp);

// ABORTED if the file has been written to since `before`.
absl::Status CheckStamp(int file, const FileStamp& before);
absl::Status ChangedWhileRead();

// Fills `to`, or is ABORTED if the file ends first.
absl::Status ReadAt(int file, int64_t offset, absl::Span<char> to);

// What a reader saw in a range of a file. If every range that it used is the same on a second
// reading, which starts after the first has ended, the file held them all at one moment.
struct Fingerprint {
  static constexpr int64_t kMaxBytes = int64_t{1} << 20;

  int64_t offset = 0;
  int64_t size = 0;
  uint64_t hash = 0;

  auto operator<=>(const Fingerprint&) const = default;
};

// Of `bytes`, which were copied from `offset`.
std::vector<Fingerprint> Fingerprints(int64_t offset, std::string_view bytes);
// Reads the range again, and is ABORTED if it differs.
absl::Status CheckFingerprint(int file, const Fingerprint& print);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_BYTES_FILE_STAMP_H_
