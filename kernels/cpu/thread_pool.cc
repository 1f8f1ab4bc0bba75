#include "kernels/cpu/thread_pool.h"

#include <algorithm>
#include <atomic>

#include "kernels/cpu/allowance.h"

namespace tensorreduce::cpu {

struct ThreadPool::Job {
  absl::FunctionRef<void(int64_t, int64_t)> work;
  int64_t count;
  int64_t grain;
  std::atomic<int64_t> next = 0;
  // Guarded by the pool's mutex.
  int helpers = 0;

  void Run() {
    for (int64_t begin = next.fetch_add(grain); begin < count; begin = next.fetch_add(grain)) {
      work(begin, std::min(begin + grain, count));
    }
  }
};

ThreadPool::ThreadPool(int threads) {
  if (threads == 0) threads = ProcessAllowance().cores;
  for (int i = 1; i < threads; ++i) helpers_.emplace_back([this] { Help(); });
}

ThreadPool::~ThreadPool() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
}

void ThreadPool::ForEachRange(int64_t count, absl::FunctionRef<void(int64_t, int64_t)> work) {
  if (count == 1 || helpers_.empty()) return work(0, count);
  // Small enough that threads finish together, large enough that they rarely meet at the counter.
  Job job{work, count, std::max<int64_t>(count / (int64_t{32} * threads()), 1)};
  {
    const absl::MutexLock lock(mutex_);
    jobs_.push_back(&job);
  }
  job.Run();
  const absl::MutexLock lock(mutex_);
  std::erase(jobs_, &job);
  const auto done = [&] { return job.helpers == 0; };
  mutex_.Await(absl::Condition(&done));
}

void ThreadPool::Help() {
  const auto wanted = [this] { return stopping_ || !jobs_.empty(); };
  const absl::MutexLock lock(mutex_);
  for (mutex_.Await(absl::Condition(&wanted)); !stopping_; mutex_.Await(absl::Condition(&wanted))) {
    Job* const job = jobs_.front();
    ++job->helpers;
    mutex_.unlock();
    job->Run();
    mutex_.lock();
    --job->helpers;
    std::erase(jobs_, job);
  }
}

}  // namespace tensorreduce::cpu
