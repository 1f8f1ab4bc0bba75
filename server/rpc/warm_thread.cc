#include "server/rpc/warm_thread.h"

namespace tensorreduce {

WarmThread::WarmThread(Clock::duration patience)
    : patience_(patience), thread_([this] { Serve(); }) {}

WarmThread::~WarmThread() {
  state_ = State::kStopping;
  state_.notify_one();
}

void WarmThread::Run(absl::FunctionRef<void()> task) {
  if (Change(State::kReady, State::kClaimed)) {
    task_ = &task;
    while (task_ != nullptr) std::this_thread::yield();
    last_end_ = Clock::now();
    state_ = State::kReady;
    return;
  }
  const bool soon = Clock::now() - last_end_.load() < patience_;
  task();
  last_end_ = Clock::now();
  if (soon && Change(State::kAsleep, State::kReady)) state_.notify_one();
}

void WarmThread::Serve() {
  while (state_ != State::kStopping) {
    if (const absl::FunctionRef<void()>* const task = task_) {
      (*task)();
      task_ = nullptr;
    } else if (state_ == State::kAsleep) {
      state_.wait(State::kAsleep);
    } else if (Clock::now() - last_end_.load() > patience_) {
      Change(State::kReady, State::kAsleep);
    } else {
      __builtin_ia32_pause();
    }
  }
}

}  // namespace tensorreduce
