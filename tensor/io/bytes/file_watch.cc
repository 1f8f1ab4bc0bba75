#include "tensor/io/bytes/file_watch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <string>
#include <utility>

#include "tensor/io/errors.h"

namespace tensorreduce {

class WatchedFile {
 public:
  // Takes over `file`.
  WatchedFile(int file, const FileStamp& stamp, std::string_view name)
      : file_(file), stamp_(stamp), name_(name), trusted_(StampShowsWrites(file, stamp)) {}
  WatchedFile(const WatchedFile&) = delete;
  WatchedFile& operator=(const WatchedFile&) = delete;
  ~WatchedFile() { close(file_); }

  // Whether the stamp alone tells of a change.
  bool trusted() const { return trusted_; }

  // Not from the mapping, where a lost page would raise SIGBUS. Adds to `prints` if it needs any.
  absl::StatusOr<absl::Cord> Copy(int64_t offset, size_t size, std::vector<Fingerprint>& prints) {
    auto buffer = std::make_unique_for_overwrite<char[]>(size);
    TR_RETURN_IF_ERROR(At(name_, ReadAt(file_, offset, {buffer.get(), size})));
    const std::string_view bytes(buffer.get(), size);
    if (!trusted_) {
      const std::vector<Fingerprint> more = Fingerprints(offset, bytes);
      prints.insert(prints.end(), more.begin(), more.end());
      const std::lock_guard lock(mutex_);
      seen_.insert(more.begin(), more.end());
    }
    return absl::MakeCordFromExternal(bytes, [buffer = std::move(buffer)] {});
  }

  absl::Status Check(const std::vector<Fingerprint>& prints = {}) const {
    for (const Fingerprint& print : prints)
      TR_RETURN_IF_ERROR(At(name_, CheckFingerprint(file_, print)));
    return At(name_, CheckStamp(file_, stamp_));
  }

  std::vector<Fingerprint> seen() const {
    const std::lock_guard lock(mutex_);
    return {seen_.begin(), seen_.end()};
  }

 private:
  const int file_;
  const FileStamp stamp_;
  const std::string name_;
  const bool trusted_;
  mutable std::mutex mutex_;
  // By every watch.
  std::set<Fingerprint> seen_;
};

absl::StatusOr<std::optional<absl::Cord>> MapWatchedFile(int file, const FileStamp& stamp,
                                                         std::string_view name) {
  const int own = fcntl(file, F_DUPFD_CLOEXEC, 0);
  if (own < 0) return absl::ErrnoToStatus(errno, "can't open");
  return MapFile(own, stamp.size, std::make_shared<WatchedFile>(own, stamp, name));
}

absl::StatusOr<absl::Cord> FileWatch::Take(const absl::Cord& bytes, bool copy) {
  if (!IsWatched(bytes)) return bytes;
  absl::Cord taken;
  size_t at = 0;
  for (const std::string_view chunk : bytes.Chunks()) {
    absl::Cord piece = bytes.Subcord(at, chunk.size());
    at += chunk.size();
    if (const auto [file, offset] = OriginOf(chunk); file != nullptr) {
      std::vector<Fingerprint> prints;
      if (copy || !file->trusted()) {
        TR_ASSIGN_OR_RETURN(piece, file->Copy(offset, chunk.size(), prints));
      }
      const std::lock_guard lock(mutex_);
      std::vector<Fingerprint>& all = files_[file];
      all.insert(all.end(), prints.begin(), prints.end());
    }
    taken.Append(std::move(piece));
  }
  return taken;
}

absl::Status FileWatch::Add(const absl::Cord& bytes) {
  for (size_t at = 0; at < bytes.size(); at += Fingerprint::kMaxBytes)
    TR_RETURN_IF_ERROR(Take(bytes.Subcord(at, Fingerprint::kMaxBytes)).status());
  return absl::OkStatus();
}

absl::Status FileWatch::Check() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [file, prints] : files_) TR_RETURN_IF_ERROR(file->Check(prints));
  return absl::OkStatus();
}

bool IsWatched(const absl::Cord& bytes) {
  return std::any_of(bytes.chunk_begin(), bytes.chunk_end(),
                     [](std::string_view chunk) { return OriginOf(chunk).file != nullptr; });
}

absl::Status CheckStamps(const absl::Cord& bytes) {
  for (const std::string_view chunk : bytes.Chunks()) {
    if (const Origin origin = OriginOf(chunk); origin.file != nullptr)
      TR_RETURN_IF_ERROR(origin.file->Check());
  }
  return absl::OkStatus();
}

absl::Status CheckAllWatches() {
  // For a trusted file it is enough that each watch found the stamp that it was opened with.
  for (const std::shared_ptr<WatchedFile>& file : MappedFiles()) {
    if (!file->trusted()) TR_RETURN_IF_ERROR(file->Check(file->seen()));
  }
  return absl::OkStatus();
}

}  // namespace tensorreduce
