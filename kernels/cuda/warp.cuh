// Warp-level primitives. Every thread of the warp must take part.

#ifndef TENSORREDUCE_KERNELS_CUDA_WARP_CUH_
#define TENSORREDUCE_KERNELS_CUDA_WARP_CUH_

#include <bit>
#include <cstdint>

#include "kernels/plan/tuning.h"

namespace tensorreduce::cuda {

// Any trivially copyable value, as registers.
template <typename T>
struct Words {
  static_assert(sizeof(T) % 4 == 0);
  static constexpr int kCount = sizeof(T) / 4;
  uint32_t words[kCount];

  __device__ __forceinline__ static Words Of(const T& value) {
    Words result;
    memcpy(result.words, &value, sizeof value);
    return result;
  }
  __device__ __forceinline__ T Value() const {
    T value;
    memcpy(&value, words, sizeof value);
    return value;
  }
};

// The `value` of the thread whose lane is `source`.
template <typename T>
__device__ __forceinline__ T Shuffle(const T& value, int source) {
  Words<T> parts = Words<T>::Of(value);
#pragma unroll
  for (uint32_t& word : parts.words) word = __shfl_sync(~0U, word, source);
  return parts.Value();
}

// Combines each group of `lanes` neighbours, a power of two, in a fixed order. Every thread gets
// its group's total, though two of them may round differently.
template <typename R>
__device__ __forceinline__ typename R::Partial WarpReduce(const R& reducer,
                                                          typename R::Partial partial, int lanes) {
#pragma unroll 1
  for (int distance = 1; distance < lanes; distance *= 2) {
    partial = reducer.Combine(partial, Shuffle(partial, threadIdx.x ^ distance));
  }
  return partial;
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_WARP_CUH_
