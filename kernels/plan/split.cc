#include <algorithm>

#include "kernels/plan/passes.h"

namespace tensorreduce {

// Blocks run in waves. Few waves leave the memory idle while the last blocks finish, above all if
// the last wave is nearly empty; many pay more often for starting and combining. This estimates
// both, in bytes, for each split that just fills a whole number of waves.
int64_t WantedSplits(const Problem& problem, const Unsplit& pass) {
  // Less of a wave than this can't keep the memory busy.
  constexpr double kSaturating = 0.55;
  // Even a full wave's blocks finish this unevenly.
  constexpr double kUneven = 0.05;
  constexpr int kMostWaves = 12;

  const Tuning& tuning = problem.machine.tuning;
  const int64_t slots = problem.machine.multiprocessors * pass.resident;
  const double merged = static_cast<double>(problem.outputs()) *
                        static_cast<double>(problem.partial_bytes * tuning.merged_byte_cost);
  const auto cost = [&](int64_t splits) {
    const int64_t blocks = pass.blocks * splits;
    const double last = static_cast<double>(blocks % slots) / static_cast<double>(slots);
    const int64_t full = blocks / slots;
    const double waves = static_cast<double>(full) + (last > 0 ? std::max(last, kSaturating) : 0);
    return (waves + kUneven) * static_cast<double>(slots * pass.bytes) /
               static_cast<double>(splits) +
           waves * static_cast<double>(pass.wave_cost) +
           (splits > 1 ? static_cast<double>(tuning.second_pass_cost) +
                             static_cast<double>(splits) * merged
                       : 0);
  };

  const int64_t fewest = CeilDiv(problem.count(), pass.threads * kMaxChain);
  int64_t best = fewest;
  for (int waves = 1; waves <= kMostWaves; ++waves) {
    const int64_t splits =
        std::min(waves * slots / pass.blocks, pass.bytes / tuning.min_block_bytes);
    if (splits > fewest && cost(splits) < cost(best)) best = splits;
  }
  return best;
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

int64_t EvenCut(int64_t size, int64_t most, int64_t granule) {
  if (most < granule) granule = 1;
  most = std::max<int64_t>(most / granule * granule, 1);
  return std::min(size, RoundUp(CeilDiv(size, CeilDiv(size, most)), granule));
}

}  // namespace tensorreduce
