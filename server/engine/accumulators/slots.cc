#include "server/engine/accumulators/slots.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

constexpr absl::Duration kCheckEvery = absl::Milliseconds(100);
constexpr absl::Duration kPaceOver = absl::Seconds(1);
// Eight senders that share a gigabit link are above it.
constexpr double kSlowBytesPerSecond = 4 << 20;

}  // namespace

void Slots::GiveBack::operator()(Slots* slots) const {
  const absl::MutexLock lock(slots->mutex_);
  slots->holders_.erase(holder);
}

absl::StatusOr<Slots::Held> Slots::Take(absl::FunctionRef<absl::Status()> check, Upload upload) {
  const absl::MutexLock lock(mutex_);
  const auto place = waiters_.emplace(waiters_.end());
  const absl::Cleanup leave = [&] { waiters_.erase(place); };
  const auto served = [&] { return place == waiters_.begin() && HasRoomFor(upload); };
  while (!mutex_.AwaitWithTimeout(absl::Condition(&served), kCheckEvery)) {
    if (place == waiters_.begin()) FindSlowHolders();
    if (served()) break;
    mutex_.unlock();
    const absl::Cleanup lock_again = [this] { mutex_.lock(); };
    TR_RETURN_IF_ERROR(check());
  }
  const int64_t left = upload.bytes_left();
  return Held(this, {holders_.insert(holders_.end(), {std::move(upload), absl::Now(), left})});
}

int Slots::HeldLocked() const {
  return static_cast<int>(std::ranges::count(holders_, false, &Holder::slow));
}

bool Slots::HasRoomFor(const Upload& upload) const {
  int64_t room = upload.memory_limit;
  for (const Holder& holder : holders_) room -= std::min(room, holder.upload.memory);
  return holders_.empty() || (HeldLocked() < count_ && upload.memory <= room);
}

void Slots::FindSlowHolders() {
  const absl::Time now = absl::Now();
  for (Holder& holder : holders_) {
    if (now - holder.seen < kPaceOver) continue;
    const int64_t left = holder.upload.bytes_left();
    const auto sent = static_cast<double>(std::exchange(holder.bytes_left, left) - left);
    const double seconds = absl::ToDoubleSeconds(now - std::exchange(holder.seen, now));
    holder.slow = left > 0 && sent < kSlowBytesPerSecond * seconds;
  }
}

int Slots::held() const {
  const absl::MutexLock lock(mutex_);
  return HeldLocked();
}

int Slots::waiting() const {
  const absl::MutexLock lock(mutex_);
  return static_cast<int>(waiters_.size());
}

}  // namespace tensorreduce::accumulators
