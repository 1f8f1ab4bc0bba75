// The elementwise functions of `pre` and `post`.

#ifndef TENSORREDUCE_KERNELS_OPS_FUNCTION_H_
#define TENSORREDUCE_KERNELS_OPS_FUNCTION_H_

#include <cmath>

#include "kernels/ops/op.h"
#include "tensor/portable.h"

namespace tensorreduce {

// Replaces each value by function(value). The choice of function is made once for them all.
template <typename Real, int N>
TR_HOST_DEVICE void Apply(Function function, Real (&values)[N]) {
  const auto map = [&](auto f) {
    TR_UNROLL
    for (int i = 0; i < N; ++i) values[i] = f(values[i]);
  };
  switch (function) {
    case Function::kNone:
      return;
    case Function::kAbs:
      return map([](Real x) { return std::fabs(x); });
    case Function::kSquare:
      return map([](Real x) { return x * x; });
    case Function::kSqrt:
      return map([](Real x) { return std::sqrt(x); });
    case Function::kRsqrt:
      return map([](Real x) { return 1 / std::sqrt(x); });
    case Function::kExp:
      return map([](Real x) { return std::exp(x); });
    case Function::kLog:
      return map([](Real x) { return std::log(x); });
    case Function::kReciprocal:
      return map([](Real x) { return 1 / x; });
    case Function::kSigmoid:
      return map([](Real x) {
        // exp(-|x|) can't overflow, so tiny results survive.
        const Real small = std::exp(-std::fabs(x));
        return (x < 0 ? small : 1) / (1 + small);
      });
  }
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_FUNCTION_H_
