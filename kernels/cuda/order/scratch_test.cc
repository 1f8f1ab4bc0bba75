// Scratch memory is planned on the host from the layout alone, so its bound needs no GPU to check.

#include <vector>

#include "gtest/gtest.h"
#include "kernels/cuda/order/enqueue.h"
#include "kernels/jobs/order_job.h"
#include "kernels/order/parameters.h"

namespace tensorreduce::cuda {
namespace {

std::vector<Reduction> Reductions(int64_t count) {
  return {
      {.op = Op::kMedian},
      {.op = Op::kMedian, .skip_nan = true, .pre = Function::kExp},
      {.op = Op::kQuantile, .order = {.q = std::vector<double>(kMaxQuantiles, 0.5)}},
      {.op = Op::kTrimmedMean, .order = {.fraction = 0.1}},
      {.op = Op::kApproxQuantile, .order = {.q = {0.999}}},
      {.op = Op::kTopK, .order = {.k = 1}},
      {.op = Op::kTopK, .pre = Function::kExp, .order = {.k = std::min(count, kMaxTop)}},
  };
}

TEST(ScratchTest, StaysWithinItsBound) {
  for (const DType dtype : {DType::kUint8, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    for (int bits = 0; bits <= 30; bits += 2) {
      const View view = View::Dense(dtype, {(int64_t{1} << bits) + 1, int64_t{1} << (30 - bits)});
      for (const int dim : {0, 1}) {
        for (Reduction reduction : Reductions(view.shape()[dim])) {
          reduction.dims = {dim};
          const OrderTask task = TaskFor(ReduceJob::Create(view, reduction).value());
          EXPECT_LE(ScratchBytes(task, {.multiprocessors = 132}),
                    view.size() / 5 * SizeOf(dtype) + (48 << 20))
              << Name(reduction.op) << " of " << Name(dtype) << ", " << bits << " bits, dim "
              << dim;
        }
      }
    }
  }
}

}  // namespace
}  // namespace tensorreduce::cuda
