// Turns to stage a contribution. Their number bounds the memory that senders take up, however many
// there are. Thread-safe.
//
//   TR_ASSIGN_OR_RETURN(const Slots::Held slot, slots.Take([&] { return call.Check(); }));

#ifndef TENSORREDUCE_SERVER_ACCUMULATORS_SLOTS_H_
#define TENSORREDUCE_SERVER_ACCUMULATORS_SLOTS_H_

#include <list>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"

namespace tensorreduce::accumulators {

class Slots {
  struct GiveBack {
    void operator()(Slots* slots) const;
  };

 public:
  using Held = std::unique_ptr<Slots, GiveBack>;

  explicit Slots(int count) : count_(count) {}

  // Waits, in order of arrival, for as long as `check` gives OK.
  absl::StatusOr<Held> Take(absl::FunctionRef<absl::Status()> check);

  int held() const;
  int waiting() const;

 private:
  const int count_;
  mutable absl::Mutex mutex_;
  int held_ = 0;
  std::list<char> waiters_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ACCUMULATORS_SLOTS_H_
