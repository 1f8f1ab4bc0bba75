// The places where contributions wait, whole, to be committed. Their number bounds the memory that
// senders take up, however many there are. Thread-safe.
//
//   TR_ASSIGN_OR_RETURN(Slots::Held slot, slots.Take([&] { return call.Check(); }));
//   TR_ASSIGN_OR_RETURN(std::byte* const buffer, slot->Buffer(bytes));

#ifndef TENSORREDUCE_SERVER_ACCUMULATORS_SLOTS_H_
#define TENSORREDUCE_SERVER_ACCUMULATORS_SLOTS_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "kernels/host_bytes.h"

namespace tensorreduce::accumulators {

class Slot {
 public:
  // An earlier holder's memory if that is of about this size, as new pages cost as much as filling
  // them does.
  absl::StatusOr<std::byte*> Buffer(int64_t bytes);

 private:
  friend class Slots;

  HostBytes buffer_;
  absl::Time freed_at_;
};

class Slots {
  struct GiveBack {
    void operator()(Slot* slot) const;
    Slots* slots;
  };

 public:
  using Held = std::unique_ptr<Slot, GiveBack>;

  explicit Slots(int count);

  // Waits, in order of arrival, for as long as `check` gives OK.
  absl::StatusOr<Held> Take(absl::FunctionRef<absl::Status()> check);
  // Frees the buffers of slots that have been unused for this long.
  void Trim(absl::Duration unused);

  int held() const;
  int waiting() const;

 private:
  std::vector<Slot> slots_;
  mutable absl::Mutex mutex_;
  // The last is the latest to be given back, and the next to be taken.
  std::vector<Slot*> free_;
  std::list<char> waiters_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ACCUMULATORS_SLOTS_H_
