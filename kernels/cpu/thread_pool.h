// Threads that help whichever callers have parallel work.

#ifndef TENSORREDUCE_KERNELS_CPU_THREAD_POOL_H_
#define TENSORREDUCE_KERNELS_CPU_THREAD_POOL_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"

namespace tensorreduce::cpu {

class ThreadPool {
 public:
  // `threads` counts the caller; 0 means one for each core that the process may use.
  // A caller of ForEachRange asks `interrupted` about ten times a second.
  explicit ThreadPool(int threads, std::function<bool()> interrupted = nullptr);
  ~ThreadPool();

  int threads() const { return static_cast<int>(helpers_.size()) + 1; }

  // Calls `work(begin, end)` on ranges that cover [0, count), and returns when all are done. The
  // caller works too, so it never waits behind another caller. `work` must not throw. False if
  // it was interrupted, and so may have left ranges out.
  bool ForEachRange(int64_t count, absl::FunctionRef<void(int64_t, int64_t)> work);

 private:
  struct Job;

  void Help();

  const std::function<bool()> interrupted_;
  absl::Mutex mutex_;
  std::deque<Job*> jobs_;
  bool stopping_ = false;
  std::vector<std::jthread> helpers_;
};

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_THREAD_POOL_H_
