// Threads that run tasks in the order they came. Thread-safe.

#ifndef TENSORREDUCE_SERVER_WORKER_POOL_H_
#define TENSORREDUCE_SERVER_WORKER_POOL_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

namespace tensorreduce {

// Destroying a pool first runs every task that was submitted.
class WorkerPool {
 public:
  explicit WorkerPool(int threads);

  // Never waits for a worker. `task` must not throw.
  void Submit(std::function<void()> task);

 private:
  void Work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::deque<std::function<void()>> tasks_;
  // Last, so that they are joined before the queue goes.
  std::vector<std::jthread> workers_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_WORKER_POOL_H_
