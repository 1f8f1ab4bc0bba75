#include "client/cli/commands/load.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

namespace tensorreduce::cli {
namespace {

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

double Timings::Percentile(int percent) const {
  const size_t rank = (call_seconds.size() * percent + 99) / 100;
  return call_seconds[std::max<size_t>(rank, 1) - 1];
}

absl::StatusOr<Timings> RunLoad(const Load& load, absl::FunctionRef<absl::Status()> call) {
  std::mutex mutex;
  int64_t started = 0;
  absl::Status failure;
  Timings timings;
  const Clock::time_point start = Clock::now();
  const double seconds = absl::ToDoubleSeconds(load.duration);

  const auto repeat = [&] {
    std::unique_lock lock(mutex);
    while (started == 0 ||
           (failure.ok() && started < load.calls && SecondsSince(start) < seconds)) {
      ++started;
      lock.unlock();
      const Clock::time_point sent = Clock::now();
      const absl::Status status = call();
      const auto taken = static_cast<float>(SecondsSince(sent));
      lock.lock();
      failure.Update(status);
      timings.call_seconds.push_back(taken);
    }
  };
  std::vector<std::jthread> threads(load.threads);
  for (std::jthread& thread : threads) thread = std::jthread(repeat);
  threads.clear();

  if (!failure.ok()) return failure;
  timings.total_seconds = SecondsSince(start);
  std::ranges::sort(timings.call_seconds);
  return timings;
}

}  // namespace tensorreduce::cli
