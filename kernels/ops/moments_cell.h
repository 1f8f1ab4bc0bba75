// The stored form of var and std, which can also finish as a mean.

#ifndef TENSORREDUCE_KERNELS_OPS_MOMENTS_CELL_H_
#define TENSORREDUCE_KERNELS_OPS_MOMENTS_CELL_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "kernels/ops/reducer.h"
#include "kernels/ops/wide.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// A variance in units of 2^(2 * exponent), or its root.
TR_HOST_DEVICE Wide Unscaled(double variance, int64_t exponent, bool root) {
  return root ? Wide{{std::sqrt(variance), 0}, exponent} : Wide{{variance, 0}, 2 * exponent};
}

// The mean is in units of 2^exponent, and the variance in their square. Holding the variance, not
// the sum of squares, lets a weight of any size scale the count alone.
struct MomentsCell {
  double count;
  Pair mean;
  double variance;
  int64_t exponent;

  // Chan's update, from the heavier side so that the mean moves by the smaller step.
  TR_HOST_DEVICE static MomentsCell Combine(MomentsCell a, MomentsCell b, const ReducerSpec&) {
    if (a.count < b.count) std::swap(a, b);
    if (b.count == 0) return a;
    // The larger side goes near the top of the range, which leaves the other all the room there is.
    const int64_t exponent =
        a.exponent == b.exponent ? a.exponent : std::max(a.Magnitude(), b.Magnitude()) - 450;
    a = a.At(exponent);
    b = b.At(exponent);
    const double count = a.count + b.count;
    const double delta = (b.mean.hi - a.mean.hi) + (b.mean.lo - a.mean.lo);
    if (!std::isfinite(delta)) return {count, {a.mean.hi + b.mean.hi, 0}, NAN, exponent};
    const double a_share = a.count / count;
    const double b_share = b.count / count;
    return {count, a.mean + delta * b_share,
            a_share * a.variance + b_share * (b.variance + a_share * delta * delta), exponent};
  }

  TR_HOST_DEVICE Wide Unbounded(const ReducerSpec& spec) const {
    if (count > 0 && spec.op == Op::kMean) return {mean, exponent};
    if (count == 0 || count - spec.correction <= 0) return AsWide(NAN);
    return Unscaled(variance * (count / (count - spec.correction)), exponent, spec.op == Op::kStd);
  }
  TR_HOST_DEVICE Scalar Finish(const ReducerSpec& spec) const {
    return Scalar::Float(double(Unbounded(spec)));
  }
  TR_HOST_DEVICE MomentsCell Weighted(double weight) const {
    return {count * weight, mean, variance, exponent};
  }
  TR_HOST_DEVICE bool Valid() const {
    return count >= 0 && std::isfinite(count) && !(variance < 0) && Wide{mean, exponent}.Valid();
  }

  // The exponent of the mean or the spread, whichever is larger; below any double's for zero.
  TR_HOST_DEVICE int64_t Magnitude() const {
    const double size = std::fmax(std::fabs(mean.hi), std::sqrt(variance));
    if (size == 0) return -1100;
    return exponent + (std::isfinite(size) ? std::ilogb(size) : 0);
  }

  TR_HOST_DEVICE MomentsCell At(int64_t other) const {
    return {count, Wide{mean, exponent}.At(other).pair,
            Wide::Scaled(variance, 2 * (exponent - other)), other};
  }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_MOMENTS_CELL_H_
