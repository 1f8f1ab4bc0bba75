// The tensors that a reduction may read together.

#ifndef TENSORREDUCE_KERNELS_OPERANDS_ROLES_H_
#define TENSORREDUCE_KERNELS_OPERANDS_ROLES_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "tensor/portable.h"

namespace tensorreduce {

// Operands travel in this order, before their input.
enum Role : uint8_t { kWhere, kWeights, kMinus, kBy, kInput };

inline constexpr int kRoles = 5;
inline constexpr std::array kOperandRoles = {kWhere, kWeights, kMinus, kBy};

template <typename T>
using ByRole = std::array<T, kRoles>;

// As on the wire.
inline constexpr ByRole<std::string_view> kRoleNames = {"where", "weights", "minus", "by", "input"};

// A place in each tensor, in its elements, and one in the output or the index.
struct Offsets {
  TR_HOST_DEVICE void Advance(const Offsets& stride, int64_t times) {
    TR_UNROLL
    for (int role = 0; role < kRoles; ++role) of[role] += stride.of[role] * times;
    step += stride.step * times;
  }
  TR_HOST_DEVICE Offsets After(const Offsets& stride, int64_t times) const {
    Offsets later = *this;
    later.Advance(stride, times);
    return later;
  }

  bool operator==(const Offsets&) const = default;

  ByRole<int64_t> of = {};
  int64_t step = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_ROLES_H_
