// Rounds the real results of integers and bools back to their dtype: to nearest, ties to even.

#ifndef TENSORREDUCE_KERNELS_RUNNING_WHOLE_H_
#define TENSORREDUCE_KERNELS_RUNNING_WHOLE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/state/spills.h"
#include "kernels/state/state.h"
#include "tensor/tensor.h"

namespace tensorreduce::running {

// Adds the true value of result i, as a dividend and a positive divisor, to two sums of zero.
using Quotient = absl::FunctionRef<void(int64_t i, HostSum& dividend, HostSum& divisor)>;

// Whether the results are float64s that lie between the elements of an input that is no float:
// means, quantiles and trimmed means with no `pre` and `post`.
bool CanRoundToWhole(const StateHeader& header);

// `reals` are such results. Where a float64 can't tell, one is rounded from its `quotient`.
// OUT_OF_RANGE for the NaN of no elements; the message numbers the results from `first_output`.
absl::StatusOr<Tensor> RoundToWhole(Tensor reals, const StateHeader& header, Quotient quotient,
                                    int64_t first_output);

}  // namespace tensorreduce::running

#endif  // TENSORREDUCE_KERNELS_RUNNING_WHOLE_H_
