// The right value of chosen outputs, on every core and sharing no code with the kernels. It is
// built for one output that covers a gigabyte, which the tests' naive reference is not.

#ifndef TENSORREDUCE_BENCH_ORACLE_H_
#define TENSORREDUCE_BENCH_ORACLE_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "bench/cases.h"
#include "bench/data.h"
#include "tensor/scalar.h"

namespace tensorreduce::bench {

struct Expectation {
  // Unrounded. An integer is right modulo 2^64.
  Scalar value;
  // The error that docs/semantics.md allows, apart from the result's own rounding. On
  // Distribution::kWhole it is also less than what any one element adds to a sum or mean.
  double tolerance = 0;
};

int64_t OutputCount(const Case& spec);

// One for each of `outputs`, which are row-major positions in the result.
std::vector<Expectation> Expect(const Case& spec, const RandomData& data,
                                absl::Span<const int64_t> outputs);

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_ORACLE_H_
