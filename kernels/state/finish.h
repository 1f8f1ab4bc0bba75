// The host's side of joining and finishing: what is wanted, what can go wrong, and states that no
// backend holds. ops/join.h has the arithmetic.

#ifndef TENSORREDUCE_KERNELS_STATE_FINISH_H_
#define TENSORREDUCE_KERNELS_STATE_FINISH_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/state/host_work.h"
#include "kernels/state/outcome.h"
#include "kernels/state/state.h"
#include "tensor/scalar.h"
#include "tensor/tensor.h"

namespace tensorreduce {

struct Wanted {
  bool output = true;
  bool state = false;

  static Wanted From(bool return_state, bool omit_output) {
    return {!omit_output, return_state || omit_output};
  }
};

// With `count` elements behind each output.
OutcomeSize SizeOfOutcome(const StateHeader& header, Wanted wanted, int64_t count);

// INVALID_ARGUMENT if the op has no result for no elements, and there are outputs.
absl::Status CheckEmptyHasResult(const StateHeader& header);

// OK, or what went wrong. Messages number the outputs from `first_output`.
absl::Status ToStatus(const Misfit& misfit, const StateHeader& header, int64_t first_output = 0);

// `view` has one element for each output, and lies in `buffer`.
PriorResults PriorResultsOf(const View& view, const std::byte* buffer);

// Carries out `joining` for all of a state's `cells`, which are not sums.
absl::Status JoinCells(const StateHeader& header, const Joining& joining, const std::byte* cells,
                       cpu::ThreadPool* pool);
// Joins `weight` times `later` into `total`. They must be compatible.
absl::Status Continue(State& total, State later, HostWork host, double weight = 1);
// `prior` is in host memory.
absl::StatusOr<Outcome> Finish(State state, Wanted wanted, HostWork host,
                               const PriorResults& prior = {});

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_FINISH_H_
