// Block-level primitives.

#ifndef TENSORREDUCE_KERNELS_CUDA_BLOCK_CUH_
#define TENSORREDUCE_KERNELS_CUDA_BLOCK_CUH_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/cuda/launch.h"
#include "kernels/cuda/start.cuh"
#include "kernels/cuda/warp.cuh"
#include "kernels/plan/tuning.h"

namespace tensorreduce::cuda {

// `blocks`, or as many as this architecture's multiprocessors hold.
constexpr int Resident(int blocks) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  return std::min(blocks, 1024 / kBlockThreads);
#else
  return blocks;
#endif
}

// Combines each group of `lanes` neighbouring threads, a power of two, in a fixed order. The
// group's first thread gets the total. Every thread of the block must call it, once.
template <typename R>
__device__ __forceinline__ typename R::Partial BlockReduce(const R& reducer,
                                                           typename R::Partial partial, int lanes) {
  constexpr int kWarps = kBlockThreads / kWarpThreads;
  __shared__ typename R::Partial of_warp[kWarps];
  partial = WarpReduce(reducer, partial, min(lanes, kWarpThreads));
  if (lanes <= kWarpThreads) return partial;
  const int warp = threadIdx.x / kWarpThreads;
  const int lane = threadIdx.x % kWarpThreads;
  if (lane == 0) of_warp[warp] = partial;
  __syncthreads();
  if (threadIdx.x % lanes >= kWarpThreads) return partial;
  return WarpReduce(reducer, of_warp[(warp + lane) % kWarps], lanes / kWarpThreads);
}

// Where a pass writes. blockIdx.y counts the pieces of a run, and blockIdx.z the groups of
// segments.
class Output {
 public:
  explicit Output(const Launch& launch)
      : data_(launch.output),
        offset_(launch.pass.layout.output_offset),
        split_step_(SizeOf(launch.pass.layout.kept)),
        partials_(launch.sink == Sink::kPartials),
        doubts_(launch.joining != nullptr ? launch.joining->doubts : Doubts{}),
        counters_(launch.counters.data()),
        counter_count_(static_cast<int>(launch.counters.size())) {}

  // Every thread calls this first.
  __device__ __forceinline__ void Begin() const {
    AwaitEarlierKernel();
    if ((blockIdx.x | blockIdx.y | blockIdx.z) != 0) return;
#pragma unroll 1
    for (int i = threadIdx.x; i < counter_count_; i += kBlockThreads) counters_[i] = 0;
  }

  // The position of this block's output 0.
  __device__ int64_t origin() const {
    return offset_ + (blockIdx.z * gridDim.y + blockIdx.y) * split_step_;
  }

  // Requires Sink::kResults.
  template <typename R>
  __device__ __forceinline__ void Finish(const R& reducer, int64_t position,
                                         const typename R::Partial& partial) const {
    WriteResult(reducer, partial, reinterpret_cast<typename R::Result*>(data_), position, doubts_);
  }

  template <typename R>
  __device__ __forceinline__ void Write(const R& reducer, int64_t position,
                                        const typename R::Partial& partial) const {
    if (partials_) {
      reinterpret_cast<typename R::Partial*>(data_)[position] = partial;
    } else {
      Finish(reducer, position, partial);
    }
  }

 private:
  std::byte* data_;
  int64_t offset_;
  int64_t split_step_;
  bool partials_;
  Doubts doubts_;
  int64_t* counters_;
  int counter_count_;
};

// Launches `blocks` blocks for each part of the split.
template <typename... Args>
cudaError_t Start(void (*kernel)(Args...), int64_t blocks, const Split& split, int64_t shared_bytes,
                  cudaStream_t stream, const Args&... args) {
  if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
  return StartGrid(kernel, dim3(blocks, split.runs, split.segments), kBlockThreads, shared_bytes,
                   stream, args...);
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_BLOCK_CUH_
