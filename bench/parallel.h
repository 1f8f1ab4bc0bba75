// A loop on every core, apart from the CPU backend's pool that it helps to measure.

#ifndef TENSORREDUCE_BENCH_PARALLEL_H_
#define TENSORREDUCE_BENCH_PARALLEL_H_

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tensorreduce::bench {

// Calls `body` once with each of 0 to count - 1, and returns when all are done.
inline void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> body) {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t i = next++; i < count; i = next++) body(i);
  };
  std::vector<std::jthread> others;
  for (int64_t i = 1; i < std::min<int64_t>(cores, count); ++i) others.emplace_back(work);
  work();
}

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_PARALLEL_H_
