#include "server/accumulators/slots.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "kernels/running/total.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {

absl::StatusOr<std::byte*> Slot::Buffer(int64_t bytes) {
  if (buffer_.size() < bytes || buffer_.size() / 2 > bytes) {
    buffer_ = {};
    TR_ASSIGN_OR_RETURN(buffer_, running::AllocateLarge(bytes));
  }
  return buffer_.data();
}

void Slots::GiveBack::operator()(Slot* slot) const {
  slot->freed_at_ = absl::Now();
  const absl::MutexLock lock(slots->mutex_);
  slots->free_.push_back(slot);
}

Slots::Slots(int count) : slots_(count) {
  for (Slot& slot : slots_) free_.push_back(&slot);
}

absl::StatusOr<Slots::Held> Slots::Take(absl::FunctionRef<absl::Status()> check) {
  constexpr absl::Duration kCheckEvery = absl::Milliseconds(100);
  const absl::MutexLock lock(mutex_);
  const auto place = waiters_.emplace(waiters_.end());
  const absl::Cleanup leave = [&] { waiters_.erase(place); };
  const auto served = [&] { return place == waiters_.begin() && !free_.empty(); };
  while (!mutex_.AwaitWithTimeout(absl::Condition(&served), kCheckEvery)) {
    mutex_.unlock();
    const absl::Cleanup lock_again = [this] { mutex_.lock(); };
    TR_RETURN_IF_ERROR(check());
  }
  Held slot(free_.back(), GiveBack{this});
  free_.pop_back();
  return slot;
}

void Slots::Trim(absl::Duration unused) {
  // Freed once the lock is released.
  std::vector<HostBytes> buffers;
  const absl::MutexLock lock(mutex_);
  for (Slot* slot : free_) {
    if (absl::Now() - slot->freed_at_ >= unused)
      buffers.push_back(std::exchange(slot->buffer_, {}));
  }
}

int Slots::held() const {
  const absl::MutexLock lock(mutex_);
  return static_cast<int>(slots_.size() - free_.size());
}

int Slots::waiting() const {
  const absl::MutexLock lock(mutex_);
  return static_cast<int>(waiters_.size());
}

}  // namespace tensorreduce::accumulators
