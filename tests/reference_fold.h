// The reference's arithmetic: one output, fed one element at a time.

#ifndef TENSORREDUCE_TESTS_REFERENCE_FOLD_H_
#define TENSORREDUCE_TESTS_REFERENCE_FOLD_H_

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "kernels/ops/reduction.h"
#include "tensor/scalar.h"

namespace tensorreduce::reference {

// Holds every element of every dtype exactly, and the square of any float64 without overflow.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);

Real ToReal(const Scalar& x);

// `function` of `x`, computed in Float.
template <typename Float>
Float Apply(Function function, Float x) {
  switch (function) {
    case Function::kNone:
      return x;
    case Function::kAbs:
      return std::fabs(x);
    case Function::kSquare:
      return x * x;
    case Function::kSqrt:
      return std::sqrt(x);
    case Function::kRsqrt:
      return 1 / std::sqrt(x);
    case Function::kExp:
      return std::exp(x);
    case Function::kLog:
      return std::log(x);
    case Function::kReciprocal:
      return 1 / x;
    case Function::kSigmoid:
      return 1 / (1 + std::exp(-x));
  }
  return std::numeric_limits<Float>::quiet_NaN();
}

// One output, before it is rounded to the result's dtype.
struct Expected {
  Real value;
  // The allowed values, ends included. NaN when `value` is.
  Real low;
  Real high;
  // NaN is allowed as well, as for the root of a sum whose bound reaches below zero.
  bool or_nan = false;
  // A zero must have the sign of `value`.
  bool signed_zero = false;
};

// The dtype of the elements after `pre`.
DType ElementType(DType input, Function pre);

// A product is only right while the running product stays within Real's range; and an
// index or a count after a transcendental `pre`, while a few ulps can't change it.
class Fold {
 public:
  // `reduction` must outlive the fold.
  Fold(const Reduction& reduction, DType input, bool scan = false);

  // Takes an earlier result, unmapped.
  void AddPrior(const Scalar& prior);
  // Takes the next element.
  void Add(const Scalar& element, double weight = 1);

  // With `post` applied.
  Expected Result() const;

 private:
  // Neumaier's sum. Infinities and NaNs stay apart, where they can't spoil the compensation.
  struct Sum {
    void Add(Real x);
    Real total() const { return sum + lost + non_finite; }

    Real sum = 0;
    Real lost = 0;
    Real non_finite = 0;
    Real magnitudes = 0;
  };

  void Combine(const Scalar& scalar, double weight);
  void CombineInteger(uint64_t x, double weight);
  void CombineExtreme(Real x);
  void CombineIndex(Real x);
  void CombineMoments(Real x, double weight);
  void CombineExponential(Real x);

  Expected Unposted() const;
  Expected Whole() const;
  Expected Spread() const;
  Expected LogSumExp() const;

  const Reduction& reduction_;
  DType element_;
  bool scan_;
  // The op works on integers.
  bool whole_;
  // The bounds for float64 apply.
  bool wide_;
  // The relative error allowed in each element, for a transcendental `pre`.
  Real slack_;

  int64_t seen_ = 0;
  // The weight of the elements that took part.
  Real count_ = 0;
  // The low bits of an integer result, and the whole of an integer sum.
  uint64_t integer_;
  Int128 total_ = 0;
  Sum sum_;
  Real product_ = 1;
  Real mean_ = 0;
  Real deviations_ = 0;
  std::optional<Real> best_;
  int64_t best_index_ = -1;
};

}  // namespace tensorreduce::reference

#endif  // TENSORREDUCE_TESTS_REFERENCE_FOLD_H_
