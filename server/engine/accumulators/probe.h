// Finds the NaNs and infinities, after `pre`, that would spoil an accumulator's result for good.
//
//   if (const auto probe = ProbeFor(header)) flaw = JudgeProbe(Run(*probe), header);

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_PROBE_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_PROBE_H_

#include <optional>

#include "absl/status/status.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/ops/reduction.h"
#include "kernels/state/state.h"
#include "tensor/scalar.h"

namespace tensorreduce::accumulators {

// A reduction of all dims. None if an input of this header may hold anything.
std::optional<Reduction> ProbeFor(const StateHeader& header);
// It has a result for each group, which is 0 where no element takes part.
absl::StatusOr<ReduceJob> ProbeJob(const View& input, const Reduction& probe, Operands operands);
// INVALID_ARGUMENT if the probe's result shows an element that the op can't take.
absl::Status JudgeProbe(Scalar result, const StateHeader& header);
// The same for the weights of a sum, which show in its cells.
absl::Status JudgeWeighted(const State& state);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_PROBE_H_
