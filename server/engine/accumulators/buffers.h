// Memory for staged contributions. It is used again, as new pages cost as much as filling them
// does. Thread-safe.
//
//   TR_ASSIGN_OR_RETURN(const Buffers::Held buffer, buffers.Take(bytes, limit));

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_BUFFERS_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_BUFFERS_H_

#include <cstdint>
#include <list>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "kernels/runtime/host_bytes.h"

namespace tensorreduce::accumulators {

class Buffers {
  struct GiveBack {
    void operator()(HostBytes* buffer) const;
    Buffers* buffers;
  };

 public:
  using Held = std::unique_ptr<HostBytes, GiveBack>;

  // Idle buffers are freed to keep their number, with those that are held, within `count`.
  explicit Buffers(int count) : count_(count) {}

  // The caller has reserved `bytes` of `limit`. Idle buffers are freed to keep all within it.
  absl::StatusOr<Held> Take(int64_t bytes, int64_t limit);
  // Frees those that have been idle for this long.
  void Trim(absl::Duration idle);

  // Held and idle.
  int64_t bytes() const;

 private:
  struct Entry {
    HostBytes buffer;
    // InfiniteFuture while it is held.
    absl::Time idle_since = absl::InfiniteFuture();
  };

  const int count_;
  mutable absl::Mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_BUFFERS_H_
