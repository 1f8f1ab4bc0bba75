// Runs brief tasks on one thread that stays awake while they come close together. Thread-safe.
//
// gRPC spreads calls over many threads, on cores that have just been idle. With cold caches a small
// GPU call takes several times as long as on a core that has just made one.

#ifndef TENSORREDUCE_SERVER_RPC_WARM_THREAD_H_
#define TENSORREDUCE_SERVER_RPC_WARM_THREAD_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

#include "absl/functional/function_ref.h"

namespace tensorreduce {

class WarmThread {
 public:
  // It spins for `patience` after each task, and is woken only by tasks that close together.
  explicit WarmThread(std::chrono::steady_clock::duration patience);
  // No Run may be under way.
  ~WarmThread();

  // Returns once `task` has run: on the warm thread if that is ready, or else on the caller's. It
  // must not throw.
  void Run(absl::FunctionRef<void()> task);

 private:
  using Clock = std::chrono::steady_clock;
  enum class State : uint8_t { kAsleep, kReady, kClaimed, kStopping };

  void Serve();
  bool Change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  const Clock::duration patience_;
  std::atomic<State> state_ = State::kAsleep;
  // Set by whoever has claimed the thread, and cleared once it has run.
  std::atomic<const absl::FunctionRef<void()>*> task_ = nullptr;
  std::atomic<Clock::time_point> last_end_ = Clock::time_point();
  std::jthread thread_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_RPC_WARM_THREAD_H_
