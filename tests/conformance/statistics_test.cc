// Statistics that share one pass give what each would alone.

#include <cmath>
#include <memory>
#include <vector>

#include "kernels/jobs/piecewise_reduction.h"
#include "kernels/jobs/shared_pass.h"
#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

constexpr int64_t kMebibyte = 1 << 20;

std::vector<Reduction> Statistics(const std::vector<int>& dims, bool skip_nan = false) {
  std::vector<Reduction> all;
  for (const Op op : {kMin, kMax, kMean, kStd, kL2Norm, kCountNonzero, kCountNan, kCountInf})
    all.push_back({.op = op, .dims = dims, .skip_nan = skip_nan && op != kCountNonzero});
  all[2].out_dtype = kFloat64;
  return all;
}

class SharedPasses : public Conformance {
 protected:
  // Returns how many of the reductions shared a pass.
  int ExpectAll(const Tensor& input, const std::vector<Reduction>& reductions,
                int64_t piece_bytes = 64 * kMebibyte) const {
    std::vector<ReduceJob> jobs;
    std::vector<std::unique_ptr<PieceWork>> works;
    const Pieces pieces = Pieces::InMemoryOrder(input.view, {piece_bytes, piece_bytes});
    for (const Reduction& reduction : reductions) {
      jobs.push_back(ReduceJob::Create(input.view, reduction).value());
      works.push_back(ReduceInPieces(jobs.back(), pieces, backend()));
    }
    std::vector<absl::Cord> early(jobs.size());
    for (int64_t piece = 0; piece < pieces.count(); ++piece) {
      const std::unique_ptr<Lease> lease = backend().Acquire();
      const std::byte* const buffer = lease->Stage(input.data).value();
      SharedPass shared(jobs);
      for (size_t i = 0; i < works.size(); ++i) {
        EXPECT_EQ(works[i]->Add(*lease, pieces[piece], buffer, shared), absl::OkStatus());
        early[i].Append(works[i]->TakeOutput().value());
      }
    }
    int sharing = 0;
    for (size_t i = 0; i < works.size(); ++i) {
      Outcome outcome = works[i]->Finish().value();
      outcome.output->data.Prepend(early[i]);
      ExpectAnswer(Reply{outcome.output, {}, outcome.plan}, reference::Reduce(input, reductions[i]),
                   Describe(input, reductions[i]));
      sharing += outcome.plan.starts_with("shared pass") ? 1 : 0;
    }
    return sharing;
  }
};
TR_INSTANTIATE_ON_BOTH_BACKENDS(SharedPasses, Once());

TEST_P(SharedPasses, ServeEveryDType) {
  for (const DType dtype : kAllDTypes) {
    const Geometry geometry = {.shape = {kMebibyte / SizeOf(dtype) + 5}, .offset = 1};
    EXPECT_EQ(ExpectAll(RandomInput(dtype, geometry, {.op = kMean}), Statistics({})), 8);
  }
}

TEST_P(SharedPasses, ServeRowsColumnsAndPieces) {
  for (const Geometry& geometry :
       {Geometry{.shape = {131, 4099}, .dims = {1}}, Geometry{.shape = {4099, 131}, .dims = {0}},
        Transposed({.shape = {9, 4099, 15}, .dims = {1}})}) {
    const Tensor input = RandomInput(kFloat32, geometry, {.op = kMean, .skip_nan = true});
    EXPECT_EQ(ExpectAll(input, Statistics(geometry.dims)), 8);
    EXPECT_EQ(ExpectAll(input, Statistics(geometry.dims, /*skip_nan=*/true), kMebibyte * 3 / 2), 8);
  }
}

TEST_P(SharedPasses, KeepSpecialValuesAndExactSums) {
  const auto source = [](int64_t row, int64_t i) -> double {
    const double special[] = {kInf, -kInf, kNan, -0.0};
    if (row < 4) return i == 777 ? special[row] : row == 3 ? 0.0 : 1 + i % 5;
    if (row == 4) return -1.0 - static_cast<double>(i % 7);
    // These cancel but for the least, which takes a recount.
    const double scale = std::ldexp(1, static_cast<int>(i / 2 % 200) - 100);
    return i == 0 ? 0x1p-120 : i == 1 ? 0 : i % 2 == 0 ? scale : -scale;
  };
  for (const DType dtype : {kBFloat16, kFloat32, kFloat64}) {
    const Geometry geometry = {.shape = {8, kMebibyte / 8 / SizeOf(dtype)}, .dims = {1}};
    for (const bool skip_nan : {false, true})
      EXPECT_EQ(ExpectAll(Generate(dtype, geometry, {}, source), Statistics({1}, skip_nan)), 8);
  }
}

TEST_P(SharedPasses, NeedMemoryOnlyIfTheyMayRun) {
  const bool on_gpu = backend().device_bytes() > 0;
  const auto bytes = [&](DType dtype, const Extents& shape) {
    const View view = View::Dense(dtype, shape);
    const std::vector<ReduceJob> jobs = {
        ReduceJob::Create(view, {.op = kMin, .dims = {1}}).value(),
        ReduceJob::Create(view, {.op = kMax, .dims = {1}}).value()};
    return SharedPass(jobs).BytesFor(shape, on_gpu);
  };
  EXPECT_GE(bytes(kFloat32, {1024, 4096}), 1024 * 2 * 4);
  EXPECT_EQ(bytes(kFloat32, {1 << 20, 4}), 0);
  EXPECT_EQ(bytes(kUint8, {1024, 4096}) == 0, on_gpu);
}

TEST_P(SharedPasses, LeaveOtherJobsTheirOwnPlans) {
  const Tensor input =
      RandomInput(kFloat32, {.shape = {200, 2000}}, {.op = kMean, .skip_nan = true});
  EXPECT_EQ(ExpectAll(input, {{.op = kArgMax},
                              {.op = kSum},
                              {.op = kMean},
                              {.op = kMean, .skip_nan = true},
                              {.op = kVar, .skip_nan = true, .correction = 1},
                              {.op = kMax, .dims = {1}},
                              {.op = kMin, .pre = Function::kAbs}}),
            3);
}

}  // namespace
}  // namespace tensorreduce::tests
