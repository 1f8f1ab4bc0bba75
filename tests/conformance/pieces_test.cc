// Inputs cut into far smaller pieces than the server cuts, so that every kind of cut is met.

#include <utility>

#include "kernels/jobs/piecewise_reduction.h"
#include "kernels/jobs/piecewise_scan.h"
#include "tensor/status_macros.h"
#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;

absl::StatusOr<Reply> Drive(PieceWork& work, const Pieces& pieces, const Tensor& input,
                            Backend& backend) {
  TR_ASSIGN_OR_RETURN(const Buffer buffer, backend.Allocate(std::ssize(input.data)));
  TR_RETURN_IF_ERROR(backend.Acquire()->Upload(input.data, buffer.get()));
  absl::Cord output;
  for (int64_t i = 0; i < pieces.count(); ++i) {
    SharedPass alone;
    TR_RETURN_IF_ERROR(work.Add(*backend.Acquire(), pieces[i], buffer.get(), alone));
    TR_ASSIGN_OR_RETURN(const absl::Cord ready, work.TakeOutput());
    output.Append(ready);
  }
  TR_ASSIGN_OR_RETURN(Outcome outcome, work.Finish());
  if (outcome.output) outcome.output->data.Prepend(output);
  return Reply{outcome.output, outcome.state.value_or(absl::Cord()), outcome.plan};
}

class InPieces : public Conformance {
 protected:
  absl::StatusOr<Reply> Reduce(const Tensor& input, const Reduction& reduction, PieceLimits limits,
                               const ReduceOptions& options = {},
                               const absl::Cord& prior = {}) const {
    TR_ASSIGN_OR_RETURN(ReduceJob job, ReduceJob::Create(input.view, reduction, options));
    if (job.has_prior()) TR_RETURN_IF_ERROR(job.SetPrior(prior));
    const Pieces pieces = Pieces::InMemoryOrder(input.view, limits);
    return Drive(*ReduceInPieces(std::move(job), pieces, backend()), pieces, input, backend());
  }

  absl::StatusOr<Reply> Cumulate(const Tensor& input, const Scan& scan, int64_t bytes) const {
    TR_ASSIGN_OR_RETURN(const ScanJob job, ScanJob::Create(input.view, scan));
    const Pieces pieces = CutForScan(job, bytes);
    return Drive(*ScanInPieces(job, pieces, backend()), pieces, input, backend());
  }
};

using ReductionInPieces = InPieces;
TR_INSTANTIATE_ON_BOTH_BACKENDS(ReductionInPieces, AllOps());

TEST_P(ReductionInPieces, MatchesTheReferenceOnRandomViews) {
  Random random(seed());
  for (int turn = 0; turn < 60; ++turn) {
    const Geometry geometry = RandomGeometry(random, 1500);
    const Reduction reduction{.op = op(),
                              .dims = geometry.dims,
                              .keepdim = random.Chance(0.5),
                              .skip_nan = random.Chance(0.3),
                              .last_index = random.Chance(0.3)};
    const Tensor input = RandomInput(DTypeInTurn(turn), geometry, reduction, random.Bits());
    const PieceLimits limits{random.Between(64, 2000), random.Between(20, 600)};
    ExpectAnswer(Reduce(input, reduction, limits), reference::Reduce(input, reduction),
                 Describe(input, reduction));
  }
}

TEST_P(ReductionInPieces, ContinuesAStateOnceAndGivesOneThatMerges) {
  for (const int dim : {0, 1}) {
    const Reduction reduction{.op = op(), .dims = {dim}};
    const Geometry geometry{.shape = {23, 31}, .dims = {dim}};
    const Tensor earlier = RandomInput(DTypeInTurn(dim), geometry, reduction, 1);
    const Tensor later = RandomInput(DTypeInTurn(dim), geometry, reduction, 2);
    const absl::StatusOr<Reply> reply =
        Reduce(later, reduction, {.elements = 70}, {.state = true, .return_state = true},
               StateOf(earlier, reduction));
    const auto want = reference::ReducePieces({{earlier}, {later}}, reduction);
    ExpectAnswer(reply, want, "continued");
    ExpectAnswer(caller().Merge({StateIn(reply)}), want, "merged");
  }
}

using ScanInSmallPieces = InPieces;
TR_INSTANTIATE_ON_BOTH_BACKENDS(ScanInSmallPieces, ScanOps());

TEST_P(ScanInSmallPieces, MatchesTheReferenceOnRandomViews) {
  Random random(seed());
  for (int turn = 0; turn < 150; ++turn) {
    Geometry geometry = RandomGeometry(random, 600);
    const int dim = static_cast<int>(random.Between(0, std::ssize(geometry.shape) - 1));
    geometry.dims = {dim};
    Scan scan{.op = op(),
              .dim = dim,
              .reverse = random.Chance(0.5),
              .exclusive = random.Chance(0.5),
              .skip_nan = random.Chance(0.3)};
    if (random.Chance(0.2)) scan.out_dtype = kFloat64;
    const Tensor input = RandomInput(DTypeInTurn(turn), geometry,
                                     {.op = op(), .skip_nan = scan.skip_nan}, random.Bits());
    ExpectAnswer(Cumulate(input, scan, random.Between(32, 1500)), reference::Cumulate(input, scan),
                 Describe(input, scan));
  }
}

// Pieces of several tiles on a GPU, and of several chunks on the CPU.
TEST_P(ScanInSmallPieces, CarriesAcrossLongPieces) {
  int turn = 0;
  for (const Extents& shape : {Extents{400'003}, Extents{70'001, 3}, Extents{2, 1500, 70}}) {
    const int dim = shape.size() == 3 ? 1 : 0;
    const Tensor input = RandomInput(kFloat32, {.shape = shape, .dims = {dim}}, {.op = op()});
    const Scan scan{.op = op(), .dim = dim, .reverse = turn == 1, .exclusive = turn != 0};
    ExpectAnswer(Cumulate(input, scan, turn++ == 2 ? 200'000 : 600'000 / std::ssize(shape)),
                 reference::Cumulate(input, scan), Describe(input, scan));
  }
}

using OptionsInPieces = InPieces;
TR_INSTANTIATE_ON_BOTH_BACKENDS(OptionsInPieces, Once());

TEST_P(OptionsInPieces, AnAccumulatorAndAWeightCountOnce) {
  const Tensor input = Dense(kInt32, {3, 2}, {1, 2, 3, 4, 5, 6});
  const Tensor prior = Vector(kInt64, {100, 200});
  ExpectOutput(Reduce(input, {.dims = {0}}, {.elements = 1},
                      {.accumulator = prior.view, .weight = 2}, prior.data),
               Vector(kInt64, {118, 224}));
  ExpectOutput(Reduce(input, {.dims = {1}}, {.elements = 2}, {.weight = 2}),
               Vector(kInt64, {6, 14, 22}));
}

TEST_P(OptionsInPieces, EachSlabJoinsItsOwnPartOfAPrior) {
  const Tensor input = Dense(kInt32, {2, 2, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  const Tensor buffer = Vector(kInt64, {100, 200, 300, 400, 500, 600});
  const Pieces slabs = Pieces::Across(input.view, 0b010, {.elements = 4});
  for (const View& prior : {*View::Create(kInt64, {2, 3}, {1, -2}, 4, 48),
                            *View::Create(kInt64, {2, 1, 3}, {1, 0, -2}, 4, 48)}) {
    ReduceJob job = *ReduceJob::Create(input.view, {.dims = {1}}, {.accumulator = prior});
    ASSERT_TRUE(job.SetPrior(buffer.data).ok());
    const auto work = ReduceInPieces(std::move(job), slabs, backend());
    EXPECT_EQ(work->early_bytes(), 48);
    ExpectOutput(Drive(*work, slabs, input, backend()),
                 Dense(kInt64, {2, 3}, {505, 307, 109, 617, 419, 221}));
  }
}

TEST_P(OptionsInPieces, OnlyAResidentInputIsCutAcrossMemory) {
  const auto cut = [&](const Extents& shape, bool resident) {
    const View input = View::Dense(kFloat32, shape);
    const ReduceJob job = *ReduceJob::Create(input, {.dims = {0}});
    return CutForReductions(input, {&job, 1}, backend(), PieceLimits{}.bytes, resident).cut_dims();
  };
  EXPECT_EQ(cut({32, 1 << 23}, true), std::vector{1});
  EXPECT_EQ(cut({32, 1 << 23}, false), std::vector{0});
  EXPECT_EQ(cut({1 << 24, 1 << 10}, true), std::vector{0});
}

TEST_P(OptionsInPieces, PlacedIndicesAreTheFullTensors) {
  const Tensor input = Dense(kInt32, {2, 3}, {1, 2, 3, 4, 9, 6});
  const ReduceOptions placed{.placement = Placement{{5, 2}, {10, 10}}};
  ExpectOutput(Reduce(input, {.op = Op::kArgMax}, {.elements = 2}, placed),
               Dense(kInt64, {}, {63}));
  ExpectOutput(Reduce(input, {.op = Op::kArgMax, .dims = {1}}, {.elements = 3}, placed),
               Vector(kInt64, {4, 3}));
}

TEST_P(OptionsInPieces, AResultThatDoesNotFitIsNamedByItsPlaceInTheWhole) {
  const Tensor input = Dense(kInt32, {3, 2}, {1, 2, 3, 4, 100, 100});
  ExpectError(Reduce(input, {.dims = {1}, .out_dtype = kInt8}, {.elements = 2}),
              absl::StatusCode::kOutOfRange, {"result 2 is 200"});
  ExpectError(Cumulate(input, {.dim = 1, .out_dtype = kInt8}, 8), absl::StatusCode::kOutOfRange,
              {"result 5 is 200"});
}

TEST_P(OptionsInPieces, ACarryKeepsMoreRangeThanItsResults) {
  const Tensor input = Vector(kFloat32, {3e38, 3e38, -3e38, -3e38});
  ExpectOutput(Cumulate(input, {}, 4), Vector(kFloat32, {3e38, kInf, 3e38, 0}));
}

}  // namespace
}  // namespace tensorreduce::tests
