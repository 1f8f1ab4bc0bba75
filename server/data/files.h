// Reads ranges of files under a data root, on several threads, straight into memory that the
// backend copies from at full speed. Files are read, never mapped, so one that shrinks gives an
// error and no SIGBUS. Thread-safe.

#ifndef TENSORREDUCE_SERVER_DATA_FILES_H_
#define TENSORREDUCE_SERVER_DATA_FILES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "kernels/backend.h"
#include "server/data/data_root.h"
#include "server/data/source.h"
#include "server/worker_pool.h"

namespace tensorreduce {

class Files {
 public:
  // `backend` must outlive this, and this its sources. 0 threads picks a number from the cores.
  Files(DataRoot root, Backend& backend, int threads = 0);

  // `field` is the path to the FileRange in its request. No size means the rest of the file.
  absl::StatusOr<std::unique_ptr<Source>> Open(const std::string& path, int64_t offset,
                                               std::optional<int64_t> size, std::string_view field);

 private:
  class Range;

  absl::StatusOr<Buffer> TakeBuffer();
  void KeepBuffer(Buffer buffer);

  const DataRoot root_;
  Backend& backend_;
  // How many ranges one source reads ahead.
  const int64_t depth_;
  absl::Mutex mutex_;
  // Pinning memory is slow, so some is kept between calls.
  std::vector<Buffer> idle_ ABSL_GUARDED_BY(mutex_);
  WorkerPool readers_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_DATA_FILES_H_
