// Vectors of elements: loading them, and turning them into runs.

#ifndef TENSORREDUCE_KERNELS_CUDA_VECTOR_CUH_
#define TENSORREDUCE_KERNELS_CUDA_VECTOR_CUH_

#include <cstddef>
#include <cstdint>

#include "kernels/ops/reducer.h"
#include "kernels/plan/tuning.h"

namespace tensorreduce::cuda {

template <typename T, int N>
struct Vector {
  static constexpr int kBytes = N * sizeof(T);
  static_assert(kBytes == 4 || kBytes == 8 || kBytes == 16);
  uint32_t words[kBytes / 4];

  // From global memory that no running kernel writes, aligned to kBytes.
  __device__ __forceinline__ static Vector Load(const void* address) {
    if constexpr (kBytes == 16) {
      const uint4 v = __ldg(reinterpret_cast<const uint4*>(address));
      return {{v.x, v.y, v.z, v.w}};
    } else if constexpr (kBytes == 8) {
      const uint2 v = __ldg(reinterpret_cast<const uint2*>(address));
      return {{v.x, v.y}};
    } else {
      return {{__ldg(reinterpret_cast<const uint32_t*>(address))}};
    }
  }

  __device__ __forceinline__ WordOf<T> Word(int i) const {
    if constexpr (sizeof(T) == 8) {
      return uint64_t{words[2 * i + 1]} << 32 | words[2 * i];
    } else {
      constexpr int kPerWord = 4 / sizeof(T);
      return words[i / kPerWord] << 8 * sizeof(T) * (kPerWord - 1 - i % kPerWord);
    }
  }

  __device__ __forceinline__ Run<T, N> ToRun() const {
    Run<T, N> run;
#pragma unroll
    for (int i = 0; i < N; ++i) run.words[i] = Word(i);
    return run;
  }
};

// How many elements `address` lies past the last boundary of `bytes`.
template <typename T>
__device__ __forceinline__ int Misalignment(const T* address, int bytes) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(address)) % bytes / sizeof(T);
}

// Calls `visit(items[i], i)` for each i < count. The items shift through registers, so that the
// loop needs neither unrolling nor local memory.
template <typename Item, int N, typename Visitor>
__device__ __forceinline__ void Drain(Item (&items)[N], int count, const Visitor& visit) {
#pragma unroll 1
  for (int i = 0; i < count; ++i) {
    visit(items[0], i);
#pragma unroll
    for (int j = 0; j + 1 < N; ++j) items[j] = items[j + 1];
  }
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_VECTOR_CUH_
