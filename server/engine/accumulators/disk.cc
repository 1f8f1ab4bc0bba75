#include "server/engine/accumulators/disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "server/engine/data/data_root.h"
#include "tensor/io/escape.h"
#include "tensor/io/file.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {

namespace fs = std::filesystem;

namespace {

int64_t CrcOf(int64_t count) {
  return static_cast<uint32_t>(
      absl::ComputeCrc32c({reinterpret_cast<const char*>(&count), sizeof count}));
}

}  // namespace

absl::Status Failed(std::string_view verb, const fs::path& path) {
  const int cause = errno;
  const bool full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
  return {full ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kUnavailable,
          absl::StrCat("can't ", verb, " ", Quoted(path.filename().string()), ": ",
                       std::generic_category().message(cause))};
}

fs::space_info SpaceAt(fs::path folder) {
  std::error_code error;
  for (folder = fs::absolute(folder, error); !folder.empty(); folder = folder.parent_path()) {
    if (const fs::space_info space = fs::space(folder, error); !error) return space;
    if (!folder.has_relative_path()) break;
  }
  return {};
}

absl::Status SyncFolder(const fs::path& path) {
  return SyncNames(path) ? absl::OkStatus() : Failed("sync", path);
}

absl::Status MakeFolder(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return absl::OkStatus();
  TR_RETURN_IF_ERROR(MakeFolder(path.parent_path()));
  if (mkdir(path.c_str(), S_IRWXU) != 0) {
    absl::Status failure = Failed("make the folder", path);
    // Another server may have just made it.
    if (!fs::is_directory(path, error)) return failure;
  }
  return SyncFolder(path.parent_path());
}

absl::Status Rename(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) return Failed("make", to);
  return SyncFolder(to.parent_path());
}

absl::Status WriteCount(const fs::path& path, int64_t count) {
  const std::array record = {count, CrcOf(count)};
  const OpenFile file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (file.get() < 0 || write(file.get(), &record, sizeof record) != sizeof record ||
      fdatasync(file.get()) != 0) {
    return Failed("write", path);
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ReadCount(const fs::path& path) {
  std::array<int64_t, 2> record{};
  const OpenFile file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = file.get() < 0 ? -1 : read(file.get(), &record, sizeof record);
  if (size < 0 && errno != ENOENT) return Failed("read", path);
  if (size == sizeof record && record[1] == CrcOf(record[0])) return record[0];
  return absl::DataLossError(
      absl::StrCat("its file ", Quoted(path.filename().string()), " is missing or damaged"));
}

}  // namespace tensorreduce::accumulators
