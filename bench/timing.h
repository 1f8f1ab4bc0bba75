// How everything is timed. bench/peers.py follows the same rule.

#ifndef TENSORREDUCE_BENCH_TIMING_H_
#define TENSORREDUCE_BENCH_TIMING_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {

// A call this slow is timed once.
inline constexpr double kSlowCallSeconds = 0.25;

// The median of three batches of back-to-back calls, each lasting about `batch_seconds` on the
// host's clock, from the first launch until `wait` returns. The caller has warmed `launch` up.
inline absl::StatusOr<double> SecondsPerCall(absl::FunctionRef<absl::Status()> launch,
                                             absl::FunctionRef<absl::Status()> wait,
                                             double batch_seconds) {
  const auto batch = [&](int64_t calls) -> absl::StatusOr<double> {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t i = 0; i < calls; ++i) TR_RETURN_IF_ERROR(launch());
    TR_RETURN_IF_ERROR(wait());
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return std::max(elapsed.count(), 1e-9) / static_cast<double>(calls);
  };
  TR_ASSIGN_OR_RETURN(const double probe, batch(1));
  if (probe > kSlowCallSeconds) return probe;
  std::array<double, 3> batches;
  for (double& seconds : batches) {
    TR_ASSIGN_OR_RETURN(seconds, batch(std::max<int64_t>(1, std::lround(batch_seconds / probe))));
  }
  std::ranges::sort(batches);
  return batches[1];
}

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_TIMING_H_
