// min, max and absmax.

#ifndef TENSORREDUCE_KERNELS_OPS_EXTREME_H_
#define TENSORREDUCE_KERNELS_OPS_EXTREME_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/integer_cell.h"
#include "kernels/ops/order_key.h"
#include "kernels/ops/reducer.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// The least or greatest of two numbers, as `spec` asks. -0 is below +0.
TR_HOST_DEVICE Scalar PickExtreme(Scalar a, Scalar b, const ReducerSpec& spec) {
  if (a.is_nan() || b.is_nan()) return a.is_nan() == spec.skip_nan ? b : a;
  const double x = a.ToDouble();
  const double y = b.ToDouble();
  const bool less = a.is_float() || b.is_float() ? x < y || (x == y && std::signbit(x))
                                                 : a.integer() < b.integer();
  return less == WantsLeast(spec.op) ? a : b;
}

struct IntegerExtremeRule {
  TR_HOST_DEVICE static bool IsSigned(const ReducerSpec& spec) {
    return IsSignedInteger(spec.dtype) && spec.op != Op::kAbsMax;
  }
  TR_HOST_DEVICE static Scalar Combine(Scalar a, Scalar b, const ReducerSpec& spec) {
    return PickExtreme(a, b, spec);
  }
};

struct FloatExtremeCell {
  double value;

  TR_HOST_DEVICE static FloatExtremeCell Combine(FloatExtremeCell a, FloatExtremeCell b,
                                                 const ReducerSpec& spec) {
    return {PickExtreme(a.Finish(spec), b.Finish(spec), spec).ToDouble()};
  }
  TR_HOST_DEVICE static FloatExtremeCell FromResult(double result) {
    return FloatExtremeCell{result};
  }
  TR_HOST_DEVICE Scalar Finish(const ReducerSpec&) const { return Scalar::Float(value); }
};

template <typename Key>
class Extreme : public ReducerDefaults {
 public:
  using Algebra = Extreme;
  using Element = typename Key::Element;
  using Partial = typename Key::Word;
  using Result = Element;
  static constexpr bool kScans = true;

  explicit Extreme(const ReducerSpec& spec)
      : key_(spec), dtype_(spec.dtype), absmax_(spec.op == Op::kAbsMax) {}

  TR_HOST_DEVICE Partial Identity() const { return 0; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a > b ? a : b; }
  TR_HOST_DEVICE Result Finish(Partial p) const { return FromWord<Result>(key_.Decode(p)); }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<Element, N>& run, Position) const {
    if constexpr (requires { key_.abs; }) {
      if (key_.abs) {
        p = Combine(p, TreeMax<N>([&](int i) { return Key::Magnitude(run.words[i]); }));
        return;
      }
    }
    TR_UNROLL
    for (int i = 0; i < N; ++i) p = Combine(p, key_(run.words[i]));
  }

  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    const Result result = Finish(p);
    const Scalar value = Scalar::Load(dtype_, &result);
    if (value.is_float()) return use(FloatExtremeCell{value.ToDouble()});
    // The absmax of a signed type is unsigned, so its top bit is no sign.
    const uint64_t bits =
        absmax_ ? key_.Decode(p) >> kSpareBits<Element> : static_cast<uint64_t>(value.integer());
    use(IntegerCell<IntegerExtremeRule>{bits});
  }

  TR_HOST_DEVICE const Key& key() const { return key_; }

 private:
  Key key_;
  DType dtype_;
  bool absmax_;
};

struct ExtremeFamily {
  template <typename T>
  using Reducer = Extreme<KeyOf<T>>;
  template <typename T>
  using Cell = std::conditional_t<kIsFloat<T>, FloatExtremeCell, IntegerCell<IntegerExtremeRule>>;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_EXTREME_H_
