// Reads ranges of files under a data root, on several threads, straight into memory that the
// backend copies from at full speed. Files are read, never mapped, so one that shrinks gives an
// error and no SIGBUS. Thread-safe.

#ifndef TENSORREDUCE_SERVER_ENGINE_DATA_FILES_H_
#define TENSORREDUCE_SERVER_ENGINE_DATA_FILES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "kernels/runtime/backend.h"
#include "server/engine/data/data_root.h"
#include "server/engine/data/source.h"
#include "server/engine/worker_pool.h"

namespace tensorreduce {

struct FileStamp;

// What callers know a file's contents by. It outlasts a restart of the server or of its host.
std::string VersionOf(const FileStamp& stamp);

class Files {
 public:
  // `backend` must outlive this, and this its sources. 0 threads picks a number from the cores.
  Files(DataRoot root, Backend& backend, int threads = 0);

  struct Wanted {
    std::string path;
    int64_t offset = 0;
    // None means the rest of the file.
    std::optional<int64_t> size = std::nullopt;
    // From VersionOf, or empty for any.
    std::string version = "";
  };
  // `field` is the path to the FileRange in its request. Reading is ABORTED if the file has changed
  // since this, so a call that opens all its ranges before it reads one sees a single version.
  absl::StatusOr<std::unique_ptr<Source>> Open(const Wanted& wanted, std::string_view field,
                                               const Call& call);

  const DataRoot& root() const { return root_; }

 private:
  class Range;
  struct Reading;
  struct Doubts;

  std::shared_ptr<Doubts> DoubtsOf(const Call& call);
  // Whether the file is still as it was, by its stamp and by reading again.
  absl::Status Confirm(const OpenFile& file, const Reading& reading);
  absl::StatusOr<OpenFile> Reopen(const Reading& reading) const;

  absl::StatusOr<Buffer> TakeBuffer();
  void KeepBuffer(Buffer buffer);

  const DataRoot root_;
  Backend& backend_;
  // How many ranges one source reads ahead.
  const int64_t depth_;
  absl::Mutex mutex_;
  // Pinning memory is slow, so some is kept between calls.
  std::vector<Buffer> idle_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const Call*, std::weak_ptr<Doubts>> doubts_ ABSL_GUARDED_BY(mutex_);
  WorkerPool readers_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_DATA_FILES_H_
