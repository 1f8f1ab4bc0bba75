// Checks of single options of a ReduceRequest. Each error is INVALID_ARGUMENT and names its field.

#ifndef TENSORREDUCE_KERNELS_JOBS_REDUCE_OPTIONS_H_
#define TENSORREDUCE_KERNELS_JOBS_REDUCE_OPTIONS_H_

#include <optional>

#include "absl/status/statusor.h"
#include "kernels/ops/reduction.h"
#include "kernels/plan/layout.h"
#include "kernels/state/state.h"
#include "tensor/view.h"

namespace tensorreduce {

struct ReduceOptions;

// What an order statistic asks of the rest of its request.
absl::Status CheckOrder(const StateHeader& header, const View& input, const ReduceOptions& options);

absl::Status CheckWeight(double weight, const StateHeader& header);
// For a header with operands, and so perhaps groups.
absl::Status CheckGroups(const StateHeader& header, const View& input);

absl::Status CheckAccumulator(const View& accumulator, const StateHeader& header);

// The row-major numbering of the reduced dims, in the full tensor if there is a placement.
absl::StatusOr<Numbering> NumberElements(const View& input, DimMask reduced,
                                         const std::optional<Placement>& placement);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_REDUCE_OPTIONS_H_
