// Finds the NaNs and infinities, after `pre`, that would spoil an accumulator's result for good.
//
//   if (const auto probe = ProbeFor(header)) flaw = JudgeProbe(Run(*probe), header);

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_PROBE_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_PROBE_H_

#include <optional>

#include "absl/status/status.h"
#include "kernels/ops/reduction.h"
#include "kernels/state/state.h"
#include "tensor/scalar.h"

namespace tensorreduce::accumulators {

// A reduction of all dims. None if an input of this header may hold anything.
std::optional<Reduction> ProbeFor(const StateHeader& header);
// INVALID_ARGUMENT if the probe's result shows an element that the op can't take.
absl::Status JudgeProbe(Scalar result, const StateHeader& header);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_PROBE_H_
