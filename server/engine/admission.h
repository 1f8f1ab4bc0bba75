// Decides which calls are taken, and when each may have the memory it needs. Thread-safe.
//
//   TR_ASSIGN_OR_RETURN(Admission::Ticket ticket, admission.Enter(request_bytes));
//   TR_RETURN_IF_ERROR(ticket.Reserve(need, [&] { return StillWanted(); }));

#ifndef TENSORREDUCE_SERVER_ENGINE_ADMISSION_H_
#define TENSORREDUCE_SERVER_ENGINE_ADMISSION_H_

#include <cstdint>
#include <list>
#include <optional>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "kernels/runtime/memory_need.h"
#include "server/engine/limits.h"

namespace tensorreduce {

class Admission {
  struct Claim {
    MemoryNeed need;
    bool granted = false;
  };

 public:
  // A call's place, and its memory, until it is destroyed. It must not outlive the Admission.
  class Ticket {
   public:
    Ticket(Ticket&& other) noexcept
        : admission_(std::exchange(other.admission_, nullptr)),
          request_bytes_(other.request_bytes_),
          window_bytes_(other.window_bytes_),
          claim_(other.claim_) {}
    Ticket& operator=(Ticket&&) = delete;
    ~Ticket();

    // Counts a request that came after the call began. UNAVAILABLE if there is no room for it.
    absl::Status AddRequest(int64_t bytes);
    // Counts what a stream's client may send before it is read: `bytes` in all, which never
    // shrinks. UNAVAILABLE if there is no room for it.
    absl::Status GrowWindow(int64_t bytes);
    // Waits for the memory for as long as `check` passes. RESOURCE_EXHAUSTED at once if it is more
    // than there is. A call has one reservation at a time, so none waits while it holds any.
    absl::Status Reserve(MemoryNeed need, absl::FunctionRef<absl::Status()> check);
    // Gives the reservation back.
    void Release();
    // UNAVAILABLE once the server is stopping.
    absl::Status CheckOpen() const;

   private:
    friend class Admission;
    explicit Ticket(Admission& admission) : admission_(&admission) {}

    Admission* admission_;
    int64_t request_bytes_ = 0;
    int64_t window_bytes_ = 0;
    std::optional<std::list<Claim>::iterator> claim_;
  };

  struct Usage {
    int64_t calls = 0;
    int64_t request_bytes = 0;
    int64_t window_bytes = 0;
    MemoryNeed memory;
  };

  // Whether a call that needs this much has it at once. Such calls are bounded by their number.
  static bool IsSmall(MemoryNeed need);

  // Without a device limit, the backend's memory is the host's. Other limits of 0 get their
  // defaults.
  explicit Admission(const Limits& limits)
      : limits_(WithDefaults(limits, limits.max_device_bytes)) {}

  // Never waits. UNAVAILABLE when the server is full or closed.
  absl::StatusOr<Ticket> Enter(int64_t request_bytes);
  // Refuses later calls, and waits for the tickets that are out. False if `timeout` comes first.
  bool Close(absl::Duration timeout);

  Usage usage() const;

 private:
  bool Fits(MemoryNeed need) const;
  void Grant() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Limits limits_;
  mutable absl::Mutex mutex_;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  Usage usage_ ABSL_GUARDED_BY(mutex_);
  // In order of arrival.
  std::list<Claim> claims_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_ADMISSION_H_
