#include "tests/reference_fold.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

namespace tensorreduce::reference {
namespace {

constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();

// Allowed in each value of a function that IEEE 754 doesn't require to be rounded correctly.
constexpr int kFunctionUlps = 4;

bool IsOneOf(Op op, std::initializer_list<Op> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

bool IsTranscendental(Function function) {
  return function == Function::kRsqrt || function == Function::kExp || function == Function::kLog ||
         function == Function::kSigmoid;
}

// Rounded as a Float, but with no limit of range.
template <typename Float>
Real Square(double x) {
  int exponent = 0;
  const auto fraction = static_cast<Float>(std::frexp(x, &exponent));
  return std::isfinite(x) ? std::ldexp(Real{fraction * fraction}, 2 * exponent) : x * x;
}

double ApplyPre(Function function, double x, bool wide) {
  if (function == Function::kSquare) return x * x;
  if (!wide) return static_cast<float>(Apply<Real>(function, x));
  // These are exact to the last bit, which rounding through Real first would sometimes move.
  if (function == Function::kSqrt) return std::sqrt(x);
  if (function == Function::kReciprocal) return 1 / x;
  return static_cast<double>(Apply<Real>(function, x));
}

Expected Exactly(Real value) { return {value, value, value, false, true}; }

Expected Within(Real value, Real error) {
  if (!std::isfinite(value)) return Exactly(value);
  return {value, value - error, value + error};
}

// Every function is monotonic on each side of zero, so the ends and the zeros bound its image.
Expected ApplyPost(Function function, const Expected& x) {
  if (function == Function::kNone || std::isnan(x.value)) return x;
  Expected y = {Apply<Real>(function, x.value), kNan, kNan, x.or_nan};
  const auto include = [&](Real argument) {
    const Real value = Apply<Real>(function, argument);
    y.or_nan |= std::isnan(value);
    y.low = std::fmin(y.low, value);
    y.high = std::fmax(y.high, value);
  };
  include(x.low);
  include(x.high);
  if (x.low <= 0 && x.high >= 0 && !x.signed_zero) {
    include(0.0L);
    include(-0.0L);
  }
  constexpr Real kError = kFunctionUlps * 0x1p-52L;
  y.low *= y.low < 0 ? 1 + kError : 1 - kError;
  y.high *= y.high < 0 ? 1 - kError : 1 + kError;
  return y;
}

}  // namespace

Real ToReal(const Scalar& x) {
  if (x.is_float()) return x.ToDouble();
  if (x.integer() < 0) return static_cast<int64_t>(x.integer());
  return static_cast<uint64_t>(x.integer());
}

DType ElementType(DType input, Function pre) {
  if (pre == Function::kNone) return input;
  return IsFloat(input) && input != DType::kFloat64 ? DType::kFloat32 : DType::kFloat64;
}

void Fold::Sum::Add(Real x) {
  if (!std::isfinite(x)) {
    non_finite += x;
    return;
  }
  const Real next = sum + x;
  lost += std::fabs(sum) >= std::fabs(x) ? (sum - next) + x : (x - next) + sum;
  sum = next;
  magnitudes += std::fabs(x);
}

Fold::Fold(const Reduction& reduction, DType input, bool scan)
    : reduction_(reduction),
      element_(ElementType(input, reduction.pre)),
      scan_(scan),
      whole_(!IsFloat(element_) && IsOneOf(reduction.op, {Op::kSum, Op::kAbsSum, Op::kProd,
                                                          Op::kBitAnd, Op::kBitOr, Op::kBitXor})),
      wide_(!IsFloat(element_) || element_ == DType::kFloat64),
      slack_(IsTranscendental(reduction.pre) ? kFunctionUlps * (wide_ ? 0x1p-52L : 0x1p-23L) : 0),
      integer_(reduction.op == Op::kBitAnd                    ? ~uint64_t{0}
               : IsOneOf(reduction.op, {Op::kProd, Op::kAll}) ? 1
                                                              : 0) {}

void Fold::AddPrior(const Scalar& prior) {
  ++seen_;
  if (!(reduction_.skip_nan && prior.is_nan())) Combine(prior, 1);
}

void Fold::Add(const Scalar& element, double weight) {
  ++seen_;
  Scalar x = element;
  if (reduction_.pre != Function::kNone) {
    x = Scalar::Float(ApplyPre(reduction_.pre, x.ToDouble(), wide_));
  }
  if (reduction_.skip_nan && x.is_nan() && reduction_.op != Op::kCountNan) return;
  if (reduction_.pre == Function::kSquare &&
      IsOneOf(reduction_.op, {Op::kSum, Op::kAbsSum, Op::kMean})) {
    count_ += weight;
    return sum_.Add((wide_ ? Square<double> : Square<float>)(element.ToDouble()) * weight);
  }
  switch (reduction_.op) {
    case Op::kAbsSum:
    case Op::kAbsMax:
      x = x.is_float() ? Scalar::Float(std::fabs(x.ToDouble()))
                       : Scalar::Integer(std::max(x.integer(), -x.integer()));
      break;
    case Op::kCount:
      x = Scalar::Integer(1);
      break;
    case Op::kCountNonzero:
      x = Scalar::Integer(x.ToDouble() != 0);
      break;
    case Op::kCountNan:
      x = Scalar::Integer(x.is_nan());
      break;
    case Op::kCountInf:
      x = Scalar::Integer(std::isinf(x.ToDouble()));
      break;
    default:
      break;
  }
  Combine(x, weight);
}

void Fold::Combine(const Scalar& scalar, double weight) {
  count_ += weight;
  const Real x = ToReal(scalar);
  if (whole_) {
    total_ += scalar.integer() * static_cast<Int128>(weight);
    // An infinity would turn a later zero into a NaN.
    product_ = std::clamp<Real>(product_ * x, -0x1p9000L, 0x1p9000L);
    return CombineInteger(static_cast<uint64_t>(scalar.integer()), weight);
  }
  switch (reduction_.op) {
    case Op::kSum:
    case Op::kAbsSum:
    case Op::kMean:
      return sum_.Add(x * weight);
    case Op::kL2Norm:
      return sum_.Add(x * x);
    case Op::kProd:
      product_ *= x;
      return;
    case Op::kMin:
    case Op::kMax:
    case Op::kAbsMax:
      return CombineExtreme(x);
    case Op::kArgMin:
    case Op::kArgMax:
      return CombineIndex(x);
    case Op::kVar:
    case Op::kStd:
      return CombineMoments(x, weight);
    case Op::kLogSumExp:
      return CombineExponential(x);
    case Op::kAny:
    case Op::kAll:
      return CombineInteger(x != 0, 1);
    default:
      return CombineInteger(static_cast<uint64_t>(scalar.integer()), 1);
  }
}

void Fold::CombineInteger(uint64_t x, double weight) {
  switch (reduction_.op) {
    case Op::kProd:
      integer_ *= x;
      break;
    case Op::kBitAnd:
    case Op::kAll:
      integer_ &= x;
      break;
    case Op::kBitOr:
    case Op::kAny:
      integer_ |= x;
      break;
    case Op::kBitXor:
      integer_ ^= x;
      break;
    default:
      integer_ += x * static_cast<uint64_t>(weight);
  }
}

void Fold::CombineExtreme(Real x) {
  const auto below = [](Real a, Real b) {
    return a < b || (a == b && std::signbit(a) && !std::signbit(b));
  };
  if (!best_ || std::isnan(x) ||
      (reduction_.op == Op::kMin ? below(x, *best_) : below(*best_, x))) {
    best_ = x;
  }
}

void Fold::CombineIndex(Real x) {
  bool wins = true;
  if (best_) {
    const bool tie = x == *best_ || (std::isnan(x) && std::isnan(*best_));
    const bool better = std::isnan(x) || (reduction_.op == Op::kArgMin ? x < *best_ : x > *best_);
    wins = tie ? reduction_.last_index : better;
  }
  if (wins) {
    best_ = x;
    best_index_ = seen_ - 1;
  }
}

// Welford's update, on differences from the first element. An infinity makes it NaN, rightly.
void Fold::CombineMoments(Real x, double weight) {
  if (!best_) best_ = x;
  const Real shifted = x - *best_;
  const Real step = shifted - mean_;
  mean_ += step * (weight / count_);
  deviations_ += weight * step * (shifted - mean_);
  sum_.magnitudes += weight * x * x;
}

// Keeps the sum of exp(x - greatest). A float64 exp is 10^4 times finer than the tightest bound.
void Fold::CombineExponential(Real x) {
  if (x == -kInfinity) return;
  if (!std::isfinite(x)) return sum_.Add(x);
  if (!best_ || x > *best_) {
    const Real scale = best_ ? std::exp(*best_ - x) : 1;
    sum_.sum *= scale;
    sum_.lost *= scale;
    best_ = x;
  }
  sum_.Add(std::exp(static_cast<double>(x - *best_)));
}

Expected Fold::Result() const { return ApplyPost(reduction_.post, Unposted()); }

Expected Fold::Unposted() const {
  if (whole_) return Whole();
  const Real norm_error = (wide_ ? 0x1p-45L : 0x1p-19L) + slack_;
  // A sum has no error but this reference's own, and `post` sees it as a float64.
  const Real sum_error =
      scan_ ? norm_error : (reduction_.post == Function::kNone ? 0x1p-61L : 0x1.01p-53L) + slack_;
  switch (reduction_.op) {
    case Op::kSum:
    case Op::kAbsSum:
      return Within(sum_.total(), sum_error * sum_.magnitudes);
    case Op::kMean:
      return Within(sum_.total() / count_, sum_error * sum_.magnitudes / count_);
    case Op::kL2Norm:
      return Within(std::sqrt(sum_.total()), norm_error * std::sqrt(sum_.magnitudes));
    case Op::kProd:
      if (product_ == 0) return Exactly(product_);
      return Within(product_, std::fabs(product_) * count_ * (0x1p-53L + slack_));
    case Op::kMin:
    case Op::kMax:
    case Op::kAbsMax:
      if (!best_) return Exactly(reduction_.op == Op::kAbsMax && seen_ == 0 ? 0 : kNan);
      return slack_ == 0 ? Exactly(*best_) : Within(*best_, slack_ * std::fabs(*best_));
    case Op::kArgMin:
    case Op::kArgMax:
      return Exactly(best_index_);
    case Op::kVar:
    case Op::kStd:
      return Spread();
    case Op::kLogSumExp:
      return LogSumExp();
    default:
      return Exactly(static_cast<int64_t>(integer_));
  }
}

Expected Fold::Whole() const {
  if (!reduction_.wrap && IsOneOf(reduction_.op, {Op::kSum, Op::kAbsSum, Op::kProd})) {
    const bool prod = reduction_.op == Op::kProd;
    const Real value = (prod ? product_ : static_cast<Real>(total_)) + 0;
    if (std::fabs(value) <= 0x1p64L) return Exactly(value);
    return Within(value, std::fabs(value) * (prod ? count_ : 1) * 0x1p-63L);
  }
  uint64_t bits = integer_;
  if (reduction_.op == Op::kBitAnd && !IsSignedInteger(element_)) {
    bits &= element_ == DType::kBool ? 1 : ~uint64_t{0} >> (64 - 8 * SizeOf(element_));
  }
  return IsUnsignedInteger(element_) ? Exactly(bits) : Exactly(static_cast<int64_t>(bits));
}

Expected Fold::Spread() const {
  const Real divisor = count_ - reduction_.correction;
  if (count_ == 0 || divisor <= 0 || std::isnan(deviations_)) return Exactly(kNan);
  const Real deviation = std::sqrt(deviations_ / divisor);
  // A deviation is a norm, so moving the elements moves it by at most the norm of the moves.
  const Real moved = deviation == 0 ? 0 : slack_ * std::sqrt(sum_.magnitudes / divisor);
  const Real low = std::max(deviation - moved, Real{0});
  const Real high = deviation + moved;
  const Real error = wide_ ? 1e-9L : 1e-5L;
  if (reduction_.op == Op::kStd) return {deviation, low * (1 - error), high * (1 + error)};
  return {deviations_ / divisor, low * low * (1 - error), high * high * (1 + error)};
}

Expected Fold::LogSumExp() const {
  if (sum_.non_finite != 0) return Exactly(sum_.non_finite);
  if (!best_) return Exactly(-kInfinity);
  const Real value = *best_ + std::log(static_cast<double>(sum_.total()));
  const Real error = (wide_ ? 1e-12L : 1e-5L) * std::max(Real{1}, std::fabs(value));
  return Within(value, error + slack_ * std::fabs(*best_));
}

}  // namespace tensorreduce::reference
