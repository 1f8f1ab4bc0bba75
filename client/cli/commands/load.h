// Repeats a call from several threads, and times each.

#ifndef TENSORREDUCE_CLIENT_CLI_COMMANDS_LOAD_H_
#define TENSORREDUCE_CLIENT_CLI_COMMANDS_LOAD_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tensorreduce::cli {

// No call starts once either bound is reached, but at least one is made.
struct Load {
  int64_t calls = std::numeric_limits<int64_t>::max();
  absl::Duration duration = absl::InfiniteDuration();
  // Each thread starts its next call when its last has ended.
  int threads = 1;
};

struct Timings {
  // The least of the calls' seconds that `percent` of them don't exceed.
  double Percentile(int percent) const;

  double total_seconds = 0;
  // In rising order, and never empty.
  std::vector<float> call_seconds;
};

// The first failure ends the run.
absl::StatusOr<Timings> RunLoad(const Load& load, absl::FunctionRef<absl::Status()> call);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_COMMANDS_LOAD_H_
