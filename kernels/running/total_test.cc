#include "kernels/running/total.h"

#include <cfloat>
#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "kernels/jobs/merge_job.h"
#include "kernels/ops/op_info.h"
#include "kernels/running/testing.h"
#include "tensor/testing.h"

namespace tensorreduce::running {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

const Reduction kMeanOfModels = {.op = Op::kMean, .elementwise = true};

cpu::ThreadPool& Pool() {
  static cpu::ThreadPool pool(3);
  return pool;
}

// Joins the addends in one step, and checks that its preview was true.
void Add(Total& total, const std::vector<Addend>& addends) {
  if (total.tally.count == 0) total.tally.header = addends[0].header;
  Step step{.from = &total, .to = total.tally};
  for (const Addend& addend : addends) {
    step.to = step.to.With(addend, "it").value();
    step.addends.push_back(&addend);
  }
  ASSERT_EQ(step.Prepare(Pool(), [](int64_t) { return absl::OkStatus(); }), absl::OkStatus());
  const int64_t outputs = step.to.header.outputs();
  std::string preview;
  ASSERT_EQ(step.Preview(0, outputs, preview, Pool()), absl::OkStatus());
  Take({&step, 1}, Pool());
  Settle(step, total);
  std::string taken(reinterpret_cast<const char*>(total.data.data()), total.data.size());
  if (total.tally.header.sums()) total.spills.Write(0, outputs, taken);
  ASSERT_TRUE(preview == taken);
  ASSERT_EQ(total.tally.spill_bytes, total.spills.bytes());
}

std::vector<double> OutputOf(const Total& total) {
  return ElementsOf(*Read(total, {}, Pool()).value().output);
}

std::vector<double> Merged(const std::vector<absl::Cord>& states) {
  MergeJob job(std::nullopt, {});
  for (const absl::Cord& state : states) EXPECT_EQ(job.Add(state), absl::OkStatus());
  return ElementsOf(*std::move(job).Finish().value().output);
}

// To the bit, but for the sign and payload of a NaN.
void ExpectSame(const std::vector<double>& got, const std::vector<double>& want) {
  ASSERT_EQ(got.size(), want.size());
  for (size_t i = 0; i < got.size(); ++i) {
    const bool same = got[i] == want[i] && std::signbit(got[i]) == std::signbit(want[i]);
    ASSERT_TRUE(same || (std::isnan(got[i]) && std::isnan(want[i])))
        << "output " << i << " is " << got[i] << ", wanted " << want[i];
  }
}

// Joins the inputs, the first alone and then the rest together, and compares with Merge.
Total ExpectAsMerged(const std::vector<Tensor>& inputs, const Reduction& reduction,
                     const std::vector<double>& weights = {}) {
  std::vector<Addend> addends;
  std::vector<absl::Cord> states;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto weight = weights.empty() ? std::nullopt : std::optional(weights[i]);
    addends.push_back(AddendOf(inputs[i], reduction, weight.value_or(1)));
    states.push_back(StateOf(inputs[i], reduction, {.weight = weight}));
  }
  Total total;
  Add(total, {addends[0]});
  Add(total, {addends.begin() + 1, addends.end()});
  const std::vector<double> want = Merged(states);
  ExpectSame(OutputOf(total), want);
  ExpectSame(Merged({*Read(total, {false, true}, Pool()).value().state}), want);
  return total;
}

// Whole numbers, whose sums no order of adding rounds.
Tensor Random(DType dtype, const Extents& shape, int seed) {
  std::mt19937 random(seed);
  std::vector<double> values(*ElementCount(shape));
  for (double& value : values) value = static_cast<int>(random() % 201) - 100;
  return DenseTensor(dtype, shape, values);
}

TEST(Total, EqualsMergedStatesForEveryOp) {
  for (const Op op : kReducerOps) {
    for (const DType dtype : {DType::kInt32, DType::kFloat32, DType::kFloat64}) {
      if (InfoOf(op).result == ResultRule::kBits && IsFloat(dtype)) continue;
      SCOPED_TRACE(absl::StrCat(Name(op), " of ", Name(dtype)));
      const auto weights =
          InfoOf(op).Has(kWeighted) ? std::vector{2., 5., 1., 3.} : std::vector<double>{};
      ExpectAsMerged(
          {Random(dtype, {2, 300}, 1), Random(dtype, {0, 300}, 2), Random(dtype, {3, 300}, 3),
           Random(dtype, {40, 300}, 4)},
          {.op = op, .dims = {0}, .correction = 1, .wrap = op == Op::kProd && !IsFloat(dtype)},
          weights);
    }
  }
}

TEST(Total, SumsGiveTheSpecialValuesOfCellsOnEveryInstructionSet) {
  for (const int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE2}) {
    hwy::SetSupportedTargetsForTest(0);
    if ((hwy::SupportedTargets() & target) == 0) continue;
    for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
      const double big = dtype == DType::kFloat16 ? 65504 : 0x1.fep127;
      const double tiny = dtype == DType::kFloat16 ? 0x1p-24 : 0x1p-133;
      const std::vector<double> special = {0, -0.0, 1, INFINITY, -INFINITY, NAN, big, -big, tiny};
      std::vector<double> a, b;
      for (const double x : special) {
        a.insert(a.end(), special.size(), x);
        b.insert(b.end(), special.begin(), special.end());
      }
      for (const Op op : {Op::kSum, Op::kMean}) {
        SCOPED_TRACE(absl::StrCat(Name(op), " of ", Name(dtype), " on ", hwy::TargetName(target)));
        const Reduction reduction = {.op = op, .elementwise = true};
        const Tensor first = DenseTensor(dtype, {81}, a), second = DenseTensor(dtype, {81}, b);
        hwy::SetSupportedTargetsForTest(0);
        const std::vector<double> want = Merged({StateOf(first, reduction, {.weight = 3}),
                                                 StateOf(second, reduction, {.weight = 0.5})});
        const std::vector addends = {AddendOf(first, reduction, 3),
                                     AddendOf(second, reduction, .5)};
        hwy::SetSupportedTargetsForTest(target);
        Total total;
        Add(total, addends);
        EXPECT_EQ(total.data.size(), 81 * 16);
        ExpectSame(OutputOf(total), want);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Total, SumsTakeAnyViewAndFinishAsAsked) {
  Tensor transposed = Random(DType::kFloat32, {101, 99}, 2);
  transposed.view = transposed.view.Permuted({1, 0});
  Tensor lower_rows = Random(DType::kFloat32, {100, 101}, 3);
  lower_rows.view = lower_rows.view.Box({1, 0}, {99, 101});
  const std::vector inputs = {Random(DType::kFloat32, {99, 101}, 1), transposed, lower_rows};
  Reduction reduction = kMeanOfModels;
  EXPECT_EQ(ExpectAsMerged(inputs, reduction, {1, 2, 4}).spills.bytes(), 0);
  reduction.pre = Function::kSquare;
  reduction.post = Function::kSqrt;
  reduction.out_dtype = DType::kBFloat16;
  EXPECT_EQ(ExpectAsMerged(inputs, reduction, {1, 2, 4}).spills.bytes(), 0);
}

TEST(Total, ElementsJoinInBlocksThatCutAcrossAnyView) {
  for (const DType dtype : {DType::kInt8, DType::kFloat16, DType::kFloat64, DType::kFloat8E5M2}) {
    const Tensor plain = Random(dtype, {53, 3, 41, 37}, 1);
    Tensor turned = Random(dtype, {37, 41, 3, 53}, 2);
    turned.view = turned.view.Permuted({3, 2, 1, 0});
    Tensor mirrored = Random(dtype, {3, 41, 37}, 3);
    mirrored.view =
        View::Create(dtype, {53, 3, 41, 37}, {0, 41 * 37, 37, -1}, 36, std::ssize(mirrored.data))
            .value();
    for (const Reduction& reduction :
         {kMeanOfModels, Reduction{.op = Op::kArgMax, .dims = {1}}, Reduction{.dims = {1}}}) {
      SCOPED_TRACE(absl::StrCat(Name(reduction.op), " of ", Name(dtype)));
      ExpectAsMerged({turned, plain, mirrored}, reduction);
      EXPECT_EQ(AddendOf(turned, reduction).bytes(), turned.data.size());
    }
  }
}

TEST(Total, ExtremeWeightsSpill) {
  const Tensor a = DenseTensor(DType::kFloat32, {3}, {0x1p127, 0, 3});
  const Tensor b = DenseTensor(DType::kFloat32, {3}, {0x1p127, 0x1p-149, 5});
  EXPECT_GT(ExpectAsMerged({a, b, a}, kMeanOfModels, {2, 0x1p1000, 1}).spills.bytes(), 0);
  EXPECT_THAT(OutputOf(ExpectAsMerged({b, b}, kMeanOfModels, {0x1p-1070, 0x1p-1070})),
              ElementsAre(0x1p127, 0x1p-149, 5));
}

TEST(Total, SkippedNansCountForNothing) {
  Reduction reduction = kMeanOfModels;
  reduction.skip_nan = true;
  Total total;
  Add(total, {AddendOf(DenseTensor(DType::kFloat32, {2}, {1, NAN}), reduction),
              AddendOf(DenseTensor(DType::kFloat32, {2}, {3, 8}), reduction)});
  EXPECT_THAT(OutputOf(total), ElementsAre(2, 8));
}

TEST(Total, TenThousandFloat32AddendsDontDrift) {
  const Tensor tenths = DenseTensor(DType::kFloat32, {1, 17}, std::vector(17, 0.1));
  for (const Reduction& reduction : {Reduction{.elementwise = true}, Reduction{.dims = {0}}}) {
    const Addend addend = AddendOf(tenths, reduction);
    Total total;
    for (int i = 0; i < 10'000; ++i) Add(total, {addend});
    // In float32 they come to 999.90289.
    EXPECT_THAT(OutputOf(total), Each(1000));
  }
}

TEST(Total, PlacedIndicesDontDependOnTheOrder) {
  const Reduction argmax = {.op = Op::kArgMax};
  const Tensor piece = DenseTensor(DType::kFloat32, {2}, {1, 7});
  Total total;
  Add(total, {AddendOf(piece, argmax, 1, Placement{{4}, {6}}),
              AddendOf(piece, argmax, 1, Placement{{2}, {6}})});
  EXPECT_THAT(OutputOf(total), ElementsAre(3));
  EXPECT_THAT(total.tally.With(AddendOf(piece, argmax), "it").status().message(),
              HasSubstr("placement"));
}

TEST(Total, RefusesCountsOutOfRangeBeforeAnythingChanges) {
  const Addend heavy = AddendOf(DenseTensor(DType::kFloat32, {}, {1}), kMeanOfModels, DBL_MAX);
  Total total;
  Add(total, {heavy});
  EXPECT_THAT(total.tally.With(heavy, "it").status().message(), HasSubstr("weight"));
  total.tally.count = INT64_MAX;
  EXPECT_THAT(total.tally.With(heavy, "it").status().message(), HasSubstr("2^63"));
}

TEST(Total, NamesTheFirstResultThatDoesntFit) {
  std::vector<double> values(20'000, 1000);
  std::fill_n(values.begin(), 5000, 1);
  Total total;
  Add(total, {AddendOf(DenseTensor(DType::kInt32, {20'000}, values),
                       {.out_dtype = DType::kInt8, .elementwise = true})});
  EXPECT_THAT(Read(total, {}, Pool()).status().message(), HasSubstr("result 5000 is 1000"));
}

}  // namespace
}  // namespace tensorreduce::running
