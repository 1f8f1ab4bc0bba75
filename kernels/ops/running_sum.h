// cumsum. A scan finishes at every element, so its floats are not summed exactly.

#ifndef TENSORREDUCE_KERNELS_OPS_RUNNING_SUM_H_
#define TENSORREDUCE_KERNELS_OPS_RUNNING_SUM_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/estimate.h"
#include "kernels/ops/integer_cell.h"
#include "kernels/ops/reducer.h"
#include "kernels/ops/wide.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// float32 and narrower, and integers whose sums can't overflow or may wrap.
template <typename T>
struct RunningSum : ReducerDefaults {
  using Algebra = RunningSum;
  using Element = T;
  using Partial = std::conditional_t<kIsFloat<T>, double, uint64_t>;
  using Result = std::conditional_t<kIsFloat<T>, float, uint64_t>;
  static constexpr bool kScans = true;

  explicit RunningSum(const ReducerSpec& spec) : skip_nan(spec.skip_nan) {}

  TR_HOST_DEVICE Partial Identity() const { return 0; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a + b; }
  TR_HOST_DEVICE Result Finish(Partial p) const { return static_cast<Result>(p); }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    p += TreeSum<N>([&](int i) { return static_cast<Partial>(OrIfSkipped(run[i], skip_nan, 0)); });
  }

  bool skip_nan;
};

// Its results are the bits of a float64 if the spec's out_dtype is a float.
template <typename T>
class RunningLongSum : public ReducerDefaults {
 public:
  using Algebra = RunningLongSum;
  using Element = T;
  using Partial = Int128;
  using Result = uint64_t;
  static constexpr bool kScans = true;
  static constexpr bool kOverflows = true;

  explicit RunningLongSum(const ReducerSpec& spec) : out_(spec.out_dtype) {}

  TR_HOST_DEVICE Partial Identity() const { return 0; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a + b; }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    if (!IsFloat(out_)) return static_cast<Result>(p);
    const Estimate sum = EstimateOfInteger(p);
    return ToWord(Rounded({sum.hi, sum.lo}, out_ != DType::kFloat64));
  }
  TR_HOST_DEVICE bool Fits(Partial p) const { return FitsAWord(p, out_); }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    p += TreeSum<N>([&](int i) { return Int128{run[i]}; });
  }

 private:
  DType out_;
};

struct RunningDoubleSum : ReducerDefaults {
  using Algebra = RunningDoubleSum;
  using Element = double;
  using Partial = Wide;
  using Result = double;
  static constexpr bool kScans = true;

  explicit RunningDoubleSum(const ReducerSpec& spec) : skip_nan(spec.skip_nan) {}

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a + b; }
  TR_HOST_DEVICE Result Finish(Partial p) const { return double(p); }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<double, N>& run, Position) const {
    const Pair sum = p.pair + TreeSum<N>([&](int i) { return run[i]; });
    if (p.exponent == 0 && std::fabs(sum.hi) < Wide::kLarge) [[likely]] {
      p.pair = sum;
      return;
    }
    TR_UNROLL
    for (int i = 0; i < N; ++i) {
      if (!Skips(skip_nan, run[i])) p = AddRescaled(p, AsWide(run[i]));
    }
  }

  bool skip_nan;
};

struct RunningSumFamily {
  template <typename T>
  using Reducer = std::conditional_t<
      std::is_same_v<T, double>, RunningDoubleSum,
      std::conditional_t<!kIsFloat<T> && sizeof(T) >= 4, RunningLongSum<T>, RunningSum<T>>>;
  template <typename T>
    requires(!kIsFloat<T>)
  using Wrapping = RunningSum<T>;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_RUNNING_SUM_H_
