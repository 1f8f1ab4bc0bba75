#include "server/engine/data/data_root.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <deque>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tensor/io/escape.h"

namespace tensorreduce {
namespace {

// As Linux allows.
constexpr int kMaxLinks = 40;
// Each folder on the way stays open.
constexpr size_t kMaxDepth = 64;

void PushNames(std::string_view path, std::deque<std::string>& names) {
  const std::vector<std::string> more = absl::StrSplit(path, '/', absl::SkipEmpty());
  names.insert(names.begin(), more.begin(), more.end());
}

absl::Status Outside() {
  return absl::PermissionDeniedError(
      "it must be relative to the server's --data-root and stay under it, as must its links");
}

absl::Status NotRegular() { return absl::InvalidArgumentError("it is not a regular file"); }

absl::Status Failed() {
  return absl::ErrnoToStatus(errno, "it can't be opened under the server's --data-root");
}

// Knows the server's own files by their inodes. It looks both before and after a file is opened, as
// a key may be replaced in between.
class Secrets {
 public:
  explicit Secrets(const std::vector<std::string>& paths) : paths_(paths) { Look(); }

  void Look() {
    for (const std::string& path : paths_) {
      if (struct stat about{}; !path.empty() && stat(path.c_str(), &about) == 0)
        inodes_.emplace_back(about.st_dev, about.st_ino);
    }
  }
  void Pass(const struct stat& about) { passed_.emplace_back(about.st_dev, about.st_ino); }
  bool passed_any() const { return std::ranges::find_first_of(passed_, inodes_) != passed_.end(); }

 private:
  const std::vector<std::string>& paths_;
  std::vector<std::pair<dev_t, ino_t>> inodes_;
  std::vector<std::pair<dev_t, ino_t>> passed_;
};

// The name may have changed hands since it was looked at. A pipe would block without O_NONBLOCK.
absl::StatusOr<OpenFile> OpenRegular(int folder, const std::string& name, Secrets& secrets) {
  OpenFile file(
      openat(folder, name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY));
  struct stat about{};
  if (file.get() < 0 || fstat(file.get(), &about) != 0) return Failed();
  if (!S_ISREG(about.st_mode)) return NotRegular();
  secrets.Pass(about);
  return file;
}

absl::StatusOr<OpenFile> Walk(int root, std::string_view path, bool folder_too, Secrets& secrets) {
  if (path.size() >= PATH_MAX || path.find('\0') != std::string_view::npos)
    return absl::InvalidArgumentError("a path has under 4,096 bytes, none of them zero");
  if (path.starts_with('/')) return Outside();
  std::deque<std::string> names;
  PushNames(path, names);
  std::vector<OpenFile> folders;
  for (int links = 0; !names.empty();) {
    const std::string name = std::move(names.front());
    names.pop_front();
    if (name == ".") continue;
    if (name == "..") {
      if (folders.empty()) return Outside();
      folders.pop_back();
      continue;
    }
    const int folder = folders.empty() ? root : folders.back().get();
    OpenFile next(openat(folder, name.c_str(), O_PATH | O_CLOEXEC | O_NOFOLLOW));
    struct stat about{};
    if (next.get() < 0 || fstat(next.get(), &about) != 0) return Failed();
    if (S_ISLNK(about.st_mode)) {
      if (++links > kMaxLinks) return absl::InvalidArgumentError("it passes over 40 links");
      std::string target(PATH_MAX, '\0');
      const ssize_t size = readlinkat(next.get(), "", target.data(), target.size());
      if (size < 0) return Failed();
      target.resize(size);
      if (target.starts_with('/')) return Outside();
      PushNames(target, names);
    } else if (S_ISDIR(about.st_mode)) {
      if (folders.size() == kMaxDepth)
        return absl::InvalidArgumentError("it is over 64 folders deep");
      secrets.Pass(about);
      folders.push_back(std::move(next));
    } else if (!names.empty()) {
      return absl::NotFoundError("it goes through a file as if that were a folder");
    } else {
      return S_ISREG(about.st_mode) ? OpenRegular(folder, name, secrets) : NotRegular();
    }
  }
  if (!folder_too) return NotRegular();
  OpenFile last(openat(folders.empty() ? root : folders.back().get(), ".", O_RDONLY | O_CLOEXEC));
  if (last.get() < 0) return Failed();
  return last;
}

}  // namespace

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<DataRoot> DataRoot::Open(const std::string& folder,
                                        std::vector<std::string> secrets) {
  OpenFile root(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (root.get() < 0) return absl::ErrnoToStatus(errno, absl::StrCat("--data-root ", folder));
  Secrets above(secrets);
  std::error_code error;
  for (auto at = std::filesystem::canonical(folder, error); at.has_relative_path();
       at = at.parent_path()) {
    if (struct stat about{}; stat(at.c_str(), &about) == 0) above.Pass(about);
  }
  if (above.passed_any()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--data-root ", folder,
                     " lies within a --state-dir, which is never served; keep them apart"));
  }
  return DataRoot(std::move(root), std::move(secrets));
}

absl::StatusOr<OpenFile> DataRoot::Find(std::string_view path, bool folder_too) const {
  Secrets secrets(secrets_);
  absl::StatusOr<OpenFile> file = Walk(folder_.get(), path, folder_too, secrets);
  secrets.Look();
  if (!secrets.passed_any()) return file;
  return absl::PermissionDeniedError("a server never serves its state, key or tokens as data");
}

absl::StatusOr<OpenFile> DataRoot::OpenForReading(std::string_view path,
                                                  std::string_view field) const {
  absl::StatusOr<OpenFile> file = Find(path, false);
  if (file.ok()) return file;
  return absl::Status(file.status().code(),
                      absl::StrCat(field, " is ", Quoted(path), "; ", file.status().message()));
}

}  // namespace tensorreduce
