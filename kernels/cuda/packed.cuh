// Folds bytes four to an instruction. One by one, even a count would take all the time that the
// memory leaves for them.

#ifndef TENSORREDUCE_KERNELS_CUDA_PACKED_CUH_
#define TENSORREDUCE_KERNELS_CUDA_PACKED_CUH_

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/vector.cuh"
#include "kernels/ops/families.h"

namespace tensorreduce::cuda {

template <typename T>
concept Byte = sizeof(T) == 1;

inline constexpr uint32_t kOnes = 0x01010101;
inline constexpr uint32_t kTopBits = 0x80808080;

// The top byte of `word`, four times.
__device__ __forceinline__ uint32_t Spread4(uint32_t word) { return (word >> 24) * kOnes; }
// Each byte filled with its top bit.
__device__ __forceinline__ uint32_t SignFills(uint32_t bytes) {
  uint32_t fills;
  asm("prmt.b32 %0, %1, 0, 0xba98;" : "=r"(fills) : "r"(bytes));
  return fills;
}

// The sum of each element times its byte of `factors(word)`.
template <typename T, int W>
__device__ __forceinline__ int Dot(const uint32_t (&words)[W], const auto& factors) {
  int sum = 0;
#pragma unroll
  for (uint32_t word : words) {
    if constexpr (std::is_same_v<T, Bool>)
      word = (((word & ~kTopBits) + ~kTopBits) | word) >> 7 & kOnes;
    if constexpr (std::is_signed_v<T>) {
      sum = __dp4a(static_cast<int>(word), static_cast<int>(factors(word)), sum);
    } else {
      sum = __dp4a(word, factors(word), static_cast<uint32_t>(sum));
    }
  }
  return sum;
}
template <typename T, int W>
__device__ __forceinline__ int SumOf(const uint32_t (&words)[W]) {
  return Dot<T>(words, [](uint32_t) { return kOnes; });
}
template <typename T, int W>
__device__ __forceinline__ uint32_t SquaresOf(const uint32_t (&words)[W]) {
  return Dot<T>(words, [](uint32_t word) { return word; });
}

template <Byte T, int W>
__device__ __forceinline__ void FoldPacked(const IntegerSum<T>& reducer, int64_t& p,
                                           const uint32_t (&words)[W]) {
  p += std::is_signed_v<T> && reducer.abs()
           ? Dot<T>(words, [](uint32_t word) { return SignFills(word) | kOnes; })
           : SumOf<T>(words);
}

template <Byte T, int W>
__device__ __forceinline__ void FoldPacked(const IntegerMoments<T>&,
                                           IntegerMomentsAlgebra::Partial& p,
                                           const uint32_t (&words)[W]) {
  p.sum += SumOf<T>(words);
  p.low += SquaresOf<T>(words);
}

template <Byte T, int W>
__device__ __forceinline__ void FoldPacked(const IntegerNorm<T>&, Pair& p,
                                           const uint32_t (&words)[W]) {
  p = p + static_cast<double>(SquaresOf<T>(words));
}

// The top bit of each byte that is in the range. An integer's range only tells zero from the rest,
// so its top bit can move to the bottom, and no byte then carries into the next.
__device__ __forceinline__ uint32_t Within(const MagnitudeRange<uint8_t>& range, uint32_t word) {
  const uint32_t mask = Spread4(range.mask);
  const uint32_t sevens = (word & (mask & ~kTopBits)) | (word >> 7 & (mask >> 7 & kOnes));
  const uint32_t high = Spread4(range.low + range.width) & ~kTopBits;
  // An empty range starts within the spare bits.
  const uint32_t low = Spread4(range.low + ~kElementMask<uint8_t>);
  return (sevens + (kTopBits - low)) & ~(sevens + (~kTopBits - high)) & kTopBits;
}

template <int W>
__device__ __forceinline__ void FoldPacked(const Count<uint8_t>& reducer, uint64_t& p,
                                           const uint32_t (&words)[W]) {
  uint32_t count = 0;
#pragma unroll
  for (const uint32_t word : words) count = __dp4a(Within(reducer.range, word), kOnes, count);
  p += count >> 7;
}

template <int W>
__device__ __forceinline__ void FoldPacked(const Truth<uint8_t>& reducer, uint32_t& p,
                                           const uint32_t (&words)[W]) {
  uint32_t found = 0;
#pragma unroll
  for (const uint32_t word : words) found |= Within(reducer.range, word);
  if (found != 0) p = 0;
}

#if __CUDA_ARCH__ >= 900
// From Hopper on, a GPU compares two halves at once. A half orders by its top byte.
template <typename Key, int W>
  requires std::is_same_v<typename Key::Element, uint8_t>
__device__ __forceinline__ void FoldPacked(const Extreme<Key>& reducer, uint32_t& p,
                                           const uint32_t (&words)[W]) {
  const Key& key = reducer.key();
  uint32_t best = 0;
#pragma unroll
  for (uint32_t word : words) {
    if constexpr (requires { key.abs; }) {
      const uint32_t fills = SignFills(word);
      word = key.abs ? (word ^ fills) + (fills & kOnes) : word ^ Spread4(key.flip);
      best = __vimax3_u16x2(best, word, word << 8);
    } else {
      const uint32_t bias = Spread4(key.bias) & 0xff00ff00;
      word = (word & Spread4(key.keep)) ^ Spread4(key.flip);
      word ^= SignFills(word) & ~kTopBits;
      best = __viaddmax_u16x2(word << 8, bias, __viaddmax_u16x2(word, bias, best));
    }
  }
  p = max(p, max(best, best << 16) & kElementMask<uint8_t>);
}
#endif

template <typename R>
concept FoldsPacked =
    requires(const R& reducer, typename R::Partial& p, const uint32_t (&words)[1]) {
      FoldPacked(reducer, p, words);
    } && Byte<typename R::Element>;

template <typename R, int N>
__device__ __forceinline__ void FoldVector(const R& reducer, typename R::Partial& partial,
                                           const Vector<typename R::Element, N>& vector,
                                           Position at) {
  if constexpr (FoldsPacked<R>) {
    FoldPacked(reducer, partial, vector.words);
  } else {
    reducer.Fold(partial, vector.ToRun(), at);
  }
}

// Folds one column of some vectors.
template <typename R, int kColumns, int N>
__device__ __forceinline__ void FoldColumn(const R& reducer, typename R::Partial& partial,
                                           const Vector<typename R::Element, kColumns> (&rows)[N],
                                           int column, Position at) {
  if constexpr (FoldsPacked<R>) {
    uint32_t words[N / 4];
#pragma unroll
    for (int i = 0; i < N; i += 4) {
      // Neighbouring columns share this step.
      const auto pair = [&](int row) {
        return __byte_perm(rows[row].words[column / 4], rows[row + 1].words[column / 4],
                           column % 4 < 2 ? 0x5140 : 0x7362);
      };
      words[i / 4] = __byte_perm(pair(i), pair(i + 2), column % 2 == 0 ? 0x5410 : 0x7632);
    }
    FoldPacked(reducer, partial, words);
  } else {
    Run<typename R::Element, N> run;
#pragma unroll
    for (int i = 0; i < N; ++i) run.words[i] = rows[i].Word(column);
    reducer.Fold(partial, run, at);
  }
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_PACKED_CUH_
