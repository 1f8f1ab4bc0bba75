// prod, with an exponent of its own: floats multiply in float64, and integers in a Pair.

#ifndef TENSORREDUCE_KERNELS_OPS_PROD_H_
#define TENSORREDUCE_KERNELS_OPS_PROD_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/estimate.h"
#include "kernels/ops/integer_cell.h"
#include "kernels/ops/reducer.h"
#include "kernels/ops/wide.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// factor * 2^exponent. Without the exponent, one piece of {1e300, 1e300, 0} could overflow, and the
// result would depend on how the work was split.
struct alignas(16) Product {
  double factor;
  int64_t exponent;

  TR_HOST_DEVICE explicit operator double() const { return Wide::Scaled(factor, exponent); }
};

TR_HOST_DEVICE_OUTLINED Product MultiplyRescaled(Product a, Product b) {
  int a_shift = 0;
  int b_shift = 0;
  const double factor = std::frexp(a.factor, &a_shift) * std::frexp(b.factor, &b_shift);
  if (factor == 0 || !std::isfinite(factor)) return {factor, 0};
  return {factor, a.exponent + b.exponent + a_shift + b_shift};
}

TR_HOST_DEVICE bool IsModerate(double factor) {
  return std::fabs(factor) > 0x1p-1000 && std::fabs(factor) < 0x1p1000;
}

TR_HOST_DEVICE Product operator*(Product a, Product b) {
  const double factor = a.factor * b.factor;
  if (IsModerate(factor)) [[likely]] {
    return {factor, a.exponent + b.exponent};
  }
  return MultiplyRescaled(a, b);
}

struct FloatProdCell {
  static constexpr int64_t kMaxExponent = int64_t{1} << 61;

  Product product;

  TR_HOST_DEVICE static FloatProdCell Combine(FloatProdCell a, FloatProdCell b,
                                              const ReducerSpec&) {
    const Product product = a.product * b.product;
    return {{product.factor, std::clamp(product.exponent, -kMaxExponent, +kMaxExponent)}};
  }
  TR_HOST_DEVICE static FloatProdCell FromResult(double result) {
    return FloatProdCell{{result, 0}};
  }
  TR_HOST_DEVICE Wide Unbounded(const ReducerSpec&) const {
    return {{product.factor, 0}, product.exponent};
  }
  TR_HOST_DEVICE Scalar Finish(const ReducerSpec&) const { return Scalar::Float(double(product)); }
  TR_HOST_DEVICE bool Valid() const {
    return product.exponent >= -kMaxExponent && product.exponent <= kMaxExponent;
  }
};

template <typename Real>
struct FloatProdAlgebra : ReducerDefaults {
  using Algebra = FloatProdAlgebra;
  using Partial = Product;
  using Result = Real;
  static constexpr bool kScans = true;

  TR_HOST_DEVICE Partial Identity() const { return {1, 0}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a * b; }
  TR_HOST_DEVICE Result Finish(Partial p) const { return static_cast<Result>(double(p)); }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const { use(FloatProdCell{p}); }
};

template <typename T>
class FloatProd : public FloatProdAlgebra<decltype(ValueOf(T{}))> {
 public:
  using Element = T;

  explicit FloatProd(const ReducerSpec& spec) : skip_nan_(spec.skip_nan) {}

  template <int N>
  TR_HOST_DEVICE void Fold(Product& p, const Run<T, N>& run, Position) const {
    // As many as can't leave float64's range together, and as many as float32 multiplies exactly.
    constexpr bool kWide = std::is_same_v<T, float> || std::is_same_v<T, BFloat16>;
    constexpr int kGroup = std::min(N, sizeof(T) == 8 ? 1 : kWide ? 4 : 16);
    constexpr int kExact = std::min(N, sizeof(T) == 1 ? 4 : std::is_same_v<T, Float16> ? 2 : 1);
    const auto times = [](auto a, auto b) { return a * b; };
    const auto product = [&](int first, bool skip_nan) {
      const auto exact = [&](int i) {
        const auto factor = [&](int j) {
          return OrIfSkipped(run[first + i * kExact + j], skip_nan, 1);
        };
        return double{Tree<kExact>(factor, times)};
      };
      return Tree<kGroup / kExact>(exact, times);
    };
    TR_UNROLL
    for (int first = 0; first < N; first += kGroup) {
      if (const double factor = p.factor * product(first, false); IsModerate(factor)) [[likely]] {
        p.factor = factor;
      } else {
        p = MultiplyRescaled(p, {product(first, skip_nan_), 0});
      }
    }
  }

 private:
  bool skip_nan_;
};

// Both the partial and the cell. `value` is exact below 2^104, as a product of integers never
// shrinks but to zero. Beyond that it loses about 2^-104 of itself with each factor.
struct IntegerProduct {
  static constexpr double kExact = 0x1p104;

  Wide value;
  // Modulo 2^64.
  uint64_t bits;

  TR_HOST_DEVICE static IntegerProduct Of(Int128 x) {
    const Estimate value = EstimateOfInteger(x);
    return {{{value.hi, value.lo}, 0}, static_cast<uint64_t>(x)};
  }

  TR_HOST_DEVICE IntegerProduct operator*(const IntegerProduct& other) const {
    const Pair a = value.pair;
    const Pair b = other.value.pair;
    const Pair high = ExactProduct(a.hi, b.hi);
    if (high.hi == 0) return {};
    Wide product = {ExactSum(high.hi, high.lo + (a.hi * b.lo + a.lo * b.hi)),
                    std::min(value.exponent + other.value.exponent, +FloatProdCell::kMaxExponent)};
    if (std::fabs(high.hi) >= 0x1p500)
      product = {{product.pair.hi * 0x1p-500, product.pair.lo * 0x1p-500}, product.exponent + 500};
    return {product, bits * other.bits};
  }

  TR_HOST_DEVICE bool IsExact() const {
    return value.exponent == 0 && std::fabs(value.pair.hi) < kExact;
  }
  // Requires IsExact().
  TR_HOST_DEVICE Int128 integer() const {
    return static_cast<Int128>(value.pair.hi) + static_cast<Int128>(value.pair.lo);
  }
  TR_HOST_DEVICE double RoundedFor(DType dtype) const {
    return Wide::Scaled(Rounded(value.pair, dtype != DType::kFloat64), value.exponent);
  }

  TR_HOST_DEVICE static IntegerProduct Combine(IntegerProduct a, IntegerProduct b,
                                               const ReducerSpec&) {
    return a * b;
  }
  TR_HOST_DEVICE Wide Unbounded(const ReducerSpec&) const { return value; }
  TR_HOST_DEVICE Scalar Finish(const ReducerSpec& spec) const {
    if (IsExact()) return Scalar::Integer(integer());
    return spec.wrap ? IntegerFromBits(bits, true) : Scalar::Float(RoundedFor(spec.out_dtype));
  }
  // For a float prior.
  TR_HOST_DEVICE Scalar Times(double factor, const ReducerSpec& spec) const {
    if (!std::isfinite(factor) || factor == 0) return Scalar::Float(factor * value.pair.hi);
    const Wide product = Wide{value.pair, 0} * factor;
    return Scalar::Float(Wide::Scaled(Rounded(product.pair, spec.out_dtype != DType::kFloat64),
                                      product.exponent + value.exponent));
  }
  TR_HOST_DEVICE bool Hold(Scalar result, const ReducerSpec&) {
    const double real = result.ToDouble();
    if (result.is_float() && !(real == std::trunc(real) && std::fabs(real) <= 0x1p100))
      return false;
    *this = Of(result.is_float() ? static_cast<Int128>(real) : result.integer());
    return true;
  }
  TR_HOST_DEVICE bool Valid() const {
    return value.exponent >= 0 && value.exponent <= FloatProdCell::kMaxExponent + 500 &&
           std::fabs(value.pair.hi) <= 0x1p501 &&
           std::fabs(value.pair.lo) <= std::fabs(value.pair.hi);
  }
};

// A scan's results are the bits of a float64 if the spec's out_dtype is a float. A reduction always
// goes through its cell.
class IntegerProdAlgebra : public ReducerDefaults {
 public:
  using Algebra = IntegerProdAlgebra;
  using Partial = IntegerProduct;
  using Result = uint64_t;
  static constexpr bool kVectorized = false;
  static constexpr bool kScans = true;
  static constexpr bool kOverflows = true;

  explicit IntegerProdAlgebra(const ReducerSpec& spec) : out_(spec.out_dtype) {}

  TR_HOST_DEVICE Partial Identity() const { return Partial::Of(1); }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a * b; }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    return IsFloat(out_) ? ToWord(p.RoundedFor(out_)) : p.bits;
  }
  TR_HOST_DEVICE bool Fits(Partial p) const {
    // A value that doesn't fit is a multiple of 2^64 away from its bits.
    const double near = out_ == DType::kInt64 ? static_cast<double>(static_cast<int64_t>(p.bits))
                                              : static_cast<double>(p.bits);
    return p.value.exponent == 0 && std::fabs(p.value.pair.hi - near) < 0x1p62;
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const { use(p); }

 private:
  DType out_;
};

template <typename T>
struct IntegerProd : IntegerProdAlgebra {
  using Element = T;
  using IntegerProdAlgebra::IntegerProdAlgebra;

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    TR_UNROLL
    for (int i = 0; i < N; ++i) p = p * Partial::Of(run[i]);
  }
};

struct ProdFamily {
  template <typename T>
  using Reducer = std::conditional_t<kIsFloat<T>, FloatProd<T>, IntegerProd<T>>;
  template <typename T>
  using Cell = std::conditional_t<kIsFloat<T>, FloatProdCell, IntegerProduct>;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_PROD_H_
