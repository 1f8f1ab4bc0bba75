// The last step of a reduction, the same for every backend: the earlier result joins, `post` is
// applied, and the number is rounded once to the output type.

#ifndef TENSORREDUCE_KERNELS_FINISH_H_
#define TENSORREDUCE_KERNELS_FINISH_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/outcome.h"
#include "kernels/state.h"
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

OutcomeSize SizeOfOutcome(const StateHeader& header, Wanted wanted);

// INVALID_ARGUMENT if the op has no result for no elements, and there are outputs.
absl::Status CheckEmptyHasResult(const StateHeader& header);

// `accumulator`, if any, has one element for each output, and the op can continue from it.
// Messages number the outputs from `first_output`.
absl::StatusOr<Outcome> Finish(State state, const Tensor* accumulator, Wanted wanted,
                               int64_t first_output = 0);

// Writes one element. OUT_OF_RANGE, naming it as result `position`, if it doesn't fit.
absl::Status StoreResult(Scalar result, DType dtype, int64_t position, std::byte* element);
// The same, after `post`.
absl::Status StoreFinished(Scalar result, const Finishing& finishing, int64_t position,
                           std::byte* element);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_FINISH_H_
