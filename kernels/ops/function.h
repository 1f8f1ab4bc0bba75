// The elementwise functions of `pre` and `post`.

#ifndef TENSORREDUCE_KERNELS_OPS_FUNCTION_H_
#define TENSORREDUCE_KERNELS_OPS_FUNCTION_H_

#include <cfloat>
#include <cmath>
#include <numbers>

#include "kernels/ops/op.h"
#include "kernels/ops/wide.h"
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

// For a value that may lie beyond float64's range, where its function need not.
TR_HOST_DEVICE_OUTLINED double Apply(Function function, Wide x) {
  double value[] = {double(x)};
  const bool in_range = std::fabs(value[0]) >= DBL_MIN && std::isfinite(value[0]);
  if (!in_range && x.exponent != 0 && std::isfinite(x.pair.hi) && !x.IsZero()) {
    x = x.At(x.Magnitude());
    if (function == Function::kLog)
      return std::log(double(x.pair)) + static_cast<double>(x.exponent) * std::numbers::ln2;
    if (function == Function::kSqrt) return double(Sqrt(x));
    if (function == Function::kRsqrt) x = Sqrt(x);
    if (function == Function::kRsqrt || function == Function::kReciprocal)
      return Wide::Scaled(1 / double(x.pair), -x.exponent);
  }
  Apply(function, value);
  return value[0];
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_FUNCTION_H_
