// Shares the elements of any layout among threads. A block takes a part of each of a group of
// outputs, and each thread stays with one output. Parts interleave, so sorted data looks alike in
// all.

#ifndef TENSORREDUCE_KERNELS_CUDA_ORDER_WALK_CUH_
#define TENSORREDUCE_KERNELS_CUDA_ORDER_WALK_CUH_

#include <algorithm>
#include <cstdint>

#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/order/kernels.h"
#include "kernels/cuda/start.cuh"
#include "kernels/cuda/vector.cuh"
#include "kernels/order/batches.h"

namespace tensorreduce::cuda {

template <typename... Args>
cudaError_t StartBlocks(void (*kernel)(Args...), int64_t blocks, int threads, size_t shared_bytes,
                        cudaStream_t stream, const Args&... args) {
  if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
  return StartGrid(kernel, dim3(blocks), threads, shared_bytes, stream, args...);
}

inline constexpr unsigned kWholeWarp = ~0U;

template <typename Count>
__device__ __forceinline__ Count WarpTotal(Count x) {
#pragma unroll
  for (int distance = 1; distance < kWarpThreads; distance *= 2)
    x += __shfl_xor_sync(kWholeWarp, x, distance);
  return x;
}

template <typename Word>
__device__ __forceinline__ Word WarpLeast(Word x) {
#pragma unroll
  for (int distance = 1; distance < kWarpThreads; distance *= 2)
    x = min(x, __shfl_xor_sync(kWholeWarp, x, distance));
  return x;
}
#if __CUDA_ARCH__ >= 800
__device__ __forceinline__ uint32_t WarpLeast(uint32_t x) {
  return __reduce_min_sync(kWholeWarp, x);
}
#endif

struct Walk {
  Walk(const Rows& rows, int64_t most_outputs)
      : data(rows.data),
        offset(rows.layout.offset),
        output_offset(rows.layout.output_offset),
        lengths(rows.lengths),
        across(IsAcross(rows.layout)),
        vectors(rows.contiguous() && !across),
        kept(rows.layout.kept),
        reduced(rows.layout.reduced) {
    // Short outputs get few threads each. Columns are taken 32 at a time, or all of a narrow row's.
    const int64_t wanted =
        kBlockThreads / std::min<int64_t>(PowerBelow(rows.count() / 32), kBlockThreads);
    const int64_t columns = across ? std::min<int64_t>(rows.layout.kept[0].size, kWarpThreads) : 1;
    group = static_cast<int>(
        std::clamp<int64_t>(std::max(wanted, columns), 1,
                            std::min(std::max<int64_t>(most_outputs, 1), rows.outputs())));
    if (group < std::max(wanted, columns))
      group = static_cast<int>(group == rows.outputs() ? group : PowerBelow(group));
    lanes = kBlockThreads / group;
    groups = CeilDiv(rows.outputs(), group);
  }

  // Enough parts for two whole waves of blocks, of at least `least` elements and fewer than 2^31.
  template <typename Kernel>
  void FillDevice(Kernel kernel, size_t shared_bytes, int64_t count, int64_t least,
                  const Machine& machine) {
    int resident = 1;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, kBlockThreads, shared_bytes);
    const int64_t slots = int64_t{resident} * machine.multiprocessors;
    parts = std::min((groups <= slots / 4 ? 2 : 8) * slots / groups,
                     count / std::max<int64_t>(least, 32 * lanes));
    parts = std::max(parts, 1 + (count >> 30));
  }
  int64_t blocks() const { return groups * parts; }

  const std::byte* data;
  int64_t offset;
  int64_t output_offset;
  const int64_t* lengths;
  // Neighbouring threads take neighbouring outputs.
  bool across;
  bool vectors;
  // A block's outputs, and the threads of each.
  int group;
  int lanes;
  int64_t groups;
  int64_t parts = 1;
  Indexer kept;
  Indexer reduced;
};

// One thread's place in a walk.
class Walker {
 public:
  __device__ __forceinline__ explicit Walker(const Walk& walk) : walk_(walk) {
    const auto groups = static_cast<unsigned>(walk.groups);
    member = walk.across ? threadIdx.x % walk.group : threadIdx.x / walk.lanes;
    lane = walk.across ? threadIdx.x / walk.group : threadIdx.x % walk.lanes;
    part_ = blockIdx.x / groups;
    first_output = int64_t{blockIdx.x - part_ * groups} * walk.group;
    active = member < walk.group && lane < walk.lanes && output() < walk.kept.size();
    const Place place = walk.kept.Locate(active ? output() : 0);
    offset_ = walk.offset + place.offset;
    position = walk.output_offset + place.step;
  }

  __device__ int64_t output() const { return first_output + member; }
  template <typename Reader>
  __device__ __forceinline__ auto WordAt(const Reader& reader, int64_t number) const {
    return reader.Load(walk_.data, offset_ + walk_.reduced.Locate(number).offset);
  }

  // Calls `visit(word)` on this thread's elements.
  template <typename Reader, typename Visitor>
  __device__ __forceinline__ void ForEach(const Reader& reader, const Visitor& visit) const {
    if (!active) return;
    const int64_t count = walk_.lengths != nullptr ? walk_.lengths[output()] : walk_.reduced.size();
    if constexpr (Reader::kPlain) {
      if (walk_.vectors) return ForEachInVectors(reader, count, visit);
      if (walk_.reduced.is_linear()) {
        const auto* const first =
            reinterpret_cast<const typename Reader::Raw*>(walk_.data) + offset_;
        const int64_t stride = walk_.reduced.outermost().stride;
        return InBatches<8>(count, first, stride,
                            [&](auto raw) { visit(reader.Clean(ToWord(raw))); });
      }
    }
    constexpr int kLoads = Reader::kPlain ? 4 : 1;
#pragma unroll 1
    for (int64_t first = Start(kLoads); first < count; first += Jump(kLoads)) {
      // All offsets are found first, so that the loads start together.
      int64_t at[kLoads];
      typename Reader::Word words[kLoads];
      int loaded = 0;
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        loaded += first + i * walk_.lanes < count ? 1 : 0;
        at[i] = walk_.reduced.Locate(min(first + i * walk_.lanes, count - 1)).offset;
      }
#pragma unroll
      for (int i = 0; i < kLoads; ++i) words[i] = reader.Load(walk_.data, offset_ + at[i]);
      Drain(words, loaded, [&](auto word, int) { visit(word); });
    }
  }

  // Its output's number within the group, and its own among that output's threads.
  int member;
  int lane;
  bool active;
  int64_t first_output;
  // Its output's, by the layout's steps.
  int64_t position;

 private:
  __device__ int64_t Start(int loads) const { return int64_t{part_} * walk_.lanes * loads + lane; }
  __device__ int64_t Jump(int loads) const { return walk_.parts * walk_.lanes * loads; }

  template <int kLoads, typename Item, typename Visitor>
  __device__ __forceinline__ void InBatches(int64_t count, const Item* items, int64_t stride,
                                            const Visitor& visit) const {
    const int64_t near = walk_.lanes * stride;
    const int64_t jump = Jump(kLoads);
    int64_t left = count - Start(kLoads);
    items += Start(kLoads) * stride;
#pragma unroll 1
    for (; left > (kLoads - 1) * walk_.lanes; left -= jump, items += jump * stride) {
      Item loaded[kLoads];
#pragma unroll
      for (int i = 0; i < kLoads; ++i) loaded[i] = items[i * near];
#pragma unroll
      for (const Item item : loaded) visit(item);
    }
#pragma unroll 1
    for (; left > 0; left -= walk_.lanes, items += near) visit(Item(*items));
  }

  template <typename Reader, typename Visitor>
  __device__ __forceinline__ void ForEachInVectors(const Reader& reader, int64_t count,
                                                   const Visitor& visit) const {
    using Raw = typename Reader::Raw;
    constexpr int kEach = kVectorBytes / sizeof(Raw);
    const Raw* const row = reinterpret_cast<const Raw*>(walk_.data) + offset_;
    const int head = min(int64_t{-Misalignment(row, kVectorBytes) & (kEach - 1)}, count);
    const int64_t vectors = (count - head) / kEach;
    InBatches<sizeof(Raw) == 1 ? 2 : 4>(
        vectors, reinterpret_cast<const uint4*>(row + head), 1, [&](uint4 bits) {
          const Vector<Raw, kEach> vector = {{bits.x, bits.y, bits.z, bits.w}};
#pragma unroll
          for (int i = 0; i < kEach; ++i) visit(reader.Clean(vector.Word(i)));
        });
    const int ends = part_ == 0 ? count - vectors * kEach : 0;
#pragma unroll 1
    for (int i = lane; i < ends; i += walk_.lanes)
      visit(reader.Clean(ToWord(row[i < head ? i : i + vectors * kEach])));
  }

  const Walk& walk_;
  unsigned part_;
  int64_t offset_;
};

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_ORDER_WALK_CUH_
