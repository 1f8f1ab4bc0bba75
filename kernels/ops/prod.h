// prod: floats multiply in float64, and integers wrap at 64 bits.

#ifndef TENSORREDUCE_KERNELS_OPS_PROD_H_
#define TENSORREDUCE_KERNELS_OPS_PROD_H_

#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "kernels/ops/integer_cell.h"
#include "kernels/ops/reducer.h"
#include "tensor/scalar.h"

namespace tensorreduce {

struct IntegerProdRule {
  static bool IsSigned(const ReducerSpec& spec) { return !IsUnsignedInteger(spec.dtype); }
  static uint64_t Combine(uint64_t a, uint64_t b, const ReducerSpec&) { return a * b; }
};

struct FloatProdCell {
  double product;

  static FloatProdCell Combine(FloatProdCell a, FloatProdCell b, const ReducerSpec&) {
    return {a.product * b.product};
  }
  static std::optional<FloatProdCell> FromResult(Scalar result, const ReducerSpec&) {
    return FloatProdCell{result.ToDouble()};
  }
  Scalar Finish(const ReducerSpec&) const { return Scalar::Float(product); }
};

template <typename R>
struct ProdAlgebra : ReducerDefaults {
  using Algebra = ProdAlgebra;
  using Result = R;
  using Partial = std::conditional_t<kIsFloat<R>, double, uint64_t>;
  static constexpr bool kScans = true;

  TR_HOST_DEVICE Partial Identity() const { return 1; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a * b; }
  TR_HOST_DEVICE Result Finish(Partial p) const { return static_cast<Result>(p); }
  void Save(Partial p, CellWriter& out) const {
    out.Put(std::conditional_t<kIsFloat<R>, FloatProdCell, IntegerCell<IntegerProdRule>>{p});
  }
};

template <typename T>
class Prod : public ProdAlgebra<std::conditional_t<kIsFloat<T>, decltype(ValueOf(T{})), uint64_t>> {
 public:
  using Element = T;
  using Partial = typename Prod::ProdAlgebra::Partial;
  static constexpr bool kVectorized = kIsFloat<T> && sizeof(T) > 1;

  explicit Prod(const ReducerSpec& spec) : skip_nan_(spec.skip_nan) {}

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    TR_UNROLL
    for (int i = 0; i < N; ++i) {
      p *= static_cast<Partial>(OrIfSkipped(run[i], skip_nan_, 1));
    }
  }

 private:
  bool skip_nan_;
};

struct ProdFamily {
  template <typename T>
  using Reducer = Prod<T>;
  template <typename T>
  using Cell = std::conditional_t<kIsFloat<T>, FloatProdCell, IntegerCell<IntegerProdRule>>;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_PROD_H_
