#include "server/watchdog.h"

#include <functional>
#include <list>
#include <optional>
#include <thread>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/cleanup/cleanup.h"
#include "absl/synchronization/mutex.h"
#include "server/engine/worker_pool.h"
#include "server/forwarding_backend.h"
#include "server/periodic.h"

namespace tensorreduce {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(100);

// It counts its own ticks, since the system's clocks run on while the process is stopped.
class Watchdog {
 public:
  explicit Watchdog(absl::Duration patience) : patience_(patience) {}

  // Watches the caller until the result is destroyed.
  auto Watch() {
    const absl::MutexLock lock(mutex_);
    return absl::Cleanup([this, entry = starts_.insert(starts_.end(), now_)] {
      const absl::MutexLock lock(mutex_);
      starts_.erase(entry);
    });
  }

  // A driver may block every caller behind a kernel that hangs, so another thread does the asking.
  absl::Status Check(const std::function<absl::Status()>& ask) {
    const auto watching = Watch();
    const auto answer = std::make_shared<std::optional<absl::Status>>();
    const absl::MutexLock lock(mutex_);
    if (!hung_) {
      asker_.Submit([this, ask, answer] {
        absl::Status status = ask();
        const absl::MutexLock lock(mutex_);
        *answer = std::move(status);
      });
    }
    const auto known = [&] { return hung_ || answer->has_value(); };
    mutex_.Await(absl::Condition(&known));
    return answer->value_or(absl::UnavailableError("a piece of work has hung on the device for " +
                                                   absl::FormatDuration(patience_)));
  }

 private:
  void Tick() {
    const absl::MutexLock lock(mutex_);
    now_ += kTick;
    if (!starts_.empty() && now_ - starts_.front() > patience_) hung_ = true;
  }

  const absl::Duration patience_;
  absl::Mutex mutex_;
  absl::Duration now_ ABSL_GUARDED_BY(mutex_);
  // Of the leases and checks under way, oldest first.
  std::list<absl::Duration> starts_ ABSL_GUARDED_BY(mutex_);
  bool hung_ = false;
  WorkerPool asker_{1};
  std::jthread ticker_ = RunEvery(absl::ToChronoMilliseconds(kTick), [this] { Tick(); });
};

class WatchedBackend final : public ForwardingBackend {
 public:
  WatchedBackend(std::unique_ptr<Backend> backend, absl::Duration patience)
      : ForwardingBackend(std::move(backend)), watchdog_(patience) {}

  std::unique_ptr<Lease> Acquire() override {
    std::unique_ptr<Lease> lease = ForwardingBackend::Acquire();
    return std::unique_ptr<Lease>(new GuardedLease(std::move(lease), watchdog_.Watch()));
  }
  absl::Status Check() override {
    return watchdog_.Check([this] { return ForwardingBackend::Check(); });
  }

 private:
  Watchdog watchdog_;
};

}  // namespace

std::unique_ptr<Backend> Watched(std::unique_ptr<Backend> backend, absl::Duration patience) {
  return std::make_unique<WatchedBackend>(std::move(backend), patience);
}

}  // namespace tensorreduce
