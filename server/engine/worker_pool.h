// Threads that run tasks in the order they came. They start as they are needed. Thread-safe.

#ifndef TENSORREDUCE_SERVER_ENGINE_WORKER_POOL_H_
#define TENSORREDUCE_SERVER_ENGINE_WORKER_POOL_H_

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"

namespace tensorreduce {

// Destroying a pool first runs every task that was submitted.
class WorkerPool {
 public:
  explicit WorkerPool(int max_threads) : max_threads_(max_threads) {}
  ~WorkerPool();

  // Never waits for a worker. `task` must not throw. Throws only if not even one thread will start.
  void Submit(absl::AnyInvocable<void() &&> task);

 private:
  struct Sleeper {
    std::condition_variable wake;
    bool woken = false;
  };

  void Work();
  void WakeOne();

  const int max_threads_;
  std::mutex mutex_;
  bool stopping_ = false;
  std::deque<absl::AnyInvocable<void() &&>> tasks_;
  // The last to sleep wakes first, as its stack and its allocator's caches are warm.
  std::vector<Sleeper*> sleepers_;
  // Last, so that they are joined before the queue goes.
  std::vector<std::jthread> workers_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_WORKER_POOL_H_
