// The ops that one pass can compute together, and where it leaves their partials.

#ifndef TENSORREDUCE_KERNELS_OPS_STATISTICS_H_
#define TENSORREDUCE_KERNELS_OPS_STATISTICS_H_

#include <array>
#include <cstdint>

#include "kernels/ops/reducer.h"

namespace tensorreduce {

// Statistic i is bit i of ReducerSpec::statistics.
inline constexpr std::array kStatistics = {Op::kMin,      Op::kMax,     Op::kSum,
                                           Op::kVar,      Op::kL2Norm,  Op::kCountNonzero,
                                           Op::kCountNan, Op::kCountInf};

// The statistic that has the partials of `op`, or -1.
constexpr int StatisticFor(Op op) {
  op = op == Op::kMean ? Op::kSum : op == Op::kStd ? Op::kVar : op;
  for (int i = 0; i < static_cast<int>(kStatistics.size()); ++i) {
    if (kStatistics[i] == op) return i;
  }
  return -1;
}

constexpr ReducerSpec SpecOfStatistic(const ReducerSpec& all, int i) {
  return {.op = kStatistics[i],
          .dtype = all.dtype,
          .skip_nan = (all.skipping >> i & 1) != 0,
          .count = all.count};
}

// The pass joins into cells, with the number of outputs as its joining's count. Each statistic's
// partials lie side by side there, from this byte on.
constexpr int64_t StartOfStatistic(int i, int64_t outputs) {
  return i * outputs * kMaxPartialBytes;
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_STATISTICS_H_
