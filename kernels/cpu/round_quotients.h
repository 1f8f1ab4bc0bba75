// Rounds exact sums, or their means, to the narrow floats a vector at a time.

#ifndef TENSORREDUCE_KERNELS_CPU_ROUND_QUOTIENTS_H_
#define TENSORREDUCE_KERNELS_CPU_ROUND_QUOTIENTS_H_

#include <cstddef>
#include <cstdint>

#include "tensor/dtype.h"

namespace tensorreduce::cpu {

constexpr bool CanRoundQuotients(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

struct Divisor {
  // The true one, rounded to nearest.
  double value;
  // As in Denominator.
  bool is_short;
};

// Writes each of `count` Pairs over the divisor, correctly rounded, where a few steps settle that.
// Lists the places of the others in ascending order, and returns how many those are.
int RoundQuotients(const std::byte* pairs, int count, Divisor divisor, DType dtype,
                   std::byte* results, uint16_t* unsettled);

}  // namespace tensorreduce::cpu

#endif  // TENSORREDUCE_KERNELS_CPU_ROUND_QUOTIENTS_H_
