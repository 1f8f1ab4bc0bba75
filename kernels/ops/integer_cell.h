// The stored form of every integer result that merges without loss.

#ifndef TENSORREDUCE_KERNELS_OPS_INTEGER_CELL_H_
#define TENSORREDUCE_KERNELS_OPS_INTEGER_CELL_H_

#include <cstdint>

#include "kernels/ops/reducer.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// 64 bits read as int64 or uint64.
TR_HOST_DEVICE Scalar IntegerFromBits(uint64_t bits, bool is_signed) {
  return Scalar::Integer(is_signed ? Int128{static_cast<int64_t>(bits)} : Int128{bits});
}

// Whether `dtype`, an int64 or a uint64, holds `x`.
TR_HOST_DEVICE bool FitsAWord(Int128 x, DType dtype) {
  return x == IntegerFromBits(static_cast<uint64_t>(x), dtype == DType::kInt64).integer();
}

struct Adding {
  TR_HOST_DEVICE static Scalar Combine(Scalar a, Scalar b, const ReducerSpec&) {
    return a.is_float() ? Scalar::Float(a.ToDouble() + b.ToDouble())
                        : Scalar::Integer(a.integer() + b.integer());
  }
};

// `Rule` has `static bool IsSigned(const ReducerSpec&)` and
// `static Scalar Combine(Scalar earlier, Scalar later, const ReducerSpec&)`. `earlier` may be a
// prior, and so of a dtype that no cell holds.
template <typename Rule>
struct IntegerCell {
  uint64_t bits;

  TR_HOST_DEVICE static IntegerCell Combine(IntegerCell a, IntegerCell b, const ReducerSpec& spec) {
    return {static_cast<uint64_t>(b.After(a.Finish(spec), spec).integer())};
  }
  TR_HOST_DEVICE Scalar Finish(const ReducerSpec& spec) const {
    return IntegerFromBits(bits, Rule::IsSigned(spec));
  }
  // The exact result, had `prior` come first.
  TR_HOST_DEVICE Scalar After(Scalar prior, const ReducerSpec& spec) const {
    return Rule::Combine(prior, Finish(spec), spec);
  }
  // False if it can't.
  TR_HOST_DEVICE bool Hold(Scalar result, const ReducerSpec& spec) {
    return Rule::IsSigned(spec) ? result.Store(DType::kInt64, &bits)
                                : result.Store(DType::kUint64, &bits);
  }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_INTEGER_CELL_H_
