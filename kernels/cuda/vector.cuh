// Vectors of elements: loading them, and turning them into runs.

#ifndef TENSORREDUCE_KERNELS_CUDA_VECTOR_CUH_
#define TENSORREDUCE_KERNELS_CUDA_VECTOR_CUH_

#include <cstddef>
#include <cstdint>

#include "kernels/ops/reducer.h"
#include "kernels/plan/layout.h"
#include "kernels/plan/tuning.h"

namespace tensorreduce::cuda {

// The bytes that a pass may read: from its first element in memory to the end of its last. An
// aligned vector that holds either of those can reach outside.
struct Bounds {
  Bounds(const std::byte* input, const Layout& layout, int element_bytes)
      : begin(input + layout.offset * element_bytes), end(begin + element_bytes) {
    for (const Dims* dims : {&layout.kept, &layout.reduced}) {
      for (const Dim& dim : *dims)
        (dim.stride < 0 ? begin : end) += (dim.size - 1) * dim.stride * element_bytes;
    }
  }

  __device__ __forceinline__ bool Hold(const void* address, int64_t bytes) const {
    const auto* const first = static_cast<const std::byte*>(address);
    return first >= begin && first + bytes <= end;
  }

  const std::byte* begin;
  const std::byte* end;
};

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

  // The same a byte at a time, with zeros for those outside `bounds`.
  __device__ __forceinline__ static Vector LoadWithin(const std::byte* address, Bounds bounds) {
    Vector vector = {};
#pragma unroll 1
    for (int at = 0; at < kBytes; ++at) {
      const uint32_t byte = bounds.Hold(address + at, 1) ? static_cast<uint8_t>(address[at]) : 0;
#pragma unroll
      for (int i = 0; i < kBytes / 4; ++i) {
        vector.words[i] =
            __funnelshift_r(vector.words[i], i + 1 < kBytes / 4 ? vector.words[i + 1] : byte, 8);
      }
    }
    return vector;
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
