// Continuing from an accumulator or a state, and merging states.

#include <algorithm>
#include <string>
#include <vector>

#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

TR_CONFORMANCE_SUITE(Accumulator, AccumulatingOps());

// A reversed and gapped view of priors, which would change most results if they entered twice.
Tensor RandomPriors(DType input, const Geometry& geometry, const Reduction& reduction,
                    Random& random) {
  Geometry kept;
  for (int d = 0; d < std::ssize(geometry.shape); ++d) {
    if (!geometry.reduces(d)) kept.shape.push_back(geometry.shape[d]);
  }
  kept.strides = RowMajorStrides(kept.shape);
  for (int64_t& stride : kept.strides) stride *= 2;
  kept.offset = 1;
  if (!kept.shape.empty()) kept = Reversed(kept, 0);

  const DType dtype = reference::ResultType(reduction, input).value();
  const bool negatives = IsFloat(dtype) && reduction.op != kL2Norm;
  return Generate(dtype, kept, reduction, [&](int64_t, int64_t) -> double {
    if (dtype == kBool) return random.Chance(0.5);
    if (reduction.op == kLogSumExp) return random.Uniform(3, 15);
    return static_cast<double>(random.Between(2, 99) * (negatives && random.Chance(0.5) ? -1 : 1));
  });
}

TEST_P(Accumulator, EntersOnceOnEveryFamily) {
  Random random(seed());
  for (int turn = 0; turn < 15; turn += 2) {
    const DType dtype = DTypeInTurn(turn);
    std::vector<Geometry> table = FamilyGeometries(dtype);
    if (turn == 0) table.push_back(LargeGeometries()[0]);
    for (const Geometry& geometry : table) {
      const Reduction reduction = {.op = op(), .dims = geometry.dims, .keepdim = turn % 4 == 0};
      ExpectReduce(RandomInput(dtype, geometry, reduction, random.Bits()), reduction,
                   {.accumulator = RandomPriors(dtype, geometry, reduction, random)});
    }
  }
}

TEST_P(Accumulator, IsUnchangedByAnEmptyInput) {
  Random random(seed());
  const Geometry geometry = {.shape = {4, 0}, .dims = {1}};
  const Reduction reduction = {.op = op(), .dims = {1}};
  for (const DType dtype : dtypes()) {
    const Tensor priors = RandomPriors(dtype, geometry, reduction, random);
    ExpectOutput(caller().Reduce(RandomInput(dtype, geometry, reduction), reduction,
                                 {.clear = false, .accumulator = priors}),
                 priors);
  }
}

TEST_P(Accumulator, IsIgnoredWithClear) {
  Random random(seed());
  const Geometry geometry = {.shape = {9, 5}, .dims = {1}};
  const Reduction reduction = {.op = op(), .dims = {1}};
  for (const DType dtype : dtypes()) {
    const Tensor input = RandomInput(dtype, geometry, reduction);
    const Options options = {.clear = true,
                             .accumulator = RandomPriors(dtype, geometry, reduction, random)};
    ExpectAnswer(caller().Reduce(input, reduction, options), reference::Reduce(input, reduction),
                 Describe(input, reduction, options));
  }
}

TR_CONFORMANCE_SUITE(FloatAccumulator,
                     Ops{kSum, kAbsSum, kProd, kMin, kMax, kAbsMax, kL2Norm, kLogSumExp});

TEST_P(FloatAccumulator, ANanPropagatesUnlessSkipped) {
  for (const bool skip_nan : {false, true}) {
    ExpectReduce(Dense(kFloat32, {3, 2}, {1, -2, kNan, kNan, kNan, kNan}),
                 {.op = op(), .dims = {1}, .skip_nan = skip_nan},
                 {.accumulator = Vector(kFloat32, {kNan, 3, kNan})});
  }
}

TEST_P(FloatAccumulator, SetsTheResultsDTypeAndIsNeverMapped) {
  for (const DType dtype : kFloatDTypes) {
    ExpectReduce(Dense(kFloat32, {2, 2}, {1, -2, 3, 0.5}),
                 {.op = op(), .dims = {1}, .pre = Function::kSquare},
                 {.accumulator = Dense(dtype, {2, 1}, {-10, 6})});
  }
}

TR_CONFORMANCE_SUITE(WideAccumulator, Once());

TEST_P(WideAccumulator, MayBeOfAnotherKindThanTheInput) {
  const auto onto = [&](Op op, DType dtype, double prior) {
    return caller().Reduce(Vector(kInt8, {-128, 1}), {.op = op},
                           {.accumulator = Dense(dtype, {}, {prior})});
  };
  ExpectOutput(onto(kAbsMax, kInt16, -300), Dense(kInt16, {}, {128}));
  ExpectOutput(onto(kSum, kUint8, 200), Dense(kUint8, {}, {73}));
  ExpectOutput(onto(kSum, kFloat32, 0.5), Dense(kFloat32, {}, {-126.5}));
  ExpectOutput(onto(kMin, kInt32, -1000), Dense(kInt32, {}, {-1000}));
  ExpectOutput(onto(kCount, kUint8, 253), Dense(kUint8, {}, {255}));
  ExpectError(onto(kCount, kUint8, 254), absl::StatusCode::kOutOfRange);
  ExpectError(onto(kAbsMax, kInt8, 0), absl::StatusCode::kOutOfRange);
  ExpectError(onto(kSum, kInt8, -2), absl::StatusCode::kOutOfRange);
}

TR_CONFORMANCE_SUITE(States, AllOps());

TEST_P(States, EnterOnceOnEveryFamily) {
  for (int turn = 0; turn < 15; turn += 3) {
    const DType dtype = DTypeInTurn(turn);
    std::vector<Geometry> table = FamilyGeometries(dtype);
    if (turn == 0) table.push_back(LargeGeometries()[3]);
    for (const Geometry& geometry : table) {
      const Reduction reduction = {.op = op(), .dims = geometry.dims};
      Geometry shorter = geometry;
      shorter.shape[geometry.dims[0]] = shorter.shape[geometry.dims[0]] / 4 + 1;
      const Tensor first = RandomInput(dtype, shorter, reduction, seed() + turn);
      const Tensor second = RandomInput(dtype, geometry, reduction, seed() + turn + 30);
      // With CUDA, the state also crosses from one backend to the other and back.
      const Options options = {
          .state = StateIn(cpu_caller().Reduce(first, reduction, {.omit_output = true})),
          .return_state = true};
      const std::string request = Describe(second, reduction, options);
      const absl::StatusOr<reference::Answer> want =
          reference::ReducePieces({{first}, {second}}, reduction);
      const Reply reply = ExpectAnswer(caller().Reduce(second, reduction, options), want, request);
      ExpectAnswer(cpu_caller().Reduce(Narrow(first, geometry.dims[0], 0, 0), reduction,
                                       {.state = reply.state}),
                   want, "an empty input after " + request);
    }
  }
}

TEST_P(States, AnySplitIntoPiecesMatchesTheWhole) {
  Random random(seed());
  for (int turn = 0; turn < 90; ++turn) {
    const Geometry geometry = RandomGeometry(random, turn % 16 == 0 ? 60'000 : 1500);
    const bool indexed = op() == kArgMin || op() == kArgMax;
    const DType dtype = DTypeInTurn(turn);
    const Reduction reduction = {
        .op = op(),
        .dims = geometry.dims,
        .keepdim = random.Chance(0.3),
        .skip_nan = random.Chance(0.3),
        .correction = (op() == kVar || op() == kStd) && random.Chance(0.5) ? 1.0 : 0.0,
        .last_index = indexed && random.Chance(0.5),
        .pre = IsFloat(dtype) && random.Chance(0.2) ? Function::kAbs : Function::kNone};
    const Tensor whole = RandomInput(dtype, geometry, reduction, random.Bits());
    const absl::StatusOr<reference::Answer> want = reference::Reduce(whole, reduction);

    const int dim = geometry.dims[0];
    std::vector<int64_t> cuts = {0, geometry.shape[dim]};
    for (int64_t i = random.Between(1, 4); i > 0; --i) {
      cuts.push_back(random.Between(0, geometry.shape[dim]));
    }
    std::ranges::sort(cuts);
    const std::string request = " at " + ShapeToString(cuts) + " of " + Describe(whole, reduction);

    std::vector<absl::Cord> states;
    std::optional<absl::Cord> running;
    for (size_t i = 1; i < cuts.size(); ++i) {
      const Tensor piece = Narrow(whole, dim, cuts[i - 1], cuts[i]);
      // Pieces alternate between this backend and the CPU.
      const Caller side = (i + turn) % 2 == 0 ? caller() : cpu_caller();
      states.push_back(StateOf(piece, reduction));
      if (i + 1 < cuts.size()) {
        running = StateIn(side.Reduce(piece, reduction, {.state = running, .omit_output = true}));
      } else {
        ExpectAnswer(side.Reduce(piece, reduction, {.state = running}), want,
                     "continued" + request);
      }
    }
    ExpectAnswer(caller().Merge(states), want, "merged" + request);
    const absl::Cord tail =
        StateIn(caller().Merge({states.begin() + 1, states.end()}, {.omit_output = true}));
    ExpectAnswer(caller().Merge({states[0], tail}, {.reduction = reduction}), want,
                 "merged as a tree" + request);
  }
}

TEST_P(States, AreIgnoredWithClear) {
  const Reduction reduction = {.op = op()};
  const Tensor input = Vector(kInt32, {6, 3, 7});
  const absl::Cord state = StateOf(Vector(kInt32, {0, 9, -8}), reduction);
  ExpectAnswer(caller().Reduce(input, reduction, {.clear = true, .state = state}),
               reference::Reduce(input, reduction), "clear");
}

TEST_P(States, HoldNothingOfHowTheyWereFinished) {
  const Tensor input = Dense(kInt16, {2, 3}, {6, 3, 7, 1, 1, 5});
  const Reduction plain = {.op = op(), .dims = {1}};
  const Reduction fancy = {
      .op = op(), .dims = {1}, .keepdim = true, .out_dtype = kFloat16, .post = Function::kSqrt};
  const absl::Cord state = ExpectReduce(input, fancy, {.return_state = true}).state;
  ExpectAnswer(caller().Merge({state}), reference::Reduce(input, fancy), "as it was made");
  ExpectAnswer(caller().Merge({state}, {.reduction = plain}), reference::Reduce(input, plain),
               "merged plainly");
  ExpectAnswer(caller().Reduce(input, fancy, {.state = state}),
               reference::ReducePieces({{input}, {input}}, fancy), "continued");
}

TEST_P(States, EveryTruncationAndBitFlipIsRefused) {
  const Tensor input = Vector(kInt32, {6, 3, 7});
  const Reduction reduction = {.op = op()};
  const std::string good(StateOf(input, reduction));
  std::vector<std::string> damaged = {good + '\0'};
  for (size_t size = 0; size < good.size(); ++size) damaged.push_back(good.substr(0, size));
  for (size_t bit = 0; bit < 8 * good.size(); ++bit) {
    damaged.push_back(good);
    damaged.back()[bit / 8] ^= static_cast<char>(1 << bit % 8);
  }
  for (size_t i = 0; i < damaged.size(); ++i) {
    SCOPED_TRACE(i);
    ExpectInvalid(caller().Merge({absl::Cord(good), absl::Cord(damaged[i])}), "state");
    ExpectInvalid(caller().Reduce(input, reduction, {.state = absl::Cord(damaged[i])}), "state");
  }
}

TR_CONFORMANCE_SUITE(StateKinds, Once());

TEST_P(StateKinds, VarAndStdAreOneAndFinishAsMean) {
  const Tensor first = Vector(kFloat32, {1, 2, 6});
  const Tensor second = Vector(kFloat32, {-4, 9});
  const absl::Cord var = StateOf(first, {.op = kVar});
  const absl::Cord deviation = StateOf(second, {.op = kStd});
  for (const Reduction& finish :
       {Reduction{.op = kMean}, Reduction{.op = kStd}, Reduction{.op = kVar, .correction = 1}}) {
    ExpectAnswer(caller().Merge({var, deviation}, {.reduction = finish}),
                 reference::ReducePieces({{first}, {second}}, finish), Describe(first, finish));
  }
  ExpectAnswer(caller().Reduce(second, {.op = kStd}, {.state = var}),
               reference::ReducePieces({{first}, {second}}, {.op = kStd}), "std after var");
  ExpectInvalid(caller().Merge({StateOf(first, {.op = kMean})}, {.reduction = {{.op = kVar}}}));
}

TEST_P(StateKinds, ThatDifferDoNotGoTogether) {
  const Tensor input = Dense(kFloat32, {2, 2}, {1, 2, 3, 4});
  const absl::Cord state = StateOf(input, {.op = kArgMax, .dims = {0}});
  const auto expect_apart = [&](const Tensor& other, const Reduction& reduction) {
    SCOPED_TRACE(Describe(other, reduction));
    ExpectInvalid(caller().Reduce(other, reduction, {.state = state}), "state");
    ExpectInvalid(caller().Merge({state, StateOf(other, reduction)}), "state");
  };
  expect_apart(input, {.op = kArgMin, .dims = {0}});
  expect_apart(input, {.op = kArgMax, .dims = {0}, .pre = Function::kAbs});
  expect_apart(input, {.op = kArgMax, .dims = {0}, .skip_nan = true});
  expect_apart(input, {.op = kArgMax, .dims = {0}, .last_index = true});
  expect_apart(Dense(kFloat16, {2, 2}, {1, 2, 3, 4}), {.op = kArgMax, .dims = {0}});
  expect_apart(Dense(kFloat32, {1, 3}, {1, 2, 3}), {.op = kArgMax, .dims = {0}});
  expect_apart(Dense(kFloat32, {1, 2, 1}, {1, 2}), {.op = kArgMax, .dims = {0}});
  ExpectInvalid(caller().Merge({state}, {.reduction = {{.op = kSum, .dims = {0}}}}));
  ExpectInvalid(caller().Merge({StateOf(input, {.op = kSum}), StateOf(input, {.op = kAbsSum})}));
}

TEST_P(StateKinds, Float64SumsStayCompensatedFromCallToCall) {
  // Each small term is below half an ulp of the total, and together they are over the bound.
  std::vector<reference::Piece> pieces(600, {Vector(kFloat64, {0x1.fp-54})});
  pieces[0] = {Vector(kFloat64, {1})};
  std::optional<absl::Cord> running;
  std::vector<absl::Cord> states;
  for (const reference::Piece& piece : pieces) {
    running = StateOf(piece.input, {}, {.state = running});
    states.push_back(StateOf(piece.input, {}));
  }
  ExpectAnswer(caller().Merge({*running}), reference::ReducePieces(pieces, {}), "continued");
  ExpectAnswer(caller().Merge(states), reference::ReducePieces(pieces, {}), "merged");
}

}  // namespace
}  // namespace tensorreduce::tests
