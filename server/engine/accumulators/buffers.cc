#include "server/engine/accumulators/buffers.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "kernels/running/total.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {

void Buffers::GiveBack::operator()(HostBytes* buffer) const {
  const absl::MutexLock lock(buffers->mutex_);
  for (Entry& entry : buffers->entries_) {
    if (&entry.buffer == buffer) entry.idle_since = absl::Now();
  }
}

absl::StatusOr<Buffers::Held> Buffers::Take(int64_t bytes, int64_t limit) {
  // Freed once the lock is released, and before the new buffer's pages are touched.
  std::list<Entry> dropped;
  const absl::MutexLock lock(mutex_);
  int64_t total = bytes;
  for (Entry& entry : entries_) {
    // Only the same size will do, as the caller has reserved no more.
    if (entry.idle_since != absl::InfiniteFuture() && entry.buffer.size() == bytes) {
      entry.idle_since = absl::InfiniteFuture();
      return Held(&entry.buffer, GiveBack{this});
    }
    total += entry.buffer.size();
  }
  while (total > limit || std::ssize(entries_) >= count_) {
    const auto oldest = std::ranges::min_element(entries_, {}, &Entry::idle_since);
    if (oldest == entries_.end() || oldest->idle_since == absl::InfiniteFuture()) break;
    total -= oldest->buffer.size();
    dropped.splice(dropped.end(), entries_, oldest);
  }
  TR_ASSIGN_OR_RETURN(HostBytes buffer, running::AllocateLarge(bytes));
  entries_.push_back({std::move(buffer)});
  return Held(&entries_.back().buffer, GiveBack{this});
}

void Buffers::Trim(absl::Duration idle) {
  // Freed once the lock is released.
  std::list<Entry> dropped;
  const absl::MutexLock lock(mutex_);
  const absl::Time now = absl::Now();
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (now - entry->idle_since >= idle) dropped.splice(dropped.end(), entries_, entry);
  }
}

int64_t Buffers::bytes() const {
  const absl::MutexLock lock(mutex_);
  int64_t total = 0;
  for (const Entry& entry : entries_) total += entry.buffer.size();
  return total;
}

}  // namespace tensorreduce::accumulators
