#include "kernels/cpu/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <system_error>
#include <utility>

#include "kernels/cpu/allowance.h"

namespace tensorreduce::cpu {

struct ThreadPool::Job {
  absl::FunctionRef<void(int64_t, int64_t)> work;
  int64_t count;
  int64_t grain;
  std::atomic<int64_t> next = 0;
  // Guarded by the pool's mutex.
  int helpers = 0;

  // False if `interrupted` ended the job.
  bool Run(const std::function<bool()>& interrupted = nullptr) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point asked = Clock::now();
    for (int64_t begin = next.fetch_add(grain); begin < count; begin = next.fetch_add(grain)) {
      work(begin, std::min(begin + grain, count));
      if (!interrupted || Clock::now() - asked < std::chrono::milliseconds(100)) continue;
      if (interrupted()) {
        next = count;
        return false;
      }
      asked = Clock::now();
    }
    return true;
  }
};

ThreadPool::ThreadPool(int threads, std::function<bool()> interrupted)
    : interrupted_(std::move(interrupted)) {
  if (threads == 0) threads = ProcessAllowance().cores;
  helpers_.reserve(threads);
  try {
    for (int i = 1; i < threads; ++i) helpers_.emplace_back([this] { Help(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The system allows no more threads. Fewer give the same results.
  }
}

ThreadPool::~ThreadPool() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
}

bool ThreadPool::ForEachRange(int64_t count, absl::FunctionRef<void(int64_t, int64_t)> work) {
  if (count == 1) {
    work(0, 1);
    return true;
  }
  // Small enough that threads finish together and an interruption is soon seen, large enough that
  // they rarely meet at the counter.
  Job job{work, count, std::clamp<int64_t>(count / (int64_t{32} * threads()), 1, 64)};
  if (helpers_.empty()) return job.Run(interrupted_);
  {
    const absl::MutexLock lock(mutex_);
    jobs_.push_back(&job);
  }
  const bool finished = job.Run(interrupted_);
  const absl::MutexLock lock(mutex_);
  std::erase(jobs_, &job);
  const auto done = [&] { return job.helpers == 0; };
  mutex_.Await(absl::Condition(&done));
  return finished;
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
