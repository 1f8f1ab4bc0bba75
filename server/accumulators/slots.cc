#include "server/accumulators/slots.h"

#include "absl/cleanup/cleanup.h"
#include "absl/time/time.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {

void Slots::GiveBack::operator()(Slots* slots) const {
  const absl::MutexLock lock(slots->mutex_);
  --slots->held_;
}

absl::StatusOr<Slots::Held> Slots::Take(absl::FunctionRef<absl::Status()> check) {
  constexpr absl::Duration kCheckEvery = absl::Milliseconds(100);
  const absl::MutexLock lock(mutex_);
  const auto place = waiters_.emplace(waiters_.end());
  const absl::Cleanup leave = [&] { waiters_.erase(place); };
  const auto served = [&] { return place == waiters_.begin() && held_ < count_; };
  while (!mutex_.AwaitWithTimeout(absl::Condition(&served), kCheckEvery)) {
    mutex_.unlock();
    const absl::Cleanup lock_again = [this] { mutex_.lock(); };
    TR_RETURN_IF_ERROR(check());
  }
  ++held_;
  return Held(this);
}

int Slots::held() const {
  const absl::MutexLock lock(mutex_);
  return held_;
}

int Slots::waiting() const {
  const absl::MutexLock lock(mutex_);
  return static_cast<int>(waiters_.size());
}

}  // namespace tensorreduce::accumulators
