#include "tensor/io/bytes/file_stamp.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <memory>
#include <optional>

#include "absl/time/clock.h"
#include "tensor/status_macros.h"
#include "xxhash.h"

namespace tensorreduce {
namespace {

// These never write a page back, and so don't notice a write to it through a mapping.
constexpr std::array<uint32_t, 3> kInMemory = {TMPFS_MAGIC, RAMFS_MAGIC, HUGETLBFS_MAGIC};
// On these a lease sees every writer. On a network's or a layered file system it may not.
constexpr std::array<uint32_t, 3> kOnLocalDisk = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,
                                                  BTRFS_SUPER_MAGIC};
// Linux writes a page back within 35 seconds by default, and stamps the next write to it.
constexpr absl::Duration kQuietAge = absl::Minutes(2);
// FAT's.
constexpr absl::Duration kLongestTick = absl::Seconds(2);

absl::Time ToTime(const statx_timestamp& time) {
  return absl::FromUnixSeconds(time.tv_sec) + absl::Nanoseconds(time.tv_nsec);
}

// By the clock that stamps files, which moves in ticks. Negative until that of `stamp` is over.
absl::Duration Age(const FileStamp& stamp) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  const bool in_seconds = absl::ToTimespec(stamp.changed).tv_nsec == 0;
  return absl::TimeFromTimespec(now) - stamp.changed -
         (in_seconds ? kLongestTick : absl::Nanoseconds(1));
}

// Linux grants a read lease only while nobody has the file open or mapped for writing, and only to
// its owner. It is given back at once, so that it holds up no writer.
std::optional<bool> HasWriter(int file) {
  // A writer who comes in between raises a signal. SIGIO would end the process; this is ignored.
  if (fcntl(file, F_SETSIG, SIGURG) != 0) return std::nullopt;
  if (fcntl(file, F_SETLEASE, F_RDLCK) != 0)
    return errno == EAGAIN ? std::optional(true) : std::nullopt;
  fcntl(file, F_SETLEASE, F_UNLCK);
  return false;
}

absl::Status BecameShorter() { return absl::AbortedError("became shorter while it was read"); }

}  // namespace

absl::StatusOr<FileStamp> StampOf(int file) {
  struct statx about{};
  // A network's file system would otherwise answer from its cache.
  if (statx(file, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS | STATX_BTIME,
            &about) != 0) {
    return absl::ErrnoToStatus(errno, "can't be looked at");
  }
  if ((about.stx_mask & STATX_BTIME) == 0) about.stx_btime = {};
  return FileStamp{.size = static_cast<int64_t>(about.stx_size),
                   .modified = ToTime(about.stx_mtime),
                   .changed = ToTime(about.stx_ctime),
                   .born = ToTime(about.stx_btime),
                   .device = makedev(about.stx_dev_major, about.stx_dev_minor),
                   .inode = about.stx_ino,
                   .links = about.stx_nlink,
                   .mode = about.stx_mode};
}

void AwaitNextTick(const FileStamp& stamp) {
  // A stamp that lies further ahead comes from another host's clock.
  if (stamp.changed > absl::Now()) return;
  for (absl::Duration age = Age(stamp); age < absl::ZeroDuration() && age > -2 * kLongestTick;
       age = Age(stamp)) {
    absl::SleepFor(absl::Milliseconds(1));
  }
}

bool StampShowsWrites(int file, const FileStamp& stamp) {
  struct statfs system{};
  if (fstatfs(file, &system) != 0) return false;
  const auto type = static_cast<uint32_t>(system.f_type);
  const absl::Duration age = Age(stamp);
  if (age < absl::ZeroDuration() || std::ranges::count(kInMemory, type) > 0) return false;
  const std::optional<bool> has_writer =
      std::ranges::count(kOnLocalDisk, type) > 0 ? HasWriter(file) : std::nullopt;
  return has_writer ? !*has_writer : age > kQuietAge;
}

absl::Status CheckStamp(int file, const FileStamp& before) {
  TR_ASSIGN_OR_RETURN(const FileStamp now, StampOf(file));
  if (now.size < before.size) return BecameShorter();
  // A file that is deleted, or replaced by a rename, loses a link and keeps its contents.
  const bool explained = now.links != before.links || now.mode != before.mode;
  const bool same = now.size == before.size && now.modified == before.modified &&
                    (now.changed == before.changed || explained);
  return same ? absl::OkStatus() : ChangedWhileRead();
}

absl::Status ChangedWhileRead() {
  return absl::AbortedError("changed while it was read; try again once its writer is done");
}

absl::Status ReadAt(int file, int64_t offset, absl::Span<char> to) {
  for (int64_t done = 0; done < std::ssize(to);) {
    const ssize_t got = pread(file, to.data() + done, to.size() - done, offset + done);
    if (got == 0) return BecameShorter();
    if (got < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "can't be read");
    done += std::max<ssize_t>(got, 0);
  }
  return absl::OkStatus();
}

std::vector<Fingerprint> Fingerprints(int64_t offset, std::string_view bytes) {
  std::vector<Fingerprint> prints;
  for (int64_t at = 0; at < std::ssize(bytes); at += Fingerprint::kMaxBytes) {
    const std::string_view block = bytes.substr(at, Fingerprint::kMaxBytes);
    prints.push_back({offset + at, std::ssize(block), XXH3_64bits(block.data(), block.size())});
  }
  return prints;
}

absl::Status CheckFingerprint(int file, const Fingerprint& print) {
  const auto size = static_cast<size_t>(print.size);
  const auto block = std::make_unique_for_overwrite<char[]>(size);
  TR_RETURN_IF_ERROR(ReadAt(file, print.offset, {block.get(), size}));
  return XXH3_64bits(block.get(), size) == print.hash ? absl::OkStatus() : ChangedWhileRead();
}

}  // namespace tensorreduce
