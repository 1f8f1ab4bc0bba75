// The bounds of docs/semantics.md on hard data, and its special values.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

// Long reductions on each family. The last is a broadcast, so its errors all lean one way.
std::vector<Geometry> LongGeometries() {
  return {
      {.shape = {600'001}, .dims = {0}},  {.shape = {300'001, 2}, .dims = {0}},
      {.shape = {5000, 67}, .dims = {0}}, {.shape = {40, 255}, .dims = {1}},
      {.shape = {129, 300}, .dims = {0}}, {.shape = {300'000, 2}, .dims = {0}, .strides = {0, 1}}};
}

TR_CONFORMANCE_SUITE(Sums, Ops{kSum, kAbsSum, kMean, kL2Norm});

TEST_P(Sums, OfOneInexactValueDoNotDrift) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const Geometry& geometry : LongGeometries()) {
      ExpectGenerated(dtype, geometry, {.op = op(), .out_dtype = kFloat64},
                      [](int64_t, int64_t) { return 0.1; });
    }
  }
}

TEST_P(Sums, KeepSmallTermsAfterALargeOne) {
  // Each small term is just under half an ulp of the first, so a plain running sum drops them all.
  for (const auto& [dtype, term] :
       {std::pair{kBFloat16, 0x1.fp-25}, {kFloat32, 0x1.fp-25}, {kFloat64, 0x1.fp-54}}) {
    const double small = op() == kL2Norm ? std::sqrt(term) : term;
    for (const Geometry& geometry : LongGeometries()) {
      ExpectGenerated(dtype, geometry, {.op = op()},
                      [&](int64_t, int64_t i) { return i == 0 ? 1 : small; });
    }
  }
}

TR_CONFORMANCE_SUITE(Spread, Ops{kVar, kStd});

TEST_P(Spread, HoldsWhenTheMeanIsFarFromZero) {
  Random random(seed());
  for (const DType dtype : {kInt32, kFloat32, kFloat64}) {
    std::vector<Geometry> table = FamilyGeometries(dtype);
    table.insert(table.end(), {LongGeometries()[0], LongGeometries()[1]});
    for (const Geometry& geometry : table) {
      ExpectGenerated(dtype, geometry, {.op = op()}, [&](int64_t, int64_t) {
        const double x = 1e6 + random.Uniform(-173, 173);
        return IsFloat(dtype) ? x : std::round(x);
      });
    }
  }
}

TEST_P(Spread, HoldsWhenTheFirstElementIsAnOutlier) {
  Random random(seed());
  for (const DType dtype : {kBFloat16, kFloat32, kFloat64}) {
    for (const Geometry& geometry : LongGeometries()) {
      ExpectGenerated(dtype, geometry, {.op = op()}, [&](int64_t, int64_t i) {
        return i == 0 ? 0 : 1000 + random.Uniform(-0.1, 0.1);
      });
    }
  }
}

TEST_P(Spread, OfAConstantIsExactlyZero) {
  for (const auto& [dtype, value] : {std::pair{kFloat16, 0.1},
                                     {kFloat32, 0.1},
                                     {kFloat32, 3e38},
                                     {kFloat64, 0.1},
                                     {kFloat64, -1.7e308},
                                     {kInt64, 0x1.234567p60}}) {
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      const Reduction reduction = {.op = op(), .dims = geometry.dims};
      const Tensor input =
          Generate(dtype, geometry, reduction, [&](int64_t, int64_t) { return value; });
      const absl::Cord state = ExpectReduce(input, reduction, {.return_state = true}).state;
      ExpectAnswer(caller().Reduce(input, reduction, {.state = state, .weight = 0.3}),
                   reference::Reduce(input, reduction), "continued " + Describe(input, reduction));
    }
  }
}

TR_CONFORMANCE_SUITE(Magnitudes, Ops{kSum, kAbsSum, kMean, kVar, kStd, kL2Norm, kLogSumExp});

TEST_P(Magnitudes, NearTheEndsOfFloat32NeitherOverflowNorUnderflow) {
  Random random(seed());
  for (const DType dtype : {kBFloat16, kFloat32}) {
    for (const double scale : {3e38, 1e30, 1e19, 1e-19, 1e-30, 1e-39}) {
      for (const Geometry& geometry : FamilyGeometries(dtype)) {
        ExpectGenerated(dtype, geometry, {.op = op()},
                        [&](int64_t, int64_t) { return scale * random.Uniform(-0.7, 1); });
      }
    }
  }
}

TEST_P(Magnitudes, NearTheEndsOfFloat64NeitherOverflowNorUnderflow) {
  Random random(seed());
  for (const double scale : {1.7e308, 1e300, 1e153, 1e-153, 1e-300, 1e-308}) {
    for (const Geometry& geometry : FamilyGeometries(kFloat64)) {
      ExpectGenerated(kFloat64, geometry, {.op = op()},
                      [&](int64_t, int64_t) { return scale * random.Uniform(-0.7, 1); });
    }
  }
}

TEST_P(Magnitudes, ThatVaryWidelyWithinOneReduction) {
  Random random(seed());
  for (const auto& [dtype, reach] : {std::pair{kFloat32, 120.0}, {kFloat64, 1000.0}}) {
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      const auto count = static_cast<double>(geometry.count());
      ExpectGenerated(dtype, geometry, {.op = op()},
                      [&](int64_t, int64_t) { return std::exp2(random.Uniform(-reach, reach)); });
      // Rising all the way, so that every step has to rescale.
      ExpectGenerated(dtype, geometry, {.op = op()}, [&](int64_t, int64_t i) {
        return std::exp2(reach * (2 * static_cast<double>(i) / count - 1));
      });
    }
  }
}

TR_CONFORMANCE_SUITE(LogSumExp, Once());

TEST_P(LogSumExp, HoldsFarFromZeroAndWhenTheResultIsNearZero) {
  Random random(1);
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      for (const double centre : {-1e4, -std::log(static_cast<double>(geometry.count())), 800.0}) {
        ExpectGenerated(dtype, geometry, {.op = kLogSumExp},
                        [&](int64_t, int64_t) { return centre + random.Uniform(-1, 1); });
      }
    }
    for (const Geometry& geometry : LongGeometries()) {
      ExpectGenerated(dtype, geometry, {.op = kLogSumExp},
                      [](int64_t, int64_t i) { return i == 0 ? 0 : -17; });
    }
  }
}

Ops FloatOps() {
  Ops ops = AllOps();
  std::erase_if(ops, [](Op op) { return !reference::ResultType({.op = op}, kFloat32); });
  return ops;
}

TR_CONFORMANCE_SUITE(Special, FloatOps());

// The first, the last, or next to a multiple of a power of two.
int64_t EdgePosition(Random& random, int64_t count) {
  if (random.Chance(0.3)) return random.Chance(0.5) ? 0 : count - 1;
  const int64_t block = int64_t{1} << random.Between(2, std::ilogb(count));
  return std::min(block * random.Between(1, count / block) - random.Between(0, 1), count - 1);
}

TEST_P(Special, NansAndInfinitiesAtBlockEdges) {
  Random random(seed());
  int turn = 0;
  for (const auto& [one, other] : {std::pair{kNan, kNan},
                                   {kInf, kInf},
                                   {-kInf, -kInf},
                                   {kInf, -kInf},
                                   {kInf, kNan},
                                   {0, kInf}}) {
    // Over the ops, each pair meets every dtype.
    const DType dtype = kFloatDTypes[(++turn + static_cast<int>(op())) % kFloatDTypes.size()];
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      const Reduction reduction = {.op = op(), .skip_nan = random.Chance(0.25)};
      std::vector<std::pair<int64_t, int64_t>> edges(64);
      for (auto& edge : edges) {
        edge = {EdgePosition(random, geometry.count()), EdgePosition(random, geometry.count())};
      }
      ExpectGenerated(dtype, geometry, reduction, [&](int64_t output, int64_t i) {
        // Every third output has neither, and must not catch them from its neighbours.
        if (output % 3 != 2 && i == edges[output % 64].first) return one;
        if (output % 3 != 2 && i == edges[output % 64].second) return other;
        return random.Chance(0.5) ? 1.0 : -1.0;
      });
    }
  }
}

TEST_P(Special, EveryPairOfSpecialValues) {
  constexpr std::array kValues = {kNan, -kNan, kInf, -kInf, 0.0, -0.0, 1.0, -2.0};
  for (const DType dtype : kFloatDTypes) {
    for (const bool skip_nan : {false, true}) {
      // The first of the pair fills the first half of a reduction.
      for (const Geometry& geometry :
           {Geometry{.shape = {64, 2}, .dims = {1}}, Geometry{.shape = {64, 100}, .dims = {1}},
            Geometry{.shape = {140, 64}, .dims = {0}}}) {
        ExpectGenerated(dtype, geometry, {.op = op(), .skip_nan = skip_nan},
                        [&](int64_t output, int64_t i) {
                          return kValues[i < geometry.count() / 2 ? output / 8 : output % 8];
                        });
      }
    }
  }
}

TEST_P(Special, SubnormalsAreNeverFlushed) {
  Random random(seed());
  for (const auto& [dtype, least] : {std::pair{kFloat8E4M3FN, 0x1p-9},
                                     {kFloat8E5M2, 0x1p-16},
                                     {kFloat16, 0x1p-24},
                                     {kBFloat16, 0x1p-133},
                                     {kFloat32, 0x1p-149},
                                     {kFloat64, 0x1p-1074}}) {
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      if (geometry.count() > 5000) continue;
      // A product of more than one would underflow, in an order that is the kernel's to choose.
      ExpectGenerated(dtype, geometry, {.op = op()}, [&](int64_t, int64_t i) {
        return op() == kProd && i != 7 ? 1 : least * static_cast<double>(random.Between(1, 3));
      });
    }
  }
}

TEST_P(Special, EveryBitPatternOfANarrowFloatIsRead) {
  for (const DType dtype : {kFloat8E4M3FN, kFloat8E5M2, kFloat16, kBFloat16}) {
    const int64_t patterns = int64_t{1} << (8 * SizeOf(dtype));
    std::string bytes;
    for (int64_t bits = 0; bits < patterns; ++bits) {
      bytes.append(reinterpret_cast<const char*>(&bits), SizeOf(dtype));
    }
    ExpectReduce({View::Dense(dtype, {patterns}), absl::Cord(bytes)},
                 {.op = op(), .elementwise = true});
  }
}

TR_CONFORMANCE_SUITE(Zeros, Ops{kMin, kMax, kAbsMax});

TEST_P(Zeros, NegativeOrdersBelowPositive) {
  Random random(seed());
  const double common = op() == kMin ? 0.0 : -0.0;
  for (const DType dtype : kFloatDTypes) {
    for (const Geometry& geometry : FamilyGeometries(dtype)) {
      const int64_t edge = EdgePosition(random, geometry.count());
      ExpectGenerated(dtype, geometry, {.op = op()}, [&](int64_t output, int64_t i) {
        return output % 2 == 0 && i == edge ? -common : common;
      });
    }
  }
}

TR_CONFORMANCE_SUITE(Integers, AllOps());

TEST_P(Integers, AtTheEndsOfTheirRangeAreExact) {
  for (const DType dtype : dtypes()) {
    if (IsFloat(dtype) || dtype == kBool) continue;
    const int bits = 8 * SizeOf(dtype);
    const Int128 least = IsSignedInteger(dtype) ? -(Int128{1} << (bits - 1)) : 0;
    const Int128 most = least + (Int128{1} << bits) - 1;
    // Neighbours that float64 can't tell apart.
    for (const Tensor& input :
         {IntegerVector(dtype, {most - 1, most, most - 2, 1, least + 1, least, least + 2}),
          IntegerVector(dtype, {least}), IntegerVector(dtype, {most, most, most})}) {
      ExpectReduce(input, {.op = op()});
    }
    // Long enough to overflow a narrow partial sum.
    if (bits > 16 || !(op() == kSum || op() == kAbsSum || op() == kMean || op() == kL2Norm))
      continue;
    for (const Geometry& geometry : {LargeGeometries()[0], LargeGeometries()[3]}) {
      ExpectGenerated(dtype, geometry, {.op = op()}, [&](int64_t, int64_t) {
        return static_cast<double>(least < 0 ? least : most);
      });
    }
  }
}

}  // namespace
}  // namespace tensorreduce::tests
