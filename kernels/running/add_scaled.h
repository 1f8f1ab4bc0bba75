// The inner loop of averaging models.

#ifndef TENSORREDUCE_KERNELS_RUNNING_ADD_SCALED_H_
#define TENSORREDUCE_KERNELS_RUNNING_ADD_SCALED_H_

#include <cstddef>
#include <cstdint>

#include "kernels/state/terms.h"
#include "tensor/dtype.h"

namespace tensorreduce::running {

constexpr bool CanAddScaled(DType dtype) { return IsFloat(dtype) && SizeOf(dtype) > 1; }

// Adds weight * elements[i] to each of the first `count` slots of a block of sums.
void AddScaled(DType dtype, const std::byte* elements, double weight, int count, std::byte* pairs,
               Terms& terms);

}  // namespace tensorreduce::running

#endif  // TENSORREDUCE_KERNELS_RUNNING_ADD_SCALED_H_
