// Lets callers that arrive while work is under way share the next turn, as in a group commit.
//
//   queue.Run(write, [&](absl::Span<Write* const> writes) { CommitTogether(writes); });

#ifndef TENSORREDUCE_SERVER_ACCUMULATORS_GROUP_QUEUE_H_
#define TENSORREDUCE_SERVER_ACCUMULATORS_GROUP_QUEUE_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"

namespace tensorreduce::accumulators {

template <typename Item>
class GroupQueue {
 public:
  // Returns once one caller's `process` has had `item`, with others in order of arrival. One group
  // is processed at a time.
  void Run(Item& item, absl::FunctionRef<void(absl::Span<Item* const>)> process) {
    std::vector<Item*> items;
    {
      const absl::MutexLock lock(mutex_);
      waiting_.push_back(&item);
      const int64_t group = started_;
      const auto done_or_next = [&] { return finished_ > group || finished_ == started_; };
      mutex_.Await(absl::Condition(&done_or_next));
      if (finished_ > group) return;
      ++started_;
      std::swap(items, waiting_);
    }
    const absl::Cleanup finish = [this] {
      const absl::MutexLock lock(mutex_);
      ++finished_;
    };
    process(items);
  }

 private:
  absl::Mutex mutex_;
  std::vector<Item*> waiting_;
  int64_t started_ = 0;
  int64_t finished_ = 0;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ACCUMULATORS_GROUP_QUEUE_H_
