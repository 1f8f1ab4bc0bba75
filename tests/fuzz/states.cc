#include "tests/fuzz/states.h"

#include "kernels/running/testing.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

std::vector<std::string> MakeStates() {
  std::vector<std::string> states;
  const auto add = [&](const Tensor& input, const Reduction& reduction,
                       const ReduceOptions& options = {}) {
    if (ReduceJob::Create(input.view, reduction, options).ok())
      states.emplace_back(running::StateOf(input, reduction, options));
  };
  const Tensor floats = CountingTensor(DType::kFloat32, {2, 3});
  for (const Op op : kReducerOps) {
    add(CountingTensor(DType::kInt32, {2, 3}), {.op = op, .dims = {1}});
    add(floats, {.op = op, .dims = {1}});
  }
  add(floats, {.op = Op::kVar, .keepdim = true, .skip_nan = true, .correction = 1}, {.weight = 2});
  add(floats, {.out_dtype = DType::kFloat16, .pre = Function::kExp, .post = Function::kLog});
  add(floats, {.op = Op::kArgMax, .last_index = true}, {.placement = Placement{{0, 3}, {2, 9}}});
  const Tensor spilling = DenseTensor(DType::kFloat64, {2, 3}, {1e300, 1, 1e-300, 1, 2, 3});
  add(spilling, {.dims = {1}});
  add(spilling, {.op = Op::kMean, .dims = {1}, .skip_nan = true}, {.weight = 0.1});
  add(CountingTensor(DType::kUint64, {2, 0}), {.op = Op::kProd, .dims = {1}});
  add(floats, {.op = Op::kTopK, .dims = {1}, .order = {.k = 2}});
  add(floats, {.op = Op::kHistogram, .dims = {1}, .order = {.edges = {0, 2, 9}}});
  add(floats, {.op = Op::kApproxQuantile, .dims = {1}, .order = {.q = {0.9, 0.5}}});
  return states;
}

}  // namespace

const std::vector<std::string>& SampleStates() {
  static const std::vector<std::string> states = MakeStates();
  return states;
}

}  // namespace tensorreduce
