// The states of sum, abssum and mean, on the host. Each step is tried with Estimates, and taken
// with LongSums for the few outputs that those can't settle.

#ifndef TENSORREDUCE_KERNELS_STATE_SUMS_H_
#define TENSORREDUCE_KERNELS_STATE_SUMS_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/ops/recount.h"
#include "kernels/state/host_work.h"
#include "kernels/state/spills.h"
#include "kernels/state/state.h"

namespace tensorreduce {

// Calls `work(block, its first output, its outputs)` for each block, on `pool` if there is one.
// RESOURCE_EXHAUSTED if a call ran out of memory.
absl::Status ForEachBlock(int64_t outputs, cpu::ThreadPool* pool,
                          absl::FunctionRef<void(int64_t, int64_t, int)> work);

// Adds `value` to a slot if the result is exact, and otherwise adds the slot to `doubts`.
inline void TryAdd(std::byte* pairs, int slot, Estimate value, Slots& doubts) {
  const Estimate sum = EstimateOf(PairAt(pairs, slot)) + value;
  if (!sum.IsExact()) return doubts.Add(slot);
  StoreAs(pairs + slot * sizeof(Pair), Pair{sum.hi, sum.lo});
}

// Adds `weight` times each of the first `slots` of another block.
void AddBlock(std::byte* pairs, Terms& terms, const std::byte* later, const Terms& later_terms,
              double weight, int slots);

// earlier + weight * later, for the weights of states.
Terms AddWeights(const Terms& earlier, const Terms& later, double weight);
Terms WeightOf(int64_t count);
// False once a float64 can't hold it.
bool IsFinite(const Terms& weight);

// Adds what Lease::Recount wrote to `leftovers`, and returns the bytes by which they grew. `place`
// gives the output that a recorded position stands for.
int64_t AddRecords(const StateHeader& header, Places places, absl::Span<const int64_t> records,
                   absl::FunctionRef<int64_t(int64_t)> place, Spills& leftovers);

// These three need a state with cells.
absl::Status AddLeftovers(State& state, const Spills& leftovers, cpu::ThreadPool* pool);
absl::Status AddSums(State& total, const State& later, double weight, HostWork host);
// Adds the joining's prior. If it has cells too, only whole numbers may join those of integers.
absl::Status AddPrior(State& state, const Joining& joining, HostWork host);

// Writes the joining's results.
absl::Status FinishSums(const StateHeader& header, const std::byte* cells, const Spills& spills,
                        const Terms& weight, const Joining& joining, cpu::ThreadPool* pool);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_SUMS_H_
