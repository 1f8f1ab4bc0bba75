// Addends for tests, made on the CPU.

#ifndef TENSORREDUCE_KERNELS_RUNNING_TESTING_H_
#define TENSORREDUCE_KERNELS_RUNNING_TESTING_H_

#include <optional>

#include "kernels/jobs/reduce_job.h"
#include "kernels/running/total.h"

namespace tensorreduce::running {

// The state that a plain request gives.
absl::Cord StateOf(const Tensor& input, const Reduction& reduction, ReduceOptions options = {});

// Its data lives as long as the program.
Addend AddendOf(const Tensor& input, const Reduction& reduction, double weight = 1,
                const std::optional<Placement>& placement = std::nullopt);

}  // namespace tensorreduce::running

#endif  // TENSORREDUCE_KERNELS_RUNNING_TESTING_H_
