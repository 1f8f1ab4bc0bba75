// Tensors kept in the backend's memory under ids, within a quota. Thread-safe.
//
//   TR_ASSIGN_OR_RETURN(std::shared_ptr<StoredTensor> tensor, store.Allocate(view, bytes, now));
//   ... fill tensor->buffer ...
//   TR_RETURN_IF_ERROR(store.Insert("weights", tensor, /*replace=*/false, now));

#ifndef TENSORREDUCE_SERVER_ENGINE_DATA_TENSOR_STORE_H_
#define TENSORREDUCE_SERVER_ENGINE_DATA_TENSOR_STORE_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "kernels/runtime/backend.h"
#include "tensor/view.h"

namespace tensorreduce {

inline constexpr std::string_view kStoredTensors = "storedTensors";

// It counts against the quota until its last holder lets go, which may be after it was deleted or
// replaced. It must not outlive the store.
struct StoredTensor {
  View view;
  int64_t bytes;
  Buffer buffer;
  absl::uint128 digest = 0;
  absl::Time created;
  absl::Time expires = absl::InfiniteFuture();
};

class TensorStore {
 public:
  using Entry = std::pair<std::string, std::shared_ptr<const StoredTensor>>;

  TensorStore(Backend& backend, int64_t quota_bytes) : backend_(backend), quota_(quota_bytes) {}

  // RESOURCE_EXHAUSTED if the quota has no room: nothing is evicted.
  absl::StatusOr<std::shared_ptr<StoredTensor>> Allocate(const View& view, int64_t bytes,
                                                         absl::Time now);
  // ALREADY_EXISTS if the id is taken.
  absl::Status CheckFree(const std::string& id, absl::Time now) const;
  absl::Status Insert(const std::string& id, std::shared_ptr<const StoredTensor> tensor,
                      bool replace, absl::Time now);

  // NOT_FOUND from the moment that it expires.
  absl::StatusOr<std::shared_ptr<const StoredTensor>> Find(const std::string& id,
                                                           absl::Time now) const;
  absl::Status Erase(const std::string& id, absl::Time now);
  // Up to `count`, in order of id.
  std::vector<Entry> List(const std::string& after, int count, absl::Time now) const;

  // Frees those that have expired.
  void Sweep(absl::Time now);
  int64_t used_bytes() const { return used_; }

 private:
  bool Charge(int64_t bytes);
  std::shared_ptr<const StoredTensor> Live(const std::string& id, absl::Time now) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  Backend& backend_;
  const int64_t quota_;
  std::atomic<int64_t> used_ = 0;
  mutable absl::Mutex mutex_;
  // Freeing GPU memory waits for the device, so tensors are let go outside the lock.
  std::map<std::string, std::shared_ptr<const StoredTensor>> tensors_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_DATA_TENSOR_STORE_H_
