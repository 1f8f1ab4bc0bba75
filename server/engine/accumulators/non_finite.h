// Keeps the NaNs and infinities out of an accumulator that would spoil its result for good.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_NON_FINITE_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_NON_FINITE_H_

#include <optional>

#include "absl/status/status.h"
#include "kernels/ops/reduction.h"
#include "kernels/state/state.h"
#include "tensor/scalar.h"

namespace tensorreduce::accumulators {

// What finds them in an input of this reduction, after `pre`. None if it may hold any.
std::optional<Reduction> ProbeFor(const StateHeader& header);

// INVALID_ARGUMENT if the probe's result shows one that the op can't take.
absl::Status JudgeProbe(Scalar result, const StateHeader& header);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_NON_FINITE_H_
