// prod: floats multiply in float64 with an exponent of their own, and integers wrap at 64 bits.

#ifndef TENSORREDUCE_KERNELS_OPS_PROD_H_
#define TENSORREDUCE_KERNELS_OPS_PROD_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/integer_cell.h"
#include "kernels/ops/reducer.h"
#include "kernels/ops/wide.h"
#include "tensor/scalar.h"

namespace tensorreduce {

struct IntegerProdRule {
  TR_HOST_DEVICE static bool IsSigned(const ReducerSpec& spec) {
    return !IsUnsignedInteger(spec.dtype);
  }
  TR_HOST_DEVICE static Scalar Combine(Scalar a, Scalar b, const ReducerSpec&) {
    if (a.is_float()) return Scalar::Float(a.ToDouble() * b.ToDouble());
    // Two uint64s can pass 2^127. Their product then keeps its low bits, and fits no dtype.
    return Scalar::Integer(
        static_cast<Int128>(static_cast<unsigned __int128>(a.integer()) * b.integer()));
  }
};

// factor * 2^exponent. Without the exponent, one piece of {1e300, 1e300, 0} could overflow, and the
// result would depend on how the work was split.
struct alignas(16) Product {
  double factor;
  int64_t exponent;

  TR_HOST_DEVICE explicit operator double() const {
    constexpr int64_t kBeyond = 1 << 12;
    return Wide::Scaled(factor, exponent > kBeyond    ? kBeyond
                                : exponent < -kBeyond ? -kBeyond
                                                      : exponent);
  }
};

TR_HOST_DEVICE_OUTLINED Product MultiplyRescaled(Product a, Product b) {
  int a_shift = 0;
  int b_shift = 0;
  const double factor = std::frexp(a.factor, &a_shift) * std::frexp(b.factor, &b_shift);
  if (factor == 0 || !std::isfinite(factor)) return {factor, 0};
  return {factor, a.exponent + b.exponent + a_shift + b_shift};
}

TR_HOST_DEVICE Product operator*(Product a, Product b) {
  const double factor = a.factor * b.factor;
  if (std::fabs(factor) > 0x1p-1000 && std::fabs(factor) < 0x1p1000) [[likely]] {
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
  static constexpr bool kVectorized = sizeof(T) > 1;

  explicit FloatProd(const ReducerSpec& spec) : skip_nan_(spec.skip_nan) {}

  template <int N>
  TR_HOST_DEVICE void Fold(Product& p, const Run<T, N>& run, Position) const {
    // As many as can't leave float64's range together.
    constexpr int kGroup = std::min(N, sizeof(T) == 8 ? 1 : 4);
    TR_UNROLL
    for (int first = 0; first < N; first += kGroup) {
      const auto factor = [&](int i) { return double{OrIfSkipped(run[first + i], skip_nan_, 1)}; };
      p = p * Product{Tree<kGroup>(factor, [](double a, double b) { return a * b; }), 0};
    }
  }

 private:
  bool skip_nan_;
};

struct IntegerProdAlgebra : ReducerDefaults {
  using Algebra = IntegerProdAlgebra;
  using Partial = uint64_t;
  using Result = uint64_t;
  static constexpr bool kVectorized = false;
  static constexpr bool kScans = true;

  TR_HOST_DEVICE Partial Identity() const { return 1; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a * b; }
  TR_HOST_DEVICE Result Finish(Partial p) const { return p; }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    use(IntegerCell<IntegerProdRule>{p});
  }
};

template <typename T>
struct IntegerProd : IntegerProdAlgebra {
  using Element = T;

  explicit IntegerProd(const ReducerSpec&) {}

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    TR_UNROLL
    for (int i = 0; i < N; ++i) p *= static_cast<Partial>(run[i]);
  }
};

struct ProdFamily {
  template <typename T>
  using Reducer = std::conditional_t<kIsFloat<T>, FloatProd<T>, IntegerProd<T>>;
  template <typename T>
  using Cell = std::conditional_t<kIsFloat<T>, FloatProdCell, IntegerCell<IntegerProdRule>>;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_PROD_H_
