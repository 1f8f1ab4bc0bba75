// The indices that argmin and argmax give: ties, NaNs and placement.

#include <utility>
#include <vector>

#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

TR_CONFORMANCE_SUITE(Index, Ops{kArgMin, kArgMax});

// Each geometry as it is, with its first reduced dim reversed, and transposed.
std::vector<Geometry> WithOtherOrders(const std::vector<Geometry>& table) {
  std::vector<Geometry> all;
  for (const Geometry& geometry : table) {
    all.insert(all.end(), {geometry, Reversed(geometry, geometry.dims[0])});
    if (geometry.dims.size() > 1) all.push_back(Transposed(geometry));
  }
  return all;
}

class Ties : public Conformance {
 protected:
  // A handful of `winner`s are scattered behind each output, so they fall in different blocks.
  void ExpectTies(DType dtype, const std::vector<Geometry>& table, double winner, double rest) {
    Random random(seed());
    for (const Geometry& geometry : WithOtherOrders(table)) {
      const double density = 5.0 / static_cast<double>(geometry.count());
      const Tensor input = Generate(dtype, geometry, {.op = op()}, [&](int64_t, int64_t) {
        if (!random.Chance(density)) return rest;
        return winner == 0 && random.Chance(0.5) ? -0.0 : winner;
      });
      for (const bool last_index : {false, true}) {
        ExpectReduce(input, {.op = op(), .dims = geometry.dims, .last_index = last_index});
      }
    }
  }

  double loser() const { return op() == kArgMin ? 1 : -1; }
};
TR_INSTANTIATE_ON_BOTH_BACKENDS(Ties, Ops{kArgMin, kArgMax});

TEST_P(Ties, GoToTheFirstOrLastIndexOnEveryFamily) {
  for (const DType dtype : dtypes()) {
    ExpectTies(dtype, FamilyGeometries(dtype), op() == kArgMax, op() == kArgMin);
  }
}

TEST_P(Ties, BetweenZerosOfEitherSignGoByIndex) {
  for (const DType dtype : {kFloat8E5M2, kFloat16, kFloat32, kFloat64}) {
    ExpectTies(dtype, VariantGeometries(dtype), 0, loser());
  }
}

TEST_P(Ties, BetweenNansGoByIndex) {
  for (const DType dtype : kFloatDTypes) ExpectTies(dtype, FamilyGeometries(dtype), kNan, 2);
}

TEST_P(Ties, HoldAcrossManyBlocks) { ExpectTies(kBFloat16, LargeGeometries(), 0, loser()); }

TEST_P(Ties, HoldWhenEveryElementIsTheWorstValue) {
  for (const auto& [dtype, worst] : {std::pair{kFloat32, loser() * kInf},
                                     {kFloat16, loser() * kInf},
                                     {kInt8, op() == kArgMin ? 127 : -128},
                                     {kUint32, op() == kArgMin ? 4294967295.0 : 0}}) {
    ExpectTies(dtype, FamilyGeometries(dtype), worst, worst);
  }
}

TEST_P(Index, TiesInRandomViewsFollowTheCallersOrder) {
  Random random(seed());
  for (int turn = 0; turn < 400; ++turn) {
    ExpectGenerated(DTypeInTurn(turn), RandomGeometry(random, 3000),
                    {.op = op(), .last_index = random.Chance(0.5)},
                    [&](int64_t, int64_t) { return random.Chance(0.1) == (op() == kArgMax); });
  }
}

TEST_P(Index, SkipNanStillFindsAnInfinity) {
  const double worst = op() == kArgMin ? kInf : -kInf;
  for (const Geometry& geometry : FamilyGeometries(kFloat32)) {
    for (const bool last_index : {false, true}) {
      ExpectGenerated(kFloat32, geometry, {.op = op(), .skip_nan = true, .last_index = last_index},
                      [&](int64_t, int64_t i) { return i == geometry.count() / 2 ? worst : kNan; });
    }
  }
}

TEST_P(Index, PlacementGivesTheFullTensorsIndex) {
  const double winner = op() == kArgMin ? 0 : 9;
  const Tensor block = Dense(kFloat32, {2, 2}, {5, 5, winner, 5});
  const Options placed = {.placement = Placement{{3, 4}, {int64_t{1} << 33, 10}}};
  ExpectOutput(caller().Reduce(block, {.op = op()}, placed), Dense(kInt64, {}, {44}));
  ExpectOutput(caller().Reduce(block, {.op = op(), .dims = {0}}, placed), Vector(kInt64, {4, 3}));
  ExpectOutput(caller().Reduce(block, {.op = op()},
                               {.placement = Placement{{1LL << 32, 4}, {1LL << 33, 10}}}),
               Dense(kInt64, {}, {0x1p32 * 10 + 14}));
}

TEST_P(Index, PlacedBlocksMergeInAnyOrder) {
  Random random(seed());
  for (int turn = 0; turn < 150; ++turn) {
    const Geometry geometry = RandomGeometry(random, turn % 10 == 0 ? 90'000 : 2000);
    const Reduction reduction = {
        .op = op(), .dims = geometry.dims, .last_index = random.Chance(0.5)};
    const Tensor whole = Generate(DTypeInTurn(turn), geometry, reduction, [&](int64_t, int64_t) {
      return random.Chance(0.1) == (op() == kArgMax);
    });

    struct Block {
      Tensor input;
      Extents origin;
    };
    std::vector<Block> blocks = {{whole, Extents(whole.view.rank(), 0)}};
    for (int cuts = 0; cuts < 4; ++cuts) {
      const int dim = geometry.dims[random.Between(0, std::ssize(geometry.dims) - 1)];
      Block& block = blocks[random.Between(0, cuts)];
      const int64_t size = block.input.view.shape()[dim];
      const int64_t cut = random.Between(0, size);
      Block rest = {Narrow(block.input, dim, cut, size), block.origin};
      rest.origin[dim] += cut;
      block.input = Narrow(block.input, dim, 0, cut);
      blocks.insert(blocks.begin() + random.Between(0, cuts + 1), rest);
    }

    std::vector<absl::Cord> states;
    std::optional<absl::Cord> running;
    for (const auto& [input, origin] : blocks) {
      const Placement placement = {origin, geometry.shape};
      states.push_back(StateOf(input, reduction, {.placement = placement}));
      running = StateOf(input, reduction, {.state = running, .placement = placement});
    }
    const absl::StatusOr<reference::Answer> want = reference::Reduce(whole, reduction);
    ExpectAnswer(caller().Merge(states), want, "merged blocks of " + Describe(whole, reduction));
    ExpectAnswer(caller().Merge({*running}), want, "blocks of " + Describe(whole, reduction));
  }
}

TEST_P(Index, PlacedAndUnplacedStatesDoNotMix) {
  const Tensor input = Vector(kFloat32, {1, 2});
  const Reduction reduction = {.op = op()};
  const Placement placement = {{2}, {4}};
  const absl::Cord placed = StateOf(input, reduction, {.placement = placement});
  const absl::Cord unplaced = StateOf(input, reduction);
  ExpectInvalid(caller().Merge({placed, unplaced}), "place");
  ExpectInvalid(caller().Reduce(input, reduction, {.state = placed}), "place");
  ExpectInvalid(caller().Reduce(input, reduction, {.state = unplaced, .placement = placement}),
                "place");
}

}  // namespace
}  // namespace tensorreduce::tests
