// bitand, bitor and bitxor.

#ifndef TENSORREDUCE_KERNELS_OPS_BITS_H_
#define TENSORREDUCE_KERNELS_OPS_BITS_H_

#include <cstdint>
#include <type_traits>

#include "kernels/ops/integer_cell.h"
#include "kernels/ops/order_key.h"
#include "kernels/ops/reducer.h"
#include "tensor/scalar.h"

namespace tensorreduce {

template <typename Integer>
TR_HOST_DEVICE Integer CombineBits(Op op, Integer a, Integer b) {
  return op == Op::kBitAnd ? a & b : op == Op::kBitOr ? a | b : a ^ b;
}

struct BitsRule {
  TR_HOST_DEVICE static bool IsSigned(const ReducerSpec& spec) {
    return IsSignedInteger(spec.dtype);
  }
  TR_HOST_DEVICE static Scalar Combine(Scalar a, Scalar b, const ReducerSpec& spec) {
    return Scalar::Integer(CombineBits(spec.op, a.integer(), b.integer()));
  }
};

template <typename Raw>
class Bits : public ReducerDefaults {
 public:
  using Algebra = Bits;
  using Element = Raw;
  using Partial = WordOf<Raw>;
  using Result = Raw;

  explicit Bits(const ReducerSpec& spec) : op_(spec.op), dtype_(spec.dtype) {}

  TR_HOST_DEVICE Partial Identity() const { return op_ == Op::kBitAnd ? ~Partial{0} : 0; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return CombineBits(op_, a, b); }
  TR_HOST_DEVICE Result Finish(Partial p) const { return FromWord<Raw>(p); }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<Raw, N>& run, Position) const {
    const auto word = [&](int i) -> Partial {
      if constexpr (std::is_same_v<Raw, Bool>) return ToWord(Bool{run[i]});
      return run.words[i];
    };
    if (op_ == Op::kBitAnd) {
      p &= Tree<N>(word, [](Partial a, Partial b) { return a & b; });
    } else if (op_ == Op::kBitOr) {
      p |= Tree<N>(word, [](Partial a, Partial b) { return a | b; });
    } else {
      p ^= Tree<N>(word, [](Partial a, Partial b) { return a ^ b; });
    }
  }

  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    const Result result = Finish(p);
    use(IntegerCell<BitsRule>{static_cast<uint64_t>(Scalar::Load(dtype_, &result).integer())});
  }

  Op op() const { return op_; }

 private:
  Op op_;
  DType dtype_;
};

struct BitsFamily {
  // Jobs refuse floats before they ask for a reducer.
  static constexpr bool kNeverConverts = true;
  template <typename T>
  using Reducer = Bits<RawOf<T>>;
  template <typename T>
  using Cell = IntegerCell<BitsRule>;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_BITS_H_
