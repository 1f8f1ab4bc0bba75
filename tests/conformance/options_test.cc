// The options of a Reduction and a ReduceRequest, apart from priors.

#include "gmock/gmock.h"
#include "tensor/testing.h"
#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

constexpr std::array kFunctions = {Function::kAbs,        Function::kSquare, Function::kSqrt,
                                   Function::kRsqrt,      Function::kExp,    Function::kLog,
                                   Function::kReciprocal, Function::kSigmoid};

TR_CONFORMANCE_SUITE(EveryOp, AllOps());

TEST_P(EveryOp, SkipNanLeavesNansOut) {
  uint64_t turn = seed();
  for (const DType dtype : dtypes()) {
    const Reduction reduction = {.op = op(), .skip_nan = true};
    ExpectRandom(dtype, {.shape = {9, 40}, .dims = {1}}, reduction);
    if (!IsFloat(dtype)) continue;
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      ExpectRandom(dtype, geometry, reduction, ++turn);
    }
    ExpectGenerated(dtype, {.shape = {70'001 / SizeOf(dtype)}}, reduction,
                    [](int64_t, int64_t) { return kNan; });
  }
}

TEST_P(EveryOp, PreMapsEachElementOfEveryDType) {
  for (const Function pre : kFunctions) {
    for (const DType dtype : kAllDTypes) {
      ExpectRandom(dtype, {.shape = {5, 67}, .dims = {1}}, {.op = op(), .pre = pre});
    }
  }
}

TEST_P(EveryOp, PreRunsOnceOnEveryFamily) {
  if (!reference::ResultType({.op = op()}, kFloat32)) {
    return ExpectInvalid(caller().Reduce(Vector(kInt32, {1}), {.op = op(), .pre = Function::kAbs}));
  }
  size_t turn = seed();
  for (const DType dtype : {kInt32, kBFloat16, kFloat32, kFloat64}) {
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      // A long product of any other function's values would leave float64's range.
      const Function pre = op() == kProd ? Function::kAbs : kFunctions[++turn % kFunctions.size()];
      ExpectRandom(dtype, geometry, {.op = op(), .pre = pre}, turn);
    }
    ++turn;
  }
}

TEST_P(EveryOp, SkipNanSeesTheNansThatPreMakes) {
  for (const DType dtype : {kInt8, kFloat16, kFloat64}) {
    for (const bool skip_nan : {false, true}) {
      for (const Function pre : {Function::kSqrt, Function::kLog, Function::kRsqrt}) {
        ExpectReduce(Dense(dtype, {3, 3}, {4, -1, 9, -2, -3, -4, 2, 0, 16}),
                     {.op = op(), .dims = {1}, .skip_nan = skip_nan, .pre = pre});
      }
    }
  }
}

TEST_P(EveryOp, PostMapsEachResultOnce) {
  int64_t turn = 0;
  for (const Function post : kFunctions) {
    for (const DType dtype : dtypes()) {
      ExpectRandom(dtype, {.shape = {6, 9}, .dims = {1}}, {.op = op(), .post = post}, ++turn);
    }
  }
  for (const Geometry& geometry : FamilyGeometries(kInt32)) {
    ExpectRandom(kInt32, geometry, {.op = op(), .post = Function::kSquare}, ++turn);
  }
}

TEST_P(EveryOp, OutDTypeConvertsTheResultOrRefuses) {
  const Geometry geometry = {.shape = {3, 5}, .dims = {1}};
  for (const DType dtype : dtypes()) {
    for (const DType out : kAllDTypes) {
      ExpectRandom(dtype, geometry, {.op = op(), .out_dtype = out});
      // Small enough to fit most integer dtypes.
      ExpectGenerated(dtype, geometry, {.op = op(), .out_dtype = out},
                      [&](int64_t row, int64_t i) { return (row + i) % (dtype == kBool ? 2 : 3); });
    }
  }
}

TEST_P(EveryOp, ElementwiseReducesNoDim) {
  Random random(seed());
  for (const DType dtype : dtypes()) {
    for (const Geometry& geometry : {Geometry{.shape = {3, 1001}}, RandomGeometry(random, 900)}) {
      const Reduction reduction = {.op = op(), .keepdim = random.Chance(0.5), .elementwise = true};
      ExpectReduce(RandomInput(dtype, geometry, reduction), reduction);
    }
  }
}

TEST_P(EveryOp, EmptyInputsGiveTheEmptyResult) {
  for (const DType dtype : dtypes()) {
    ExpectRandom(dtype, {.shape = {0}}, {.op = op()});
    ExpectRandom(dtype, {.shape = {3, 0, 2}, .dims = {1}}, {.op = op(), .keepdim = true});
    ExpectRandom(dtype, {.shape = {0, 3}, .dims = {1}}, {.op = op()});
    ExpectRandom(dtype, {.shape = {0, 0}, .dims = {1}}, {.op = op()});
  }
}

TEST_P(EveryOp, RepliesHoldWhatWasAskedFor) {
  const Reduction reduction = {.op = op(), .dims = {0}};
  const Tensor input = RandomInput(kInt16, {.shape = {9, 4}, .dims = {0}}, reduction);
  EXPECT_TRUE(ExpectReduce(input, reduction).state.empty());
  EXPECT_FALSE(ExpectReduce(input, reduction, {.return_state = true}).state.empty());
  const absl::StatusOr<Reply> alone = caller().Reduce(input, reduction, {.omit_output = true});
  ASSERT_TRUE(alone.ok()) << alone.status();
  EXPECT_FALSE(alone->output.has_value());
  ExpectAnswer(caller().Merge({alone->state}), reference::Reduce(input, reduction), "Merge");
}

TR_CONFORMANCE_SUITE(Misfits, Ops{kSum, kMax});

TEST_P(Misfits, OfManyResultsThatDontFitTheFirstIsNamed) {
  std::vector<double> values(1 << 20, 1000);
  std::fill_n(values.begin(), 5000, 1);
  values[5000] = 300;
  const absl::StatusOr<Reply> reply =
      caller().Reduce(DenseTensor(kInt32, {1 << 20}, values),
                      {.op = op(), .out_dtype = kInt8, .elementwise = true});
  EXPECT_THAT(reply.status().message(), testing::HasSubstr("result 5000 is 300"));
}

TR_CONFORMANCE_SUITE(Correction, Ops{kVar, kStd});

TEST_P(Correction, ComesOffTheCount) {
  for (const double correction : {1.0, 0.5, 3.0, 4.0, 5.0}) {
    for (const DType dtype : dtypes()) {
      for (const bool skip_nan : {false, true}) {
        ExpectRandom(dtype, {.shape = {40, 4}, .dims = {1}},
                     {.op = op(), .skip_nan = skip_nan, .correction = correction});
      }
    }
  }
  for (const Geometry& geometry : FamilyGeometries(kFloat32)) {
    ExpectRandom(kFloat32, geometry, {.op = op(), .correction = 7});
  }
}

TR_CONFORMANCE_SUITE(Weight, Ops{kSum, kMean, kVar, kStd});

TEST_P(Weight, ScalesTheInputButNeverThePrior) {
  for (const DType dtype : {kBool, kInt8, kUint64, kFloat16, kFloat32, kFloat64}) {
    const bool whole = op() == kSum && !IsFloat(dtype);
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      const Reduction reduction = {
          .op = op(), .dims = geometry.dims, .correction = op() == kVar ? 1.0 : 0.0};
      const reference::Piece first = {RandomInput(dtype, geometry, reduction, 1), whole ? 3 : 0.25};
      const reference::Piece second = {
          Narrow(RandomInput(dtype, geometry, reduction, 2), geometry.dims[0], 0, 11), 1000};
      const Reply prior =
          ExpectReduce(first.input, reduction, {.return_state = true, .weight = first.weight});
      const Options options = {.state = prior.state, .weight = second.weight};
      ExpectAnswer(caller().Reduce(second.input, reduction, options),
                   reference::ReducePieces({first, second}, reduction),
                   Describe(second.input, reduction, options));
    }
  }
}

TR_CONFORMANCE_SUITE(Examples, Once());

TEST_P(Examples, WeightLeavesAnAccumulatorAlone) {
  ExpectOutput(caller().Reduce(Vector(kInt32, {1, 2}), {},
                               {.accumulator = Dense(kInt64, {}, {100}), .weight = 3}),
               Dense(kInt64, {}, {109}));
}

TEST_P(Examples, ElementwiseStatesAverageModels) {
  const Reduction mean = {.op = kMean, .elementwise = true};
  ExpectOutput(caller().Merge({StateOf(Vector(kBFloat16, {1, 8}), mean, {.weight = 3}),
                               StateOf(Vector(kBFloat16, {5, 0}), mean)}),
               Vector(kFloat32, {2, 6}));
}

TEST_P(Examples, PostSeesTheUnroundedResult) {
  // The sum is past float16's range, and its root is not.
  ExpectOutput(caller().Reduce(Vector(kFloat16, {32768, 32768}),
                               {.out_dtype = kFloat16, .post = Function::kSqrt}),
               Dense(kFloat16, {}, {256}));
  ExpectOutput(caller().Reduce(Vector(kFloat32, {0x1p127, 0x1p127}), {.post = Function::kSqrt}),
               Dense(kFloat32, {}, {0x1p64}));
}

TEST_P(Examples, AFloatThatDoesNotFitOverflows) {
  const Tensor input = Vector(kFloat32, {-60000, -60000});
  ExpectOutput(caller().Reduce(input, {.out_dtype = kFloat16}), Dense(kFloat16, {}, {-kInf}));
  ExpectOutput(caller().Reduce(input, {.out_dtype = kFloat8E4M3FN}),
               Dense(kFloat8E4M3FN, {}, {kNan}));
}

TEST_P(Examples, AnEmptyViewsStridesGoUnchecked) {
  ExpectOutput(caller().ReduceText("input { dtype: DATA_TYPE_INT8 shape: [0, 2] strides: [-99, 99]"
                                   " offset: -5 } reduction { op: OP_SUM dims: 0 }"),
               Vector(kInt64, {0, 0}));
}

TEST_P(Examples, ValuesAreRoundedToAFloatDType) {
  ExpectOutput(caller().ReduceText("input { dtype: DATA_TYPE_BFLOAT16 values: 257 }"
                                   " reduction { op: OP_SUM }"),
               Dense(kFloat32, {}, {256}));
}

}  // namespace
}  // namespace tensorreduce::tests
