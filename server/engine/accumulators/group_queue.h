// Lets callers share a turn, as in a group commit: those that arrive while work is under way, and
// those that have said they are coming and arrive soon enough.
//
//   GroupQueue<Write>::Notice notice = queue.Announce();
//   Write write = Receive();
//   queue.Run(write, CommitTogether, std::move(notice), patience);

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_GROUP_QUEUE_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_GROUP_QUEUE_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "absl/types/span.h"

namespace tensorreduce::accumulators {

template <typename Item>
class GroupQueue {
  struct Withdraw {
    void operator()(GroupQueue* queue) const {
      const absl::MutexLock lock(queue->mutex_);
      --queue->coming_;
    }
  };

 public:
  // An item is on its way, until this is passed to Run or destroyed. It may be null.
  using Notice = std::unique_ptr<GroupQueue, Withdraw>;

  Notice Announce() {
    const absl::MutexLock lock(mutex_);
    ++coming_;
    return Notice(this);
  }

  // Returns once one caller's `process` has had `item`, with others in order of arrival. One group
  // is processed at a time. It first waits for the items that are on their way, for as long as each
  // comes within `patience` of the one before, and no item has come that has no patience.
  void Run(Item& item, absl::FunctionRef<void(absl::Span<Item* const>)> process,
           Notice notice = nullptr, absl::Duration patience = absl::ZeroDuration()) {
    std::vector<Item*> items;
    {
      const absl::MutexLock lock(mutex_);
      waiting_.push_back(&item);
      hurried_ = hurried_ || patience == absl::ZeroDuration();
      if (notice.release() != nullptr) --coming_;
      const int64_t group = started_;
      const auto done_or_next = [&] { return finished_ > group || !led_; };
      mutex_.Await(absl::Condition(&done_or_next));
      if (finished_ > group) return;
      led_ = true;
      Linger(patience);
      ++started_;
      hurried_ = false;
      std::swap(items, waiting_);
    }
    const absl::Cleanup finish = [this] {
      const absl::MutexLock lock(mutex_);
      ++finished_;
      led_ = false;
    };
    process(items);
  }

 private:
  // Later announcements don't prolong it, so a steady flow can't hold a group back for ever.
  void Linger(absl::Duration patience) {
    const size_t most = waiting_.size() + coming_;
    for (size_t seen = waiting_.size(); seen < most && coming_ > 0 && !hurried_;
         seen = waiting_.size()) {
      const auto news = [&] { return waiting_.size() > seen || coming_ == 0; };
      if (!mutex_.AwaitWithTimeout(absl::Condition(&news), patience)) return;
    }
  }

  absl::Mutex mutex_;
  std::vector<Item*> waiting_;
  int coming_ = 0;
  bool hurried_ = false;
  // A caller is gathering a group, or processing it.
  bool led_ = false;
  int64_t started_ = 0;
  int64_t finished_ = 0;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_GROUP_QUEUE_H_
