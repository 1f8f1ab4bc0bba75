// The inner loop of averaging models.

#ifndef TENSORREDUCE_KERNELS_RUNNING_ADD_SCALED_H_
#define TENSORREDUCE_KERNELS_RUNNING_ADD_SCALED_H_

#include <cstddef>
#include <cstdint>

#include "tensor/dtype.h"

namespace tensorreduce::running {

constexpr bool CanAddScaled(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

// sums[i] += weight * elements[i]. The product is rounded before it is added, so that every CPU
// gives the same bits.
void AddScaled(DType dtype, const std::byte* elements, double weight, int64_t count, double* sums);

}  // namespace tensorreduce::running

#endif  // TENSORREDUCE_KERNELS_RUNNING_ADD_SCALED_H_
