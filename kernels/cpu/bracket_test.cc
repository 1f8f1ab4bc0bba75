// Only a GPU's plans use brackets. The CPU can run them too, which checks them where there is none.

#include <cmath>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/cpu/schedule.h"
#include "tensor/view.h"

namespace tensorreduce::cpu {
namespace {

constexpr int64_t kRows = 500;

std::vector<float> ReduceRows(const std::vector<float>& rows, ReducerSpec spec) {
  spec.count = std::ssize(rows) / kRows;
  const Layout layout = NormalizeReduction(View::Dense(DType::kFloat32, {kRows, spec.count}), 0b10);
  const Plan plan = PlanReduction(spec, layout, Sink::kResults, Machine{});
  std::vector<int64_t> scratch(CeilDiv(plan.scratch_bytes, 8));
  std::vector<float> results(kRows);
  ThreadPool pool(1);
  Run(plan, reinterpret_cast<const std::byte*>(rows.data()),
      reinterpret_cast<std::byte*>(results.data()), nullptr,
      reinterpret_cast<std::byte*>(scratch.data()), pool);
  return results;
}

TEST(Bracket, GivesWhatAnEstimateDoes) {
  std::mt19937 random(1);
  for (const int spread : {1, 40, 250}) {
    for (const int64_t count : {3, 8, 101}) {
      std::vector<float> rows(kRows * count);
      for (size_t i = 0; i < rows.size(); ++i) {
        const float x = std::ldexp(static_cast<float>(random() >> 8),
                                   static_cast<int>(random() % spread) - spread / 2 - 24);
        rows[i] = i % 3 == 2 ? -rows[i - 2] : x;
      }
      for (const Op op : {Op::kSum, Op::kAbsSum, Op::kMean}) {
        for (const Function pre : {Function::kNone, Function::kSquare}) {
          EXPECT_EQ(ReduceRows(rows, {.op = op, .pre = pre, .bracketed = true}),
                    ReduceRows(rows, {.op = op, .pre = pre}))
              << Name(op) << " of " << count << " over 2^" << spread << " after " << Name(pre);
        }
      }
    }
  }
}

}  // namespace
}  // namespace tensorreduce::cpu
