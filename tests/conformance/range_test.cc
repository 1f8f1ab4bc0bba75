// A result that fits its type is right, even when a piece of the work would not fit by itself.

#include <cstdint>

#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

TR_CONFORMANCE_SUITE(Range, Once());

TEST_P(Range, AZeroKeepsAProductZeroHoweverLargeTheRest) {
  for (const DType dtype : {kBFloat16, kFloat32, kFloat64}) {
    const Geometry geometry = {.shape = {200'000}, .dims = {0}};
    const Tensor ramp = Generate(dtype, geometry, {.op = kProd},
                                 [](int64_t, int64_t i) { return static_cast<double>(i); });
    const DType result = dtype == kFloat64 ? kFloat64 : kFloat32;
    ExpectOutput(caller().Reduce(ramp, {.op = kProd}), Dense(result, {}, {0}));
    ExpectScan(ramp, {.op = kProd});
  }
}

TEST_P(Range, AProductComesBackFromBeyondFloat64) {
  const Tensor large = Vector(kFloat64, {0x1p900, 0x1p900});
  const Tensor small = Vector(kFloat64, {0x1p-899, 0x1p-899});
  const Reduction prod = {.op = kProd};
  ExpectOutput(caller().Reduce(Vector(kFloat64, {0x1p900, 0x1p900, 0x1p-899, 0x1p-899}), prod),
               Dense(kFloat64, {}, {4}));
  ExpectOutput(caller().Merge({StateOf(large, prod), StateOf(small, prod)}),
               Dense(kFloat64, {}, {4}));
  ExpectOutput(caller().Reduce(large, prod, {.accumulator = Dense(kFloat64, {}, {0})}),
               Dense(kFloat64, {}, {0}));
  ExpectOutput(caller().Reduce(large, prod), Dense(kFloat64, {}, {kInf}));
}

TEST_P(Range, AnAccumulatorJoinsBeforeTheSumIsRounded) {
  ExpectOutput(caller().Reduce(Vector(kFloat64, {0x1p1023, 0x1p1023}), {},
                               {.accumulator = Dense(kFloat64, {}, {-0x1.8p1023})}),
               Dense(kFloat64, {}, {0x1p1022}));
}

TEST_P(Range, ATinyWeightOnAHugeValueKeepsTheSpread) {
  const Reduction var = {.op = kVar};
  ExpectOutput(caller().Merge({StateOf(Vector(kFloat64, {1, 2}), var),
                               StateOf(Vector(kFloat64, {0x1p415}), var, {.weight = 0x1p-830})}),
               Dense(kFloat64, {}, {0.75}));
}

TEST_P(Range, AnyOfNothingStoresItsPriorAsATruthValue) {
  const absl::Cord state =
      StateOf(Vector(kInt8, {}), {.op = kAny}, {.accumulator = Dense(kInt32, {}, {5})});
  ExpectOutput(caller().Merge({state}), Dense(kInt32, {}, {1}));
}

}  // namespace
}  // namespace tensorreduce::tests
