// Every op and dtype on every kernel family, and at the sizes where a kernel changes its ways.

#include <utility>
#include <vector>

#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

TR_CONFORMANCE_SUITE(Family, AllOps());

TEST_P(Family, EveryDTypeMatchesTheReference) {
  uint64_t turn = seed();
  for (const DType dtype : dtypes()) {
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      ExpectRandom(dtype, geometry, {.op = op()}, ++turn);
    }
  }
}

TR_CONFORMANCE_SUITE(FamilyForms, Ops{kSum, kArgMax, kVar});

TEST_P(FamilyForms, EveryFormOfEveryFamilyMatchesTheReference) {
  for (const DType dtype : {kUint8, kBFloat16, kFloat32, kFloat64}) {
    for (const Geometry& geometry : VariantGeometries(dtype)) {
      ExpectRandom(dtype, geometry, {.op = op()});
    }
  }
}

TEST_P(FamilyForms, PreAndSkipNanMatchTheReference) {
  for (const DType dtype : {kInt16, kFloat16, kFloat32}) {
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      ExpectRandom(dtype, geometry, {.op = op(), .skip_nan = true, .pre = Function::kSquare});
    }
  }
}

TR_CONFORMANCE_SUITE(Layouts, AllOps());

TEST_P(Layouts, VariantsMatchTheReference) {
  uint64_t turn = seed();
  for (const DType dtype : dtypes()) {
    // The dtypes take turns, a third of the table each.
    const std::vector<Geometry> table = VariantGeometries(dtype);
    for (size_t i = ++turn % 3; i < table.size(); i += 3) {
      ExpectRandom(dtype, table[i], {.op = op()}, turn + i);
    }
  }
}

TEST_P(Layouts, LargeOnesMatchTheReference) {
  int64_t turn = 0;
  for (const Geometry& geometry : LargeGeometries()) {
    ExpectRandom(DTypeInTurn(turn += 4), geometry, {.op = op()}, seed());
  }
}

TEST_P(Layouts, RandomViewsReadOnlyTheirOwnElements) {
  Random random(seed());
  for (int turn = 0; turn < 240; ++turn) {
    const Geometry geometry = RandomGeometry(random, turn % 16 == 0 ? 70'000 : 2500);
    Reduction reduction = {.op = op(), .dims = geometry.dims, .keepdim = random.Chance(0.3)};
    const Tensor input = RandomInput(DTypeInTurn(turn), geometry, reduction, random.Bits());
    // Neither the order of the dims nor the way they are counted matters.
    std::swap(reduction.dims.front(), reduction.dims.back());
    if (random.Chance(0.3)) reduction.dims[0] -= input.view.rank();
    ExpectReduce(input, reduction);
  }
}

TEST_P(Layouts, RankRunsFromZeroTo32) {
  Geometry deepest = {.shape = Extents(kMaxRank, 1)};
  for (int d = 0; d < kMaxRank; d += 3) deepest.shape[d] = 2;
  for (int d = 0; d < kMaxRank; d += 2) deepest.dims.push_back(d);
  // Overlapping dims that no planner can merge.
  Geometry tangled = {.shape = Extents(14, 2), .dims = {0, 1, 3, 5, 6, 8, 10, 11, 13}};
  for (int d = 0; d < 14; ++d) tangled.strides.push_back(101 + 7 * d);
  for (const DType dtype : dtypes()) {
    ExpectRandom(dtype, {}, {.op = op()});
    ExpectRandom(dtype, {.offset = 3}, {.op = op(), .keepdim = true});
    ExpectRandom(dtype, {.shape = {3, 1}, .dims = {1}}, {.op = op()});
    ExpectRandom(dtype, {.shape = {4, 5, 6}}, {.op = op(), .keepdim = true});
    ExpectRandom(dtype, deepest, {.op = op(), .keepdim = true});
  }
  ExpectRandom(DTypeInTurn(0), tangled, {.op = op()});
}

// One op for each kind of partial result: exact, compensated, indexed, moments, rescaled.
TR_CONFORMANCE_SUITE(Edges, Ops{kSum, kProd, kAbsMax, kBitXor, kArgMin, kVar, kLogSumExp});

std::vector<int64_t> AroundPowersOfTwo(int64_t least, int64_t most) {
  std::vector<int64_t> sizes;
  for (int64_t power = least; power <= most; power *= 2) {
    sizes.insert(sizes.end(), {power - 1, power, power + 1});
  }
  return sizes;
}

TEST_P(Edges, ShortRunsAtEveryMisalignment) {
  int64_t turn = 0;
  for (int64_t length = 1; length <= 70; ++length) {
    for (int64_t offset = 0; offset < 16; ++offset) {
      ++turn;
      ExpectRandom(DTypeInTurn(turn + length), {.shape = {length}, .offset = offset}, {.op = op()},
                   turn);
    }
  }
}

TEST_P(Edges, RowLengthsAroundVectorsWarpsBlocksAndSplits) {
  int64_t turn = 0;
  for (const int64_t length : AroundPowersOfTwo(2, 1 << 16)) {
    for (int64_t rows = 1; rows * length < 70'000 && rows < 1000; rows = rows * 16 + 1) {
      ++turn;
      ExpectRandom(DTypeInTurn(turn), {.shape = {rows, length}, .dims = {1}, .offset = turn % 17},
                   {.op = op()}, turn);
    }
  }
}

TEST_P(Edges, ColumnCountsAndLengths) {
  int64_t turn = 0;
  for (const int64_t width : AroundPowersOfTwo(4, 2048)) {
    for (const int64_t rows : {2, 8, 31, 33, 129, 130, 257, 4097}) {
      if (rows * width > 70'000) continue;
      ++turn;
      ExpectRandom(DTypeInTurn(turn), {.shape = {rows, width}, .dims = {0}, .offset = turn % 2 * 5},
                   {.op = op()}, turn);
    }
  }
}

TEST_P(Edges, LengthsAroundTheCpusSplit) {
  int64_t turn = 0;
  for (const int64_t length : AroundPowersOfTwo(1 << 19, 1 << 19)) {
    ++turn;
    ExpectRandom(DTypeInTurn(5 * turn), {.shape = {length}, .offset = turn}, {.op = op()}, turn);
  }
}

}  // namespace
}  // namespace tensorreduce::tests
