// The parameters of the order statistics: their limits and their checks.

#ifndef TENSORREDUCE_KERNELS_ORDER_PARAMETERS_H_
#define TENSORREDUCE_KERNELS_ORDER_PARAMETERS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/ops/reduction.h"

namespace tensorreduce {

inline constexpr int64_t kMaxQuantiles = 1024;
inline constexpr int64_t kMaxTop = 65'536;
inline constexpr int64_t kMaxBins = 65'536;

// Refuses parameters that are missing, wrong, or of another op. In the result a median has its q,
// and a histogram has `bins` and, unless its range is still to be found, `edges`.
absl::StatusOr<OrderParameters> ResolveParameters(const Reduction& reduction);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_PARAMETERS_H_
