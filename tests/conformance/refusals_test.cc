// Wrong requests get the right code, and a message that names the field.

#include <string>

#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

using absl::StatusCode;

const std::string kSumOp = " reduction { op: OP_SUM }";

std::string Input(const std::string& dtype, const std::string& fields) {
  return "input { dtype: DATA_TYPE_" + dtype + " " + fields + " }";
}

Tensor Matrix(DType dtype = kFloat32) { return Dense(dtype, {2, 3}, {1, 2, 3, 4, 5, 6}); }

TR_CONFORMANCE_SUITE(Refusals, Once());

TEST_P(Refusals, ViewsThatAreMalformedOrLeaveTheirBuffer) {
  std::string rank_33 = "values: 1";
  for (int d = 0; d < 33; ++d) rank_33 += " shape: 1";
  for (const std::string& fields : std::initializer_list<std::string>{
           "shape: 3 values: [1, 2]",
           "shape: 1 values: [1, 2]",
           "shape: 1 data: '12345678'",
           "shape: 1 data: '123'",
           "shape: 1",
           "shape: 1 values: 1 data: '1234'",
           "shape: -1",
           "shape: [2, 1] strides: 1 values: [1, 2]",
           "shape: 2 strides: 2 values: [1, 2]",
           "shape: 2 strides: -1 values: [1, 2]",
           "shape: 2 offset: 1 values: [1, 2]",
           "shape: 1 offset: -1 values: [1, 2]",
           // Each of these wraps into the buffer in 64-bit arithmetic.
           "shape: 5 strides: 4611686018427387904 values: 1",
           "shape: 3 strides: -9223372036854775808 values: 1",
           "shape: 1 offset: 4611686018427387904 values: 1",
           rank_33,
       }) {
    SCOPED_TRACE(fields);
    ExpectInvalid(caller().ReduceText(Input("FLOAT32", fields) + kSumOp), "input");
    ExpectInvalid(caller().ScanText(Input("FLOAT32", fields) + " op: OP_SUM dim: 0"), "input");
  }
}

TEST_P(Refusals, MissingOrUnknownEnums) {
  const std::string input = Input("FLOAT32", "shape: 1 values: 1");
  ExpectInvalid(caller().ReduceText(kSumOp), "input");
  ExpectInvalid(caller().ReduceText("input { values: 1 }" + kSumOp), "dtype");
  ExpectInvalid(caller().ReduceText("input { dtype: 99 values: 1 }" + kSumOp), "dtype");
  ExpectInvalid(caller().ReduceText(input), "reduction");
  ExpectInvalid(caller().ReduceText(input + " reduction { op: 257 }"), "op");
  ExpectInvalid(caller().ReduceText(input + " reduction { op: OP_SUM pre: 99 }"), "pre");
  ExpectInvalid(caller().ReduceText(input + " reduction { op: OP_SUM post: -1 }"), "post");
  ExpectInvalid(caller().ReduceText(input + " reduction { op: OP_SUM out_dtype: 99 }"),
                "out_dtype");
  ExpectInvalid(caller().ScanText(input), "op");
}

TEST_P(Refusals, ValuesThatTheirDTypeCannotHold) {
  for (const std::string& input :
       {Input("INT8", "values: 128"), Input("UINT8", "values: -1"), Input("INT32", "values: 0.5"),
        Input("INT32", "values: nan"), Input("INT64", "values: inf"), Input("BOOL", "values: 2")}) {
    SCOPED_TRACE(input);
    ExpectInvalid(caller().ReduceText(input + kSumOp), "values");
  }
  ExpectInvalid(caller().ReduceText(Input("INT64", "values: 9007199254740994") + kSumOp), "data");
  ExpectError(
      caller().ReduceText(Input("INT64", "shape: 2 values: [9007199254740992, 1]") + kSumOp),
      StatusCode::kOutOfRange, {"data"});
}

TEST_P(Refusals, DimsRepeatedOutOfRangeOrWithElementwise) {
  for (const std::vector<int>& dims :
       {std::vector{2}, {-3}, {0, 0}, {1, -1}, {std::numeric_limits<int>::min()}}) {
    ExpectInvalid(caller().Reduce(Matrix(), {.dims = dims}), "dims");
  }
  ExpectInvalid(caller().Reduce(Matrix(), {.dims = {0}, .elementwise = true}), "elementwise");
}

TEST_P(Refusals, BitOpsOnFloats) {
  for (const Op op : {kBitAnd, kBitOr, kBitXor}) {
    for (const DType dtype : kFloatDTypes) {
      ExpectInvalid(caller().Reduce(Matrix(dtype), {.op = op}), Name(dtype));
    }
  }
}

TEST_P(Refusals, AFloatResultAsAnInteger) {
  ExpectInvalid(caller().Reduce(Matrix(), {.out_dtype = kInt64}), "out_dtype");
  ExpectInvalid(caller().Reduce(Matrix(kInt32), {.out_dtype = kInt64, .post = Function::kAbs}),
                "out_dtype");
  ExpectInvalid(caller().Reduce(Matrix(), {}, {.accumulator = Dense(kInt64, {}, {1})}),
                "accumulator");
}

TEST_P(Refusals, AnEmptyReductionWithNoIdentity) {
  const Tensor empty = Vector(kFloat32, {});
  for (const Op op : {kMin, kMax, kArgMin, kArgMax}) {
    ExpectInvalid(caller().Reduce(empty, {.op = op}), Name(op));
    ExpectInvalid(caller().Reduce(empty, {.op = op}, {.return_state = true}), Name(op));
  }
}

TEST_P(Refusals, ClearFalseWithNoPrior) {
  ExpectInvalid(caller().Reduce(Matrix(), {}, {.clear = false}), "clear");
}

TEST_P(Refusals, AnAccumulatorThatCannotBeContinued) {
  for (const Op op : {kMean, kVar, kStd, kArgMin, kArgMax}) {
    const DType result = reference::ResultType({.op = op}, kFloat32).value();
    ExpectInvalid(caller().Reduce(Matrix(), {.op = op}, {.accumulator = Dense(result, {}, {1})}),
                  "state");
  }
  ExpectInvalid(caller().Reduce(Matrix(), {.post = Function::kSqrt},
                                {.accumulator = Dense(kFloat32, {}, {1})}),
                "state");
}

TEST_P(Refusals, AnAccumulatorOfTheWrongShapeOrDType) {
  for (const Tensor& prior :
       {Vector(kFloat32, {1, 2, 3}), Dense(kFloat32, {}, {1}), Dense(kFloat32, {1, 2}, {1, 2})}) {
    ExpectInvalid(caller().Reduce(Matrix(), {.dims = {1}}, {.accumulator = prior}), "accumulator");
  }
  ExpectInvalid(
      caller().Reduce(Matrix(), {.out_dtype = kFloat64}, {.accumulator = Dense(kFloat32, {}, {1})}),
      "out_dtype");
  ExpectInvalid(
      caller().ReduceText(Input("FLOAT32", "values: 1") + kSumOp +
                          " accumulator { dtype: DATA_TYPE_FLOAT32 offset: 1 values: 1 }"),
      "accumulator");
}

TEST_P(Refusals, AWeightThatIsOutOfRangeOrHasNoMeaning) {
  for (const double weight : {0.0, -1.0, kInf, kNan}) {
    ExpectInvalid(caller().Reduce(Matrix(), {}, {.weight = weight}), "weight");
  }
  ExpectInvalid(caller().Reduce(Matrix(kInt32), {}, {.weight = 1.5}), "weight");
  for (const Op op : AllOps()) {
    if (op == kSum || op == kMean || op == kVar || op == kStd) continue;
    ExpectInvalid(caller().Reduce(Matrix(kInt32), {.op = op}, {.weight = 2}), "weight");
  }
}

TEST_P(Refusals, APlacementThatDoesNotHoldTheInput) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  for (const Op op : {kArgMax, kSum}) {
    for (const Placement& placement :
         {Placement{{0}, {2, 3}}, Placement{{0, 0}, {6}}, Placement{{1, 0}, {2, 3}},
          Placement{{-1, 0}, {9, 9}}, Placement{{kMost, 0}, {9, 9}}}) {
      ExpectInvalid(caller().Reduce(Matrix(), {.op = op}, {.placement = placement}), "placement");
    }
  }
  ExpectReduce(Matrix(), {.op = kSum}, {.placement = Placement{{1, 2}, {9, 9}}});
}

TEST_P(Refusals, AMergeOfNothing) { ExpectInvalid(caller().Merge({}), "states"); }

TEST_P(Refusals, ScansOfOtherOpsOrWithoutAClearDim) {
  for (const Op op : AllOps()) {
    if (op == kSum || op == kProd || op == kMin || op == kMax || op == kLogSumExp) continue;
    ExpectInvalid(caller().Cumulate(Matrix(kInt32), {.op = op, .dim = 0}), "op");
  }
  ExpectInvalid(caller().Cumulate(Matrix(), {}), "dim");
  ExpectInvalid(caller().Cumulate(Matrix(), {.dim = 2}), "dim");
  ExpectInvalid(caller().Cumulate(Matrix(), {.dim = -3}), "dim");
  ExpectInvalid(caller().Cumulate(Dense(kFloat32, {}, {1}), {.dim = 0}), "dim");
}

TEST_P(Refusals, SmallRequestsThatDescribeTooMuch) {
  const auto broadcast = [](const std::string& shape) {
    return Input("FLOAT32", "shape: " + shape + " strides: [0, 0] values: 1");
  };
  const std::string by_row = " reduction { op: OP_SUM dims: 1 }";
  constexpr StatusCode kExhausted = StatusCode::kResourceExhausted;
  ExpectError(caller().ReduceText(broadcast("[68719476737, 1]") + kSumOp), kExhausted,
              {"--max-elements"});
  ExpectError(caller().ReduceText(broadcast("[4294967296, 4294967296]") + kSumOp), kExhausted);
  ExpectError(caller().ReduceText(broadcast("[1000000000, 2]") + by_row), kExhausted,
              {"--max-message-bytes"});
  ExpectError(caller().ReduceText(broadcast("[1000000000, 2]") + by_row + " omit_output: true"),
              kExhausted, {"--max-message-bytes"});
  ExpectError(caller().ReduceText(broadcast("[4611686018427387904, 0]") + by_row), kExhausted);
  ExpectError(caller().ScanText(broadcast("[1000000000, 2]") + " op: OP_SUM dim: 0"), kExhausted,
              {"--max-message-bytes"});
}

}  // namespace
}  // namespace tensorreduce::tests
