// The exact sums of float32s for many groups, as integers. Those may be added in any order, even by
// atomics, so elements can go straight to their groups with no sort.
//
// A group has a column of words. Row r has the elements whose exponent field is from 8r to 8r + 7,
// in units of 2^(8r - 150). Each is then below 2^31, and there are fewer than 2^31.

#ifndef TENSORREDUCE_KERNELS_OPERANDS_LEDGER_H_
#define TENSORREDUCE_KERNELS_OPERANDS_LEDGER_H_

#include <bit>
#include <cstdint>

#include "kernels/operands/loader.h"
#include "kernels/ops/estimate.h"

namespace tensorreduce {

struct Ledger {
  static constexpr int64_t kMaxElements = INT32_MAX;
  // Its halves count positive and negative infinities. A NaN counts as both.
  static constexpr int kNonFiniteRow = 32;
  // Only a mean fills it.
  static constexpr int kCountRow = 33;
  static constexpr int kRows = 34;

  struct Entry {
    int32_t row;
    int64_t amount;
  };

  // Without branches, so that a CPU's loop over it is vectorized.
  TR_HOST_DEVICE static Entry EntryOf(float x) {
    const auto bits = std::bit_cast<int32_t>(x);
    const int32_t exponent = bits >> 23 & 255;
    const int32_t fraction = bits & 0x7fffff;
    const int32_t size = (exponent == 0 ? 2 * fraction : fraction | 0x800000) << (exponent & 7);
    const int64_t infinities = ((fraction != 0) | (bits >= 0)) +
                               (static_cast<int64_t>((fraction != 0) | (bits < 0)) << 32);
    return {exponent == 255 ? kNonFiniteRow : exponent >> 3, exponent == 255 ? infinities
                                                             : bits < 0      ? -size
                                                                             : size};
  }

  TR_HOST_DEVICE int64_t size() const { return columns * kRows; }

  TR_HOST_DEVICE int64_t Word(int row, int64_t column) const {
    int64_t sum = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 16
#endif
    for (int copy = 0; copy < copies; ++copy) sum += words[copy * size() + row * columns + column];
    return sum;
  }

  // What a row other than the count adds to the sum.
  TR_HOST_DEVICE Pair Value(int row, int64_t column) const {
    const int64_t word = Word(row, column);
    if (word == 0) return {};
    if (row == kNonFiniteRow)
      return {(word << 32 != 0 ? INFINITY : 0.0) - (word >> 32 != 0 ? INFINITY : 0.0), 0};
    const auto unit = std::bit_cast<double>(int64_t{1023 + 8 * row - 150} << 52);
    const Pair whole = PairOf(word);
    return {whole.hi * unit, whole.lo * unit};
  }

  TR_HOST_DEVICE Estimate Sum(int64_t column) const {
    Estimate sum = {};
    for (int row = kNonFiniteRow; row >= 0; --row) {
      const Pair value = Value(row, column);
      if (value.hi != 0) sum = sum + value.hi;
      if (value.lo != 0) sum = sum + value.lo;
    }
    return sum;
  }

  int64_t* words = nullptr;
  int64_t columns = 0;
  // Chunks take them in turn, so that few add to one word at a time. 0 if there is no ledger.
  int copies = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_LEDGER_H_
