// A folder whose regular files callers may read, and nothing outside it. Thread-safe.
//
// A path is walked one name at a time from the open folder, and the system never follows a link or
// `..` for us, so there is no moment between a check and its use at which a link could be swapped.

#ifndef TENSORREDUCE_SERVER_ENGINE_DATA_DATA_ROOT_H_
#define TENSORREDUCE_SERVER_ENGINE_DATA_DATA_ROOT_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace tensorreduce {

// An open file descriptor.
class OpenFile {
 public:
  explicit OpenFile(int descriptor) : descriptor_(descriptor) {}
  OpenFile(OpenFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  OpenFile& operator=(OpenFile&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~OpenFile();

  // Negative if opening failed.
  int get() const { return descriptor_; }
  // Once something else has taken over closing it.
  void Release() { descriptor_ = -1; }

 private:
  int descriptor_;
};

class DataRoot {
 public:
  // `secrets` are the paths of files and folders that are never served, by whatever name they are
  // reached. They may be empty, not exist yet, or be replaced later.
  static absl::StatusOr<DataRoot> Open(const std::string& folder,
                                       std::vector<std::string> secrets = {});

  // Relative links are followed while they stay under the root. A way out is PERMISSION_DENIED,
  // whether or not anything is there. Messages start with `field`, and don't show the root.
  absl::StatusOr<OpenFile> OpenForReading(std::string_view path, std::string_view field) const;
  // The same for a folder too, with messages that leave out the path.
  absl::StatusOr<OpenFile> OpenFileOrFolder(std::string_view path) const {
    return Find(path, true);
  }

 private:
  DataRoot(OpenFile folder, std::vector<std::string> secrets)
      : folder_(std::move(folder)), secrets_(std::move(secrets)) {}

  absl::StatusOr<OpenFile> Find(std::string_view path, bool folder_too) const;

  OpenFile folder_;
  std::vector<std::string> secrets_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_DATA_DATA_ROOT_H_
