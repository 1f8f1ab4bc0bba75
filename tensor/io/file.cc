#include "tensor/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <random>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tensor/io/bytes/file_stamp.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

namespace fs = std::filesystem;

absl::Status LastError(std::string_view action) {
  const int number = errno;
  return absl::ErrnoToStatus(number, absl::StrCat("can't ", action));
}

absl::StatusOr<absl::Cord> ReadToEnd(int file, int64_t limit) {
  std::string bytes;
  std::string block(size_t{1} << 16, '\0');
  while (true) {
    const ssize_t count = read(file, block.data(), block.size());
    if (count == 0) return absl::Cord(std::move(bytes));
    if (count > 0) {
      TR_RETURN_IF_ERROR(CheckUnpackedSize("the stream", bytes.size() + count, limit));
      bytes.append(block, 0, count);
    } else if (errno != EINTR) {
      return LastError("read");
    }
  }
}

// Mappings hold descriptors, and a command may read thousands of small files, such as states.
constexpr size_t kMaxCopiedBytes = size_t{64} << 10;

absl::StatusOr<absl::Cord> MapOrRead(int file, const FileStamp& stamp, std::string_view name,
                                     int64_t limit) {
  const off_t position = S_ISREG(stamp.mode) ? lseek(file, 0, SEEK_CUR) : -1;
  if (position < 0) return At(name, ReadToEnd(file, limit));
  AwaitNextTick(stamp);
  TR_ASSIGN_OR_RETURN(const std::optional<absl::Cord> mapped,
                      At(name, MapWatchedFile(file, stamp, name)));
  // Empty files and some file systems can't be mapped.
  if (!mapped) {
    TR_ASSIGN_OR_RETURN(absl::Cord bytes, At(name, ReadToEnd(file, limit)));
    TR_RETURN_IF_ERROR(At(name, CheckStamp(file, stamp)));
    return bytes;
  }
  if (mapped->size() > kMaxCopiedBytes) return mapped->Subcord(position, mapped->size());
  FileWatch watch;
  TR_ASSIGN_OR_RETURN(const absl::Cord copy, watch.Copy(*mapped));
  TR_RETURN_IF_ERROR(watch.Check());
  return copy.Subcord(position, copy.size());
}

// The entry of /proc/PID/fd that `path` leads to, as /dev/stdout does.
std::optional<fs::path> DescriptorEntry(fs::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMaxLinks && !error; ++links) {
    const fs::path folder = fs::canonical(path.parent_path() / ".", error);
    if (folder.native().starts_with("/proc/") && folder.filename() == "fd")
      return folder / path.filename();
    if (!error) path = folder / fs::read_symlink(path, error);
  }
  return std::nullopt;
}

// Opening it by name would start at the file's first byte, whatever the shell's `>>` or an earlier
// command has put there.
int OpenDescriptor(const fs::path& entry) {
  std::error_code error;
  const bool ours = entry.native().starts_with(fs::canonical("/proc/self", error).native() + "/");
  int number = 0;
  if (ours && !error && absl::SimpleAtoi(entry.filename().native(), &number))
    return fcntl(number, F_DUPFD_CLOEXEC, 0);
  return open(entry.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
}

absl::Status WritePiece(int file, const absl::Cord& bytes) {
  for (std::string_view chunk : bytes.Chunks()) {
    while (!chunk.empty()) {
      const ssize_t count = write(file, chunk.data(), chunk.size());
      if (count >= 0) {
        chunk.remove_prefix(count);
      } else if (errno != EINTR) {
        return LastError("write");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status WriteAll(int file, const absl::Cord& bytes) {
  constexpr size_t kPieceBytes = size_t{8} << 20;
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    TR_RETURN_IF_ERROR(WritePiece(file, Transient(bytes.Subcord(at, kPieceBytes))));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FileContents> ReadFileAndVersion(const std::string& path,
                                                int64_t max_unmapped_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return At(path, LastError("open"));
  const absl::Cleanup closer = [file] { close(file); };

  TR_ASSIGN_OR_RETURN(const FileStamp stamp, At(path, StampOf(file)));
  if (!S_ISREG(stamp.mode) && !S_ISFIFO(stamp.mode)) {
    return At(path, Invalid("is a ", S_ISDIR(stamp.mode) ? "directory" : "device", ", not a file"));
  }
  FileContents contents;
  TR_ASSIGN_OR_RETURN(contents.bytes, MapOrRead(file, stamp, path, max_unmapped_bytes));
  // A file may have no name left, as a shell's here-document has none.
  std::error_code nameless;
  const fs::path canonical = fs::canonical(path, nameless);
  if (S_ISREG(stamp.mode) && !nameless) {
    contents.version =
        absl::StrCat(canonical.native(), " ", stamp.size, " ", absl::ToUnixNanos(stamp.modified));
  }
  return contents;
}

absl::StatusOr<absl::Cord> ReadFile(const std::string& path, int64_t max_unmapped_bytes) {
  TR_ASSIGN_OR_RETURN(FileContents contents, ReadFileAndVersion(path, max_unmapped_bytes));
  return std::move(contents.bytes);
}

absl::StatusOr<absl::Cord> ReadStandardInput(int64_t max_unmapped_bytes) {
  constexpr std::string_view kName = "standard input";
  TR_ASSIGN_OR_RETURN(const FileStamp stamp, At(kName, StampOf(STDIN_FILENO)));
  return MapOrRead(STDIN_FILENO, stamp, kName, max_unmapped_bytes);
}

bool SyncNames(const std::string& folder) {
  const int file = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (file < 0) return false;
  const absl::Cleanup closer = [file] { close(file); };
  return fsync(file) == 0 || errno == EINVAL;
}

struct FileWriter::State {
  ~State() {
    if (file >= 0) close(file);
    if (temporary_exists) unlink(temporary.c_str());
  }

  absl::Status Open() {
    if (const std::optional<fs::path> entry = DescriptorEntry(path)) {
      file = OpenDescriptor(*entry);
      return file < 0 ? LastError("write") : absl::OkStatus();
    }
    struct stat old = {};
    const bool exists = stat(path.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
      file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
      return file < 0 ? LastError("write") : absl::OkStatus();
    }
    // A rename asks only the directory's leave, and would replace a read-only file.
    if (exists && access(path.c_str(), W_OK) != 0) return LastError("write");

    std::error_code unresolved;
    target = fs::canonical(path, unresolved);
    if (unresolved) target = path;
    // Beside the target, because a rename can't cross file systems.
    const fs::path folder = target.parent_path() / ".";
    temporary = folder / absl::StrCat(".tensorreduce-", absl::Hex(std::random_device()()));
    // A file without a name leaves nothing behind if the process is killed. Naming it needs /proc.
    if (access("/proc/self/fd", X_OK) == 0) {
      file = open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    }
    if (file < 0) {
      file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (file < 0) return LastError("write");
      temporary_exists = true;
    }
    if (exists && fchmod(file, old.st_mode & 0777) != 0) return LastError("keep its mode");
    return absl::OkStatus();
  }

  absl::Status Replace() {
    if (target.empty()) return absl::OkStatus();
    if (fsync(file) != 0) return LastError("write");
    if (!temporary_exists) {
      const std::string self = absl::StrCat("/proc/self/fd/", file);
      if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) != 0) {
        return LastError("write");
      }
      temporary_exists = true;
    }
    if (std::rename(temporary.c_str(), target.c_str()) != 0) return LastError("write");
    temporary_exists = false;
    // The caller may now let go of its only other copy. A folder that can be written but not read
    // can't be synced, and the file is in place either way.
    SyncNames(target.parent_path() / ".");
    return absl::OkStatus();
  }

  std::string path;
  // Empty for a pipe, device or descriptor, which is written directly.
  fs::path target;
  fs::path temporary;
  bool temporary_exists = false;
  int file = -1;
  absl::Status status;
};

FileWriter::FileWriter(std::unique_ptr<State> state) : state_(std::move(state)) {}
FileWriter::FileWriter(FileWriter&&) noexcept = default;
FileWriter& FileWriter::operator=(FileWriter&&) noexcept = default;
FileWriter::~FileWriter() = default;

absl::StatusOr<FileWriter> FileWriter::Create(const std::string& path) {
  if (path.empty()) return Invalid("can't write to an empty path");
  auto state = std::make_unique<State>();
  state->path = path;
  TR_RETURN_IF_ERROR(At(path, state->Open()));
  return FileWriter(std::move(state));
}

const std::string& FileWriter::path() const { return state_->path; }

absl::Status FileWriter::Append(const absl::Cord& bytes) {
  if (state_->status.ok()) state_->status = WriteAll(state_->file, bytes);
  return At(path(), state_->status);
}

absl::Status FileWriter::Commit() {
  if (state_->status.ok()) state_->status = state_->Replace();
  TR_RETURN_IF_ERROR(At(path(), state_->status));
  state_->status = absl::FailedPreconditionError("is already complete");
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, const absl::Cord& bytes) {
  TR_ASSIGN_OR_RETURN(FileWriter writer, FileWriter::Create(path));
  TR_RETURN_IF_ERROR(writer.Append(bytes));
  return writer.Commit();
}

}  // namespace tensorreduce
