#include "tensor/io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::Status LastError(const std::string& path, std::string_view action) {
  const int number = errno;
  return absl::ErrnoToStatus(number, absl::StrCat(path, ": can't ", action));
}

absl::StatusOr<absl::Cord> ReadToEnd(int file, const std::string& path) {
  absl::Cord bytes;
  std::string block(size_t{1} << 16, '\0');
  while (true) {
    const ssize_t count = read(file, block.data(), block.size());
    if (count == 0) return bytes;
    if (count > 0) {
      bytes.Append(std::string_view(block.data(), count));
    } else if (errno != EINTR) {
      return LastError(path, "read");
    }
  }
}

absl::Status WriteAll(int file, const std::string& path, const absl::Cord& bytes) {
  for (std::string_view chunk : bytes.Chunks()) {
    while (!chunk.empty()) {
      const ssize_t count = write(file, chunk.data(), chunk.size());
      if (count >= 0) {
        chunk.remove_prefix(count);
      } else if (errno != EINTR) {
        return LastError(path, "write");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status WriteDirectly(const std::string& path, const absl::Cord& bytes) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) return LastError(path, "write");
  const absl::Cleanup closer = [file] { close(file); };
  return WriteAll(file, path, bytes);
}

}  // namespace

absl::StatusOr<absl::Cord> ReadFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return LastError(path, "open");
  const absl::Cleanup closer = [file] { close(file); };

  struct stat info = {};
  if (fstat(file, &info) != 0) return LastError(path, "read");
  if (!S_ISREG(info.st_mode) && !S_ISFIFO(info.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat(
        path, ": is a ", S_ISDIR(info.st_mode) ? "directory" : "device", ", not a file"));
  }
  const auto size = static_cast<size_t>(info.st_size);
  void* const mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  // Pipes, empty files and some file systems can't be mapped.
  if (mapping == MAP_FAILED) return ReadToEnd(file, path);
  return absl::MakeCordFromExternal({static_cast<const char*>(mapping), size},
                                    [mapping, size] { munmap(mapping, size); });
}

absl::Status WriteFile(const std::string& path, const absl::Cord& bytes) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return WriteDirectly(path, bytes);
  // A rename asks only the directory's leave, and would replace a read-only file.
  if (exists && access(path.c_str(), W_OK) != 0) return LastError(path, "write");

  std::error_code unresolved;
  std::filesystem::path target = std::filesystem::canonical(path, unresolved);
  if (unresolved) target = path;
  // Beside the target, because a rename can't cross file systems.
  const std::filesystem::path temporary =
      target.parent_path() / absl::StrCat(".tensorreduce-", absl::Hex(std::random_device()()));
  const int file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return LastError(path, "write");
  const absl::Cleanup closer = [file] { close(file); };
  absl::Cleanup remover = [&temporary] { unlink(temporary.c_str()); };

  if (exists && fchmod(file, old.st_mode & 0777) != 0) return LastError(path, "keep its mode");
  TR_RETURN_IF_ERROR(WriteAll(file, path, bytes));
  if (fsync(file) != 0 || std::rename(temporary.c_str(), target.c_str()) != 0) {
    return LastError(path, "write");
  }
  std::move(remover).Cancel();
  return absl::OkStatus();
}

}  // namespace tensorreduce
