// Turns to stage a contribution. They bound the memory that senders take up, however many there
// are. A sender that proves slow keeps its memory, but no longer counts as one of the slots, so it
// holds nobody up. Thread-safe.
//
//   TR_ASSIGN_OR_RETURN(const Slots::Held slot, slots.Take([&] { return call.Check(); }));

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_SLOTS_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_SLOTS_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <list>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace tensorreduce::accumulators {

// What a contribution asks of the slots while its bytes are still to come.
struct Upload {
  int64_t memory = 0;
  // What the holders may take together. One that is alone may take more.
  int64_t memory_limit = std::numeric_limits<int64_t>::max();
  // What its sender has yet to send. Called on other threads.
  std::function<int64_t()> bytes_left = [] { return 0; };
};

class Slots {
  struct Holder {
    Upload upload;
    // As of the last look at its pace.
    absl::Time seen;
    int64_t bytes_left = 0;
    bool slow = false;
  };
  struct GiveBack {
    void operator()(Slots* slots) const;
    std::list<Holder>::iterator holder;
  };

 public:
  using Held = std::unique_ptr<Slots, GiveBack>;

  explicit Slots(int count) : count_(count) {}

  // Waits, in order of arrival, for as long as `check` gives OK.
  absl::StatusOr<Held> Take(absl::FunctionRef<absl::Status()> check, Upload upload = {});

  // Without the slow ones.
  int held() const;
  int waiting() const;

 private:
  int HeldLocked() const;
  bool HasRoomFor(const Upload& upload) const;
  void FindSlowHolders();

  const int count_;
  mutable absl::Mutex mutex_;
  std::list<Holder> holders_;
  std::list<char> waiters_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_SLOTS_H_
