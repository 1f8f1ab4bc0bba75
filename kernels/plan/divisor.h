// Divides numbers below 2^63 by multiplying (Granlund and Montgomery's round-up method).

#ifndef TENSORREDUCE_KERNELS_PLAN_DIVISOR_H_
#define TENSORREDUCE_KERNELS_PLAN_DIVISOR_H_

#include <bit>
#include <cstdint>

#include "tensor/portable.h"

namespace tensorreduce {

class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t divisor)
      : divisor_(divisor), shift_(std::bit_width(static_cast<uint64_t>(divisor) - 1)) {
    const unsigned __int128 excess = (uint64_t{1} << shift_) - divisor;
    magic_ = static_cast<uint64_t>((excess << 64) / divisor) + 1;
  }

  TR_HOST_DEVICE int64_t Quotient(int64_t n) const {
#ifdef __CUDA_ARCH__
    const uint64_t high = __umul64hi(n, magic_);
#else
    const auto high = static_cast<uint64_t>(static_cast<unsigned __int128>(magic_) * n >> 64);
#endif
    return static_cast<int64_t>((high + n) >> shift_);
  }
  TR_HOST_DEVICE int64_t value() const { return divisor_; }

 private:
  int64_t divisor_ = 1;
  uint64_t magic_ = 1;
  int shift_ = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_PLAN_DIVISOR_H_
