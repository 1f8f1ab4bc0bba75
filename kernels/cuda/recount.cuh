// The recount kernel (ops/recount.h). Each thread has a Recount in a column of shared memory, and
// the threads of an output add theirs up. When outputs are few, blocks share them too, and
// the last to finish joins what the others left.
//
// Its Reader knows the outputs by the numbers that doubts give them:
//
//   Places places() const;
//   void Fold(Recount&, int64_t doubt, Portion) const;
//   void Finish(Recount&, const Joining&, int64_t doubt) const;
//   int64_t Recorded(int64_t doubt) const;  // What its record starts with.

#ifndef TENSORREDUCE_KERNELS_CUDA_RECOUNT_CUH_
#define TENSORREDUCE_KERNELS_CUDA_RECOUNT_CUH_
#include <algorithm>
#include <span>

#include "kernels/cuda/start.cuh"
#include "kernels/ops/recount.h"
#include "kernels/plan/plan.h"

namespace tensorreduce::cuda {

// A thread takes every `lanes`-th element of one of an output's even parts.
struct Portion {
  int64_t part;
  int64_t parts;
  int lane;
  int lanes;
};

struct RecountArgs {
  // The outputs to recount, if the joining doesn't list them. With no positions, they are all,
  // from `first` on.
  int64_t first;
  int64_t count;
  const int64_t* positions;
  int64_t* records;
  int64_t max_parts;
  unsigned long long* counters;
  int64_t* parts;
  // Threads that share an output.
  int lanes;
  // Neighbouring threads take neighbouring outputs, not neighbouring elements of one.
  bool across_outputs;
};

// Gives lane 0 the sum of all lanes, whose columns lie `step` apart. The whole block calls it.
__device__ __forceinline__ void JoinLanes(int lanes, int lane, int step, Places places,
                                          Recount& total) {
  if (lanes == 1) return;
  __syncthreads();
  for (int i = lane; i < Recount::Words(places); i += lanes) {
    int64_t* const row = &total.word(i) - lane * step;
    int64_t sum = 0;
    // Each lane starts at its own column, and so in its own bank.
#pragma unroll 8
    for (int other = 0; other < lanes; ++other) sum += row[(other ^ lane) * step];
    row[0] = sum;
  }
  __syncthreads();
  total.sum.Cover(places.lowest, places.lowest + places.count);
}

template <typename Reader>
__global__ __launch_bounds__(kBlockThreads,
                             3) void RecountOutputs(const __grid_constant__ Reader reader,
                                                    const __grid_constant__ RecountArgs args,
                                                    const __grid_constant__ Joining joining) {
  AwaitEarlierKernel();
  int64_t count = args.count;
  const int64_t* positions = args.positions;
  if (joining.doubts.list != nullptr && joining.doubts.list[0] <= joining.doubts.capacity) {
    count = joining.doubts.list[0];
    positions = joining.doubts.list + 1;
  }
  if (count == 0) return;

  extern __shared__ int64_t columns[];
  const Places places = reader.places();
  const int words = Recount::Words(places);
  const int width = blockDim.x / args.lanes;
  const int slot = args.across_outputs ? threadIdx.x % width : threadIdx.x / args.lanes;
  const int lane = args.across_outputs ? threadIdx.x / width : threadIdx.x % args.lanes;
  const int step = args.across_outputs ? width : 1;
  const int64_t groups = CeilDiv(count, width);
  const int64_t parts = std::clamp<int64_t>(gridDim.x / groups, 1, args.max_parts);

#pragma unroll 1
  for (int64_t item = blockIdx.x; item < groups * parts; item += gridDim.x) {
    // Blocks that run together read the same rows.
    const int64_t group = parts > 1 ? item % groups : item;
    const int64_t part = parts > 1 ? item / groups : 0;
    const int64_t number = group * width + slot;
    int64_t position = args.first + number;
    Recount total(columns + threadIdx.x, blockDim.x, places);
    if (number < count) {
      if (positions != nullptr) position = positions[number];
      reader.Fold(total, position, {part, parts, lane, args.lanes});
    }
    JoinLanes(args.lanes, lane, step, places, total);

    if (parts > 1) {
      const auto words_of = [&](int64_t some) {
        return args.parts + (some * groups + group) * kRecountPartWords + slot * words;
      };
      if (lane == 0) {
        total.sum.Carry();
        for (int i = 0; i < words; ++i) words_of(part)[i] = total.word(i);
        __threadfence();
      }
      __syncthreads();
      if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(args.counters + group, 1) + 1 == parts))
        continue;
      __threadfence();
      total = Recount(columns + threadIdx.x, blockDim.x, places);
      for (int64_t some = lane; some < parts; some += args.lanes)
        total.Join([&](int i) { return __ldcg(words_of(some) + i); });
      JoinLanes(args.lanes, lane, step, places, total);
    }

    if (lane > 0 || number >= count) continue;
    if (args.records != nullptr) {
      total.Record(reader.Recorded(position), args.records + number * (1 + places.count));
    } else {
      reader.Finish(total, joining, position);
    }
  }
}

// What LaunchRecount is given, with what it needs to know of the layout.
struct Recounted {
  const Joining* joining;
  std::span<const int64_t> positions;
  int64_t* records;
  int64_t first;
  int64_t outputs;
  // Of an output, on average.
  int64_t elements;
  // The outputs side by side in a sector, or 0 if it has the elements of one.
  int64_t abreast;
};

template <typename Reader>
cudaError_t StartRecount(const Reader& reader, const Recounting& plan, const Recounted& what,
                         std::byte* scratch, cudaStream_t stream) {
  constexpr int kSharedBytes = 44 << 10;
  const int words = Recount::Words(reader.places());
  const int64_t threads =
      std::min<int64_t>(PowerBelow(kSharedBytes / sizeof(int64_t) / words), kBlockThreads);
  const int64_t outputs = what.joining != nullptr ? what.outputs : std::ssize(what.positions);
  const int64_t least_width =
      PowerBelow(std::min<int64_t>(what.abreast, kRecountPartWords / words));
  const int64_t lanes =
      std::min(PowerBelow(what.elements / (plan.alone ? 8 : 32)), threads / least_width);
  // Blocks that share outputs must have room to hand them all on.
  const bool fits = threads / lanes * words <= kRecountPartWords;
  const RecountArgs args{what.first,
                         outputs,
                         what.positions.data(),
                         what.records,
                         fits ? plan.max_parts : 1,
                         reinterpret_cast<unsigned long long*>(scratch + plan.counters_at),
                         reinterpret_cast<int64_t*>(scratch + plan.parts_at),
                         static_cast<int>(lanes),
                         what.abreast > 0};
  const int64_t groups = CeilDiv(outputs, threads / lanes);
  const int64_t blocks = std::min<int64_t>(
      std::min<int64_t>(groups, plan.blocks) * std::min<int64_t>(args.max_parts, plan.blocks),
      plan.blocks);
  return StartGrid(RecountOutputs<Reader>, dim3(blocks), threads, threads * words * sizeof(int64_t),
                   stream, reader, args, what.joining != nullptr ? *what.joining : Joining{});
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_RECOUNT_CUH_
