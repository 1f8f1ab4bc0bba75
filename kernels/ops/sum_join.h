// Joining for sums, which either is exact or leaves the output in doubt. It has two forms: results
// with any weight and prior, or unweighted cells alone. States join on the host (state/sums.h).

#ifndef TENSORREDUCE_KERNELS_OPS_SUM_JOIN_H_
#define TENSORREDUCE_KERNELS_OPS_SUM_JOIN_H_

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "kernels/ops/estimate.h"
#include "kernels/ops/join.h"
#include "kernels/ops/long_sum.h"

namespace tensorreduce {

// What a sum's partial is saved as.
struct SumCell {
  Estimate sum;
  // The elements that took part.
  int64_t count;
};

// In memory a cell is the Pair of its sum and, where outputs can differ in it, that of its count.
constexpr int PairsPerCell(Op op, bool skip_nan) { return op == Op::kMean && skip_nan ? 2 : 1; }

// False if the true value might give another result.
TR_HOST_DEVICE_OUTLINED bool StoreEstimate(const Joining& joining, Estimate x, int64_t i) {
  const DType dtype = joining.spec.out_dtype;
  if (!IsFloat(dtype)) {
    if (!x.IsExact() || !(std::fabs(x.hi) + std::fabs(x.lo) < 0x1p120)) return false;
    StoreInteger(joining, Scalar::Integer(static_cast<Int128>(x.hi) + static_cast<Int128>(x.lo)),
                 i);
    return true;
  }
  const Ends ends = EndsOf(x, dtype != DType::kFloat64 && joining.post == Function::kNone);
  if (!std::isfinite(ends.high - ends.low) || std::signbit(ends.low) != std::signbit(ends.high))
    return false;
  double values[] = {ends.low, ends.high};
  Apply(joining.post, values);
  uint64_t bits[2] = {};
  for (int end = 0; end < 2; ++end) Scalar::StoreFloat(values[end], dtype, &bits[end]);
  Scalar::StoreFloat(values[1], dtype, joining.results + i * SizeOf(dtype));
  return bits[0] == bits[1];
}

TR_HOST_DEVICE bool StoreSum(const Joining& joining, Estimate x, int64_t i) {
  if (!x.IsDouble() || !IsFloat(joining.spec.out_dtype)) return StoreEstimate(joining, x, i);
  StoreResult(joining, Scalar::Float(Canonical(x.hi)), i);
  return true;
}

// `value` leads `sum`, or is a mean.
TR_HOST_DEVICE void StoreExact(const Joining& joining, const LongSum& sum, Leading value,
                               int64_t i) {
  const DType dtype = joining.spec.out_dtype;
  if (joining.post != Function::kNone) return StoreReal(joining, value.ToWide(), i);
  if (joining.spec.wrap) return StoreInteger(joining, Scalar::Integer(sum.LowBits()), i);
  if (IsFloat(dtype) || value.exponent >= 0 || value.exponent < -127)
    return StoreResult(joining, Scalar::Float(value.ToDouble(dtype != DType::kFloat64)), i);
  const auto whole = static_cast<Int128>(value.magnitude >> -value.exponent);
  StoreInteger(joining, Scalar::Integer(value.negative ? -whole : whole), i);
}

// The prior of output i, or zero if it takes no part.
TR_HOST_DEVICE Scalar PriorOfSum(const Joining& joining, int64_t i) {
  const Scalar prior = LoadPrior(joining.prior, i);
  return joining.spec.skip_nan && prior.is_nan() ? Scalar::Float(0) : prior;
}

// A sum that the cell can't take exactly stays out of it.
TR_HOST_DEVICE void AddToCell(const Joining& joining, SumCell cell, int64_t i) {
  const int pairs = PairsPerCell(joining.spec.op, joining.spec.skip_nan);
  for (int k = 0; k < pairs; ++k) {
    const int64_t at = (i * pairs + k) * static_cast<int64_t>(sizeof(Pair));
    const Pair earlier = joining.earlier != nullptr ? LoadAs<Pair>(joining.earlier + at) : Pair{};
    const Estimate total =
        Estimate{earlier.hi, earlier.lo, 0} + (k == 0 ? cell.sum : EstimateOfInteger(cell.count));
    StoreAs(joining.cells + at, total.IsExact() ? Pair{total.hi, total.lo} : earlier);
    if (!total.IsExact()) joining.doubts.Add(i);
  }
}

TR_HOST_DEVICE void Join(const Joining& joining, SumCell cell, int64_t i) {
  if (joining.cells != nullptr) return AddToCell(joining, cell, i);
  Estimate value = cell.sum;
  if (joining.spec.op == Op::kMean) {
    value = Denominator(EstimateOfInteger(cell.count)).MeanOf(value);
  } else if (joining.weight != 1) {
    value = value * joining.weight;
  }
  if (joining.prior.data != nullptr) value = value + EstimateOf(PriorOfSum(joining, i));
  if (!StoreSum(joining, value, i)) joining.doubts.Add(i);
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_SUM_JOIN_H_
