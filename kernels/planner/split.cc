#include <algorithm>

#include "kernels/planner/passes.h"

namespace tensorreduce {

int64_t WantedSplits(const Problem& problem, int64_t blocks, int64_t bytes, int64_t threads,
                     int64_t blocks_per_sm) {
  const Machine& machine = problem.machine;
  const int64_t for_speed = std::min(machine.multiprocessors * blocks_per_sm / blocks,
                                     bytes / machine.tuning.min_block_bytes);
  return std::max(for_speed, CeilDiv(problem.count(), threads * kMaxChain));
}

Split MakeSplit(int64_t wanted, int64_t segments, int64_t run, int64_t granule) {
  // The most that a CUDA grid has along y and z, less room for the columns planner to round up.
  constexpr int64_t kMaxParts = 65'520;
  Split split;
  split.segments = std::min({wanted, segments, kMaxParts});
  const int64_t runs = std::min(CeilDiv(wanted, split.segments), kMaxParts);
  split.run_length = RoundUp(CeilDiv(std::max<int64_t>(run, 1), runs), granule);
  split.runs = CeilDiv(std::max<int64_t>(run, 1), split.run_length);
  return split;
}

}  // namespace tensorreduce
