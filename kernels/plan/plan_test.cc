#include "kernels/plan/plan.h"

#include <algorithm>
#include <cstdint>
#include <variant>

#include "gtest/gtest.h"
#include "kernels/ops/op_info.h"
#include "kernels/plan/scan_plan.h"
#include "tensor/view.h"

namespace tensorreduce {
namespace {

constexpr Machine kGpu = {.multiprocessors = 132};

Plan PlanSum(const View& view, DimMask dims, const Machine& machine = kGpu) {
  return PlanReduction({.dtype = view.dtype()}, NormalizeReduction(view, dims), Sink::kResults,
                       machine);
}
Plan PlanSum(const Extents& shape, DimMask dims, const Machine& machine = kGpu) {
  return PlanSum(View::Dense(DType::kFloat32, shape), dims, machine);
}

TEST(PlanTest, PicksTheFamilyByLayout) {
  EXPECT_EQ(PlanSum({65536, 4096}, 0b10).first.family, Family::kRows);
  EXPECT_EQ(PlanSum({65536, 4097}, 0b01).first.family, Family::kColumns);
  EXPECT_EQ(PlanSum({1 << 24, 3}, 0b01).first.family, Family::kColumns);
  EXPECT_EQ(PlanSum({1 << 24, 3}, 0b10).first.family, Family::kTiles);
  EXPECT_EQ(PlanSum({7, (1 << 24) + 1}, 0b01).first.family, Family::kTiles);
  EXPECT_EQ(PlanSum({4096, 256, 7, 7}, 0b1101).first.family, Family::kColumns);
  const View every_ninth = View::Create(DType::kInt8, {1 << 20}, {9}, 0, 9 << 20).value();
  EXPECT_EQ(PlanSum(every_ninth, 0b1).first.family, Family::kStrided);
}

TEST(PlanTest, AReductionOf4KiBIsOneLaunchWithNoScratch) {
  for (int64_t rows = 1; rows <= 1024; rows *= 2) {
    for (const DimMask dims : {0b00, 0b01, 0b10, 0b11}) {
      const Plan plan = PlanSum({rows, 1024 / rows}, dims);
      EXPECT_EQ(plan.launches(), 1) << ToString(plan);
      EXPECT_EQ(plan.scratch_bytes, 0) << ToString(plan);
    }
  }
}

TEST(PlanTest, SplitsOnlyWhenOutputsAreTooFewToFillTheDevice) {
  EXPECT_GE(PlanSum({1 << 28}, 0b1).first.split.count(), kGpu.multiprocessors);
  EXPECT_FALSE(PlanSum({65536, 4096}, 0b10).merge.has_value());
}

TEST(PlanTest, NoPartialTakesMoreThanAChain) {
  constexpr int64_t kCount = int64_t{1} << 36;
  const Plan gpu = PlanSum({kCount}, 0b1);
  EXPECT_LE(kCount / gpu.first.split.count() / kBlockThreads, kMaxChain);
  const Plan cpu = PlanSum({kCount}, 0b1, Machine{});
  EXPECT_LE(cpu.first.split.run_length, kMaxChain);
}

TEST(PlanTest, CutsMidSizedNarrowSlabsIntoTiles) {
  const Plan plan = PlanSum({1000, 7001, 3}, 0b010);
  EXPECT_EQ(plan.first.family, Family::kTiles);
  EXPECT_EQ(plan.first.split.runs, 3);
  EXPECT_EQ(PlanSum({1000, 70'001, 3}, 0b010).first.family, Family::kColumns);
}

TEST(PlanTest, BroadcastOutputsDoNotMultiplyTheScratch) {
  const View view =
      View::Create(DType::kFloat32, {1 << 23, 2, 4, 8, 100}, {0, 100, 200, 0, 1}, 0, 3200).value();
  EXPECT_LE(PlanSum(view, 0b11100).scratch_bytes, kGpu.tuning.max_scratch_bytes);
}

TEST(PlanTest, ManySmallFarApartSlabsDoNotGetABlockEach) {
  const View view =
      View::Create(DType::kFloat32, {1 << 20, 16, 8}, {2048, 128, 1}, 0, int64_t{1} << 33).value();
  EXPECT_EQ(PlanSum(view, 0b010).first.family, Family::kStrided);
}

TEST(PlanTest, ReadsNarrowRunsInManySegmentsAsColumns) {
  for (const Machine& machine : {kGpu, Machine{}}) {
    const Plan plan = PlanSum({32768, 32, 64, 2}, 0b0101, machine);
    EXPECT_EQ(plan.first.family, Family::kColumns);
    EXPECT_EQ(plan.first.layout.kept[0].size, 4096) << ToString(plan);
  }
}

TEST(PlanTest, ATransposedOutputGetsTilesThatAreWideOnBothSides) {
  const Plan plan =
      PlanSum(View::Dense(DType::kFloat32, {2, 19011, 7060}).Permuted({2, 1, 0}), 0b100);
  const auto& axes = std::get<TilesShape>(plan.first.shape).staging.axes;
  EXPECT_GE(axes[TilesShape::kInner].size, 32) << ToString(plan);
  EXPECT_GE(axes[TilesShape::kSlabs].size, 32) << ToString(plan);
}

TEST(PlanTest, AMultiprocessorHoldsAllTheTilesThatItHasThreadsFor) {
  constexpr Machine kTuring = {.multiprocessors = 40, .shared_bytes = 64 << 10, .threads = 1024};
  constexpr Machine kAda = {.multiprocessors = 58, .shared_bytes = 100 << 10, .threads = 1536};
  for (const Machine& machine : {kGpu, kTuring, kAda}) {
    const int64_t most =
        machine.shared_bytes / std::min(machine.threads / kBlockThreads, kTileBlocks) - 1024;
    int tiled = 0;
    for (const DType dtype : {DType::kUint8, DType::kFloat16, DType::kFloat64}) {
      for (int64_t length = 1; length < 1100; ++length) {
        for (const int64_t inner : {1, 3, 100, 100'001}) {
          const View view = View::Dense(dtype, {3000, length, inner});
          const ReducerSpec spec = {.dtype = dtype, .scan = true};
          const ScanPlan scan = PlanScan(spec, NormalizeScan(view, 1, false), false, machine);
          ASSERT_LE(scan.gpu.shared_bytes() + kBlockThreads * InfoOf(spec).partial_bytes, most)
              << ToString(scan);
          const Plan plan = PlanSum(view, 0b010, machine);
          if (plan.first.family != Family::kTiles) continue;
          ++tiled;
          ASSERT_LE(std::get<TilesShape>(plan.first.shape).staging.bytes, most) << ToString(plan);
        }
      }
    }
    EXPECT_GT(tiled, 1000);
  }
}

}  // namespace
}  // namespace tensorreduce
