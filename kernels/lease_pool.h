// A fixed set of reusable resources, lent to one thread at a time.

#ifndef TENSORREDUCE_KERNELS_LEASE_POOL_H_
#define TENSORREDUCE_KERNELS_LEASE_POOL_H_

#include <memory>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"

namespace tensorreduce {

template <typename Resource>
class LeasePool {
 public:
  struct GiveBack {
    LeasePool* pool;
    void operator()(Resource* resource) const { pool->Add(std::unique_ptr<Resource>(resource)); }
  };
  // Returns its resource to the pool, which must outlive it.
  using Loan = std::unique_ptr<Resource, GiveBack>;

  void Add(std::unique_ptr<Resource> resource) {
    const absl::MutexLock lock(mutex_);
    idle_.push_back(std::move(resource));
  }

  // Blocks until one is idle. The last one returned goes first, as its buffers are warm.
  Loan Borrow() {
    const absl::MutexLock lock(mutex_, absl::Condition(this, &LeasePool::HasIdle));
    Loan loan(idle_.back().release(), GiveBack{this});
    idle_.pop_back();
    return loan;
  }

 private:
  bool HasIdle() const { return !idle_.empty(); }

  absl::Mutex mutex_;
  std::vector<std::unique_ptr<Resource>> idle_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_LEASE_POOL_H_
