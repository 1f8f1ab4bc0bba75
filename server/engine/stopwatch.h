// Times the stages of a call.

#ifndef TENSORREDUCE_SERVER_ENGINE_STOPWATCH_H_
#define TENSORREDUCE_SERVER_ENGINE_STOPWATCH_H_

#include <chrono>
#include <utility>

namespace tensorreduce {

class Stopwatch {
 public:
  // Seconds since the last lap, or since construction.
  double Lap() {
    const Clock::time_point now = Clock::now();
    return std::chrono::duration<double>(now - std::exchange(start_, now)).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_STOPWATCH_H_
