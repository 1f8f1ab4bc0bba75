#include "server/engine/worker_pool.h"

#include <system_error>
#include <utility>

namespace tensorreduce {

WorkerPool::~WorkerPool() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  while (!sleepers_.empty()) WakeOne();
}

void WorkerPool::Submit(absl::AnyInvocable<void() &&> task) {
  const std::lock_guard lock(mutex_);
  if (!sleepers_.empty()) {
    WakeOne();
  } else if (std::ssize(workers_) < max_threads_) {
    try {
      workers_.emplace_back([this] { Work(); });
    } catch (const std::system_error&) {
      // The task can wait for one of the others.
      if (workers_.empty()) throw;
    }
  }
  tasks_.push_back(std::move(task));
}

void WorkerPool::WakeOne() {
  sleepers_.back()->woken = true;
  sleepers_.back()->wake.notify_one();
  sleepers_.pop_back();
}

void WorkerPool::Work() {
  Sleeper self;
  std::unique_lock lock(mutex_);
  while (!tasks_.empty() || !stopping_) {
    if (tasks_.empty()) {
      self.woken = false;
      sleepers_.push_back(&self);
      self.wake.wait(lock, [&] { return self.woken; });
      continue;
    }
    absl::AnyInvocable<void() &&> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::move(task)();
    task = nullptr;
    lock.lock();
  }
}

}  // namespace tensorreduce
