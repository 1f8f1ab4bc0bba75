// A fixed set of reusable resources, lent to one thread at a time.

#ifndef TENSORREDUCE_KERNELS_RUNTIME_LEASE_POOL_H_
#define TENSORREDUCE_KERNELS_RUNTIME_LEASE_POOL_H_

#include <cstdint>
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

  // Blocks until one is idle. Borrowers are served in the order they came, so a long job that
  // borrows for each piece can't keep others out. The last one returned goes first, as its buffers
  // are warm.
  Loan Borrow() {
    const absl::MutexLock lock(mutex_);
    const auto ready = [this, ticket = tickets_++] { return ticket == served_ && !idle_.empty(); };
    mutex_.Await(absl::Condition(&ready));
    ++served_;
    Loan loan(idle_.back().release(), GiveBack{this});
    idle_.pop_back();
    return loan;
  }

 private:
  absl::Mutex mutex_;
  uint64_t tickets_ = 0;
  uint64_t served_ = 0;
  std::vector<std::unique_ptr<Resource>> idle_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_RUNTIME_LEASE_POOL_H_
