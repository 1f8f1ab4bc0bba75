// Scans: every op, dtype and option, on any view, across the edges of tiles.

#include <cmath>
#include <utility>

#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

class Scans : public Conformance {
 protected:
  // Along the geometry's first dim. The bits of `turn` choose `reverse` and `exclusive`.
  void ExpectRandomScan(DType dtype, Geometry geometry, int64_t turn, bool skip_nan = false,
                        Where where = Where::current()) const {
    geometry.dims.resize(1);
    const Tensor input =
        RandomInput(dtype, geometry, {.op = op(), .skip_nan = skip_nan}, seed() + turn);
    ExpectScan(input,
               {.op = op(),
                .dim = geometry.dims[0] - (turn % 3 == 0 ? input.view.rank() : 0),
                .reverse = (turn & 1) != 0,
                .exclusive = (turn & 2) != 0,
                .skip_nan = skip_nan},
               where);
  }

  void ExpectTileEdges(int64_t inner) const {
    int64_t turn = inner;
    for (int64_t tile = 256; tile <= 8192 && tile * inner < 110'000; tile *= 2) {
      for (const int64_t length : {tile - 1, tile, tile + 1, 2 * tile + 1}) {
        turn += 1 + (length == tile);
        ExpectRandomScan(DTypeInTurn(turn),
                         {.shape = {inner < 4 ? 1 + turn % 3 : 1, length, inner},
                          .dims = {1},
                          .offset = turn % 5},
                         turn);
      }
    }
  }
};
TR_INSTANTIATE_ON_BOTH_BACKENDS(Scans, ScanOps());

using FamilyScans = Scans;
TR_INSTANTIATE_ON_BOTH_BACKENDS(FamilyScans, ScanOps());

TEST_P(FamilyScans, EveryDTypeMatchesTheReference) {
  int64_t turn = 0;
  for (const DType dtype : dtypes()) {
    for (const Geometry& geometry : {Geometry{.shape = {9, 33}, .dims = {1}},
                                     Geometry{.shape = {17'001}, .dims = {0}, .offset = 1},
                                     Geometry{.shape = {2400, 19}, .dims = {0}}}) {
      ExpectRandomScan(dtype, geometry, ++turn);
    }
  }
}

TEST_P(Scans, EveryOptionAlongEveryDim) {
  for (const DType dtype : dtypes()) {
    for (int dim = 0; dim < 3; ++dim) {
      for (int turn = 0; turn < 8; ++turn) {
        ExpectRandomScan(dtype, {.shape = {5, 37, 6}, .dims = {dim}}, turn, /*skip_nan=*/turn >= 4);
      }
    }
  }
}

TEST_P(Scans, RandomViewsReadOnlyTheirOwnElements) {
  Random random(seed());
  for (int turn = 0; turn < 300; ++turn) {
    Geometry geometry = RandomGeometry(random, turn % 16 == 0 ? 50'000 : 2000);
    geometry.dims = {static_cast<int>(random.Between(0, std::ssize(geometry.shape) - 1))};
    ExpectRandomScan(DTypeInTurn(turn), geometry, random.Between(0, 999), random.Chance(0.2));
  }
}

TEST_P(Scans, ShortSlicedAndTransposedSequences) {
  int64_t turn = 0;
  for (const int64_t length : {2, 3, 8, 32, 63, 128, 477}) {
    const int64_t count = 9001 / length;
    for (const Geometry& geometry :
         {Geometry{.shape = {count, length}, .dims = {1}},
          Geometry{.shape = {count, length}, .dims = {1}, .strides = {length + 1, 1}, .offset = 1},
          Geometry{.shape = {length, count}, .dims = {0}},
          Geometry{.shape = {count / 3, length, 3}, .dims = {1}},
          Transposed({.shape = {count, length}, .dims = {1}}),
          Transposed({.shape = {length, count}, .dims = {0}}),
          Transposed({.shape = {count / 9, length, 18}, .dims = {1}})}) {
      // The first is neither reversed nor exclusive.
      ExpectRandomScan(DTypeInTurn(++turn), geometry, 0);
      ExpectRandomScan(DTypeInTurn(turn + 7), geometry, turn);
    }
  }
}

TEST_P(Scans, FlatLengthsAroundTiles) { ExpectTileEdges(1); }

TEST_P(Scans, NarrowLengthsAroundTiles) {
  ExpectTileEdges(2);
  ExpectTileEdges(3);
}

TEST_P(Scans, WideLengthsAroundTiles) {
  ExpectTileEdges(33);
  ExpectTileEdges(100);
}

TEST_P(Scans, LongOnesCarryAcrossManyTiles) {
  int64_t turn = 0;
  for (const int64_t inner : {1, 2, 3, 33, 100}) {
    ++turn;
    ExpectRandomScan(DTypeInTurn(4 * turn), {.shape = {600'000 / inner + 1, inner}, .dims = {0}},
                     turn, /*skip_nan=*/turn == 2);
  }
}

TEST_P(Scans, SpecialValuesCarryAcrossTiles) {
  Random random(seed());
  int turn = 0;
  for (const DType dtype : {kFloat16, kFloat32, kFloat64}) {
    for (const double special : {kNan, kInf, -kInf, -0.0}) {
      for (const bool skip_nan : {false, true}) {
        ++turn;
        const Geometry geometry = {.shape = {8300, 3}, .dims = {0}};
        const Tensor input = Generate(dtype, geometry, {.op = op()}, [&](int64_t line, int64_t i) {
          // One line has it at the edges of tiles, one for a long way in from each end.
          if (line == 0 && (i == 2047 || i == 4096)) return special;
          if (line == 1 && (i < 4100 || i > 4200)) return special;
          return special == 0 ? 0.0 : random.Chance(0.5) ? 1.0 : -1.0;
        });
        ExpectScan(input, {.op = op(),
                           .dim = 0,
                           .reverse = random.Chance(0.5),
                           .exclusive = turn % 3 == 0,
                           .skip_nan = skip_nan});
      }
    }
  }
}

TEST_P(Scans, OutDTypeConvertsEachResultOrRefuses) {
  for (const DType dtype : dtypes()) {
    const Tensor input = RandomInput(dtype, {.shape = {3, 9}, .dims = {1}}, {.op = op()});
    for (const DType out : kAllDTypes) {
      ExpectScan(input, {.op = op(), .dim = 1, .out_dtype = out});
      ExpectScan(Vector(dtype, {1, 0, 1}), {.op = op(), .out_dtype = out});
    }
  }
}

TEST_P(Scans, OfNoElementsOrOfOne) {
  for (const DType dtype : dtypes()) {
    for (int turn = 0; turn < 4; ++turn) {
      ExpectRandomScan(dtype, {.shape = {0, 3}, .dims = {turn / 2}}, turn);
      ExpectRandomScan(dtype, {.shape = {4, 1}, .dims = {1}}, turn);
    }
  }
}

TR_CONFORMANCE_SUITE(SumScans, Once());

TEST_P(SumScans, OfMillionsOfElementsAreExactForIntegers) {
  ExpectScan(RandomInput(kInt8, {.shape = {4'300'001}}, {}), {.exclusive = true});
}

TEST_P(SumScans, OfMillionsOfRowsDoNotDrift) {
  const auto tenth = [](int64_t, int64_t) { return 0.1; };
  ExpectScan(Generate(kFloat32, {.shape = {2'200'001, 2}, .dims = {0}}, {}, tenth), {.dim = 0});
}

TEST_P(SumScans, KeepSmallTermsAfterALargeOne) {
  for (const auto& [dtype, small] : {std::pair{kFloat32, 0x1.fp-25}, {kFloat64, 0x1.fp-54}}) {
    for (const int64_t inner : {1, 40}) {
      ExpectScan(Generate(dtype, {.shape = {300'000 / inner, inner}, .dims = {0}}, {},
                          [&](int64_t, int64_t i) { return i == 0 ? 1 : small; }),
                 {.dim = 0, .out_dtype = kFloat64});
    }
  }
}

TEST_P(SumScans, ComeBackFromBeyondFloat32) {
  const Tensor input = Generate(kFloat32, {.shape = {20'000}}, {},
                                [](int64_t, int64_t i) { return i % 4 < 2 ? 3e38 : -3e38; });
  ExpectScan(input, {});
  ExpectScan(input, {.out_dtype = kFloat64});
}

TEST_P(SumScans, ComeBackFromBeyondFloat64) {
  for (const int64_t inner : {1, 3, 40}) {
    // With the second phase no total overflows, but the sum of two neighbours does.
    for (const int64_t phase : {0, 1}) {
      const auto swing = [&](int64_t, int64_t i) { return (i + phase) % 4 < 2 ? 1e308 : -1e308; };
      ExpectScan(Generate(kFloat64, {.shape = {280'000 / inner, inner}, .dims = {0}}, {}, swing),
                 {.dim = 0});
    }
  }
}

}  // namespace
}  // namespace tensorreduce::tests
