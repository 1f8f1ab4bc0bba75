// Adds up the progress of a call's RPCs, from any threads, for the caller's callback.

#ifndef TENSORREDUCE_CLIENT_INTERNAL_METER_H_
#define TENSORREDUCE_CLIENT_INTERNAL_METER_H_

#include <cstdint>
#include <functional>

#include "absl/synchronization/mutex.h"
#include "client/client_options.h"

namespace tensorreduce::client_internal {

class Meter {
 public:
  // One attempt's part of the progress, which is taken back unless it is kept.
  class Share {
   public:
    // With a null meter it does nothing.
    explicit Share(Meter* meter) : meter_(meter != nullptr && meter->report_ ? meter : nullptr) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() {
      if (meter_ == nullptr) return;
      const absl::MutexLock lock(meter_->mutex_);
      AddTo(meter_->progress_, moved_, -1);
    }

    void Add(const Progress& more) {
      if (meter_ == nullptr) return;
      const absl::MutexLock lock(meter_->mutex_);
      AddTo(moved_, more, 1);
      AddTo(meter_->progress_, more, 1);
      meter_->report_(meter_->progress_);
    }
    void Keep() { meter_ = nullptr; }

   private:
    static void AddTo(Progress& sum, const Progress& more, int sign) {
      sum.sent_bytes += sign * more.sent_bytes;
      sum.received_bytes += sign * more.received_bytes;
      sum.total_receive_bytes += sign * more.total_receive_bytes;
    }

    Meter* meter_;
    Progress moved_;
  };

  // `report` may be empty, and must outlive the meter.
  Meter(const std::function<void(const Progress&)>& report, int64_t total_send_bytes)
      : report_(report), progress_{.total_send_bytes = total_send_bytes} {}

 private:
  const std::function<void(const Progress&)>& report_;
  absl::Mutex mutex_;
  Progress progress_;
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_METER_H_
