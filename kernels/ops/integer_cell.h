// The stored form of every integer result that merges without loss.

#ifndef TENSORREDUCE_KERNELS_OPS_INTEGER_CELL_H_
#define TENSORREDUCE_KERNELS_OPS_INTEGER_CELL_H_

#include <cmath>
#include <cstdint>
#include <optional>

#include "kernels/ops/reducer.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// 64 bits read as int64 or uint64.
inline Scalar IntegerFromBits(uint64_t bits, bool is_signed) {
  return Scalar::Integer(is_signed ? Int128{static_cast<int64_t>(bits)} : Int128{bits});
}

// `Rule` has `static bool IsSigned(const ReducerSpec&)` and
// `static uint64_t Combine(uint64_t, uint64_t, const ReducerSpec&)`.
template <typename Rule>
struct IntegerCell {
  uint64_t bits;

  static IntegerCell Combine(IntegerCell a, IntegerCell b, const ReducerSpec& spec) {
    return {Rule::Combine(a.bits, b.bits, spec)};
  }
  static std::optional<IntegerCell> FromResult(Scalar result, const ReducerSpec& spec) {
    IntegerCell cell{};
    if (!result.Store(Rule::IsSigned(spec) ? DType::kInt64 : DType::kUint64, &cell.bits)) return {};
    return cell;
  }
  Scalar Finish(const ReducerSpec& spec) const {
    return IntegerFromBits(bits, Rule::IsSigned(spec));
  }
  // `weight` is whole. Like the sum, the product wraps at 64 bits.
  IntegerCell Weighted(double weight) const
    requires Rule::kWeighted
  {
    return {bits * static_cast<uint64_t>(std::fmod(weight, 0x1p64))};
  }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_INTEGER_CELL_H_
