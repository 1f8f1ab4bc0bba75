// Keeps the NaNs and infinities out of an accumulator that would spoil its result for good.

#ifndef TENSORREDUCE_SERVER_ACCUMULATORS_NON_FINITE_H_
#define TENSORREDUCE_SERVER_ACCUMULATORS_NON_FINITE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "kernels/state.h"

namespace tensorreduce::accumulators {

// Those of count_nan and count_inf that must give 0 for an input of this reduction, after `pre`.
std::vector<Op> BarredCounts(const StateHeader& header);

// The refusal of an input in which one of those found something.
absl::Status Barred(Op count, const StateHeader& header);

// The same check, for float32, float16 or bfloat16 elements that may hold neither kind.
absl::Status CheckFinite(const StateHeader& header, const std::byte* elements, int64_t count);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ACCUMULATORS_NON_FINITE_H_
