// The recount kernel (ops/recount.h). Each thread has a Recount in a column of shared memory, and
// the threads of an output add theirs up. When outputs are few, blocks share them too, and
// the last to finish joins what the others left.

#include <algorithm>
#include <bit>

#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/start.cuh"
#include "kernels/ops/recount.h"

namespace tensorreduce::cuda {
namespace {

constexpr int kSharedBytes = 44 << 10;

struct Args {
  const std::byte* input;
  int64_t offset;
  int64_t output_offset;
  // The outputs to recount, if the joining doesn't list them. With no positions, they are all.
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
  Indexer outputs;
  Indexer elements;
};

// Folds every `lanes`-th element of [next, end).
__device__ __forceinline__ void FoldElements(const Recounter& recounter, const Args& args,
                                             int64_t base, int64_t next, int64_t end,
                                             Recount& total) {
#pragma unroll 1
  for (; next < end; next += Recounter::kRun * args.lanes) {
    Recounter::Elements run = {};
    int count = 0;
#pragma unroll
    for (int i = 0; i < Recounter::kRun; ++i) {
      if (next + i * args.lanes >= end) continue;
      run.words[i] =
          recounter.Load(args.input, base + args.elements.Locate(next + i * args.lanes).offset);
      ++count;
    }
    recounter.Fold(total, run, count);
  }
}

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

__global__ __launch_bounds__(kBlockThreads,
                             3) void RecountOutputs(const __grid_constant__ Recounter recounter,
                                                    const __grid_constant__ Args args,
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
  const Places places = recounter.places();
  const int words = Recount::Words(places);
  const int width = blockDim.x / args.lanes;
  const int slot = args.across_outputs ? threadIdx.x % width : threadIdx.x / args.lanes;
  const int lane = args.across_outputs ? threadIdx.x / width : threadIdx.x % args.lanes;
  const int step = args.across_outputs ? width : 1;
  const int64_t groups = CeilDiv(count, width);
  const int64_t parts = std::clamp<int64_t>(gridDim.x / groups, 1, args.max_parts);
  const int64_t length = CeilDiv(args.elements.size(), parts);

#pragma unroll 1
  for (int64_t item = blockIdx.x; item < groups * parts; item += gridDim.x) {
    // Blocks that run together read the same rows.
    const int64_t group = parts > 1 ? item % groups : item;
    const int64_t part = parts > 1 ? item / groups : 0;
    const int64_t number = group * width + slot;
    int64_t position = args.output_offset + number;
    Recount total(columns + threadIdx.x, blockDim.x, places);
    if (number < count) {
      if (positions != nullptr) position = positions[number];
      FoldElements(recounter, args,
                   args.offset + args.outputs.Locate(position - args.output_offset).offset,
                   part * length + lane, min((part + 1) * length, args.elements.size()), total);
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
      total.Record(position, args.records + number * (1 + places.count));
    } else {
      recounter.Finish(total, joining, position);
    }
  }
}

__global__ void Clear(int64_t* counters, int count) {
  AwaitEarlierKernel();
  for (int i = threadIdx.x; i < count; i += kBlockThreads) counters[i] = 0;
}

}  // namespace

cudaError_t LaunchClear(std::span<int64_t> counters, cudaStream_t stream) {
  return StartGrid(Clear, dim3(1), kBlockThreads, 0, stream, counters.data(),
                   static_cast<int>(counters.size()));
}

cudaError_t LaunchRecount(const ReducerSpec& spec, const Recounting& plan, const std::byte* input,
                          const Joining* joining, std::span<const int64_t> positions,
                          int64_t* records, std::byte* scratch, cudaStream_t stream) {
  const Layout& layout = plan.layout;
  const Recounter recounter(spec, joining);
  const int words = Recount::Words(recounter.places());
  const int64_t threads =
      std::min<int64_t>(PowerBelow(kSharedBytes / sizeof(int64_t) / words), kBlockThreads);
  const int64_t outputs = joining != nullptr ? SizeOf(layout.kept) : std::ssize(positions);
  // Enough outputs side by side to use a whole sector of each row.
  const bool across =
      layout.kept[0].size > 1 && std::abs(layout.kept[0].stride) < layout.reduced[0].stride;
  const int64_t least_width =
      across ? PowerBelow(std::min<int64_t>(
                   {32 / SizeOf(spec.dtype), kRecountPartWords / words, layout.kept[0].size}))
             : 1;
  const int64_t lanes =
      std::min(PowerBelow(SizeOf(layout.reduced) / (plan.alone ? 8 : 32)), threads / least_width);
  const Args args{input,
                  layout.offset,
                  layout.output_offset,
                  outputs,
                  positions.data(),
                  records,
                  plan.max_parts,
                  reinterpret_cast<unsigned long long*>(scratch + plan.counters_at),
                  reinterpret_cast<int64_t*>(scratch + plan.parts_at),
                  static_cast<int>(lanes),
                  across,
                  Indexer(layout.kept),
                  Indexer(layout.reduced)};
  const int64_t groups = CeilDiv(outputs, threads / lanes);
  const int64_t blocks = std::min<int64_t>(
      std::min<int64_t>(groups, plan.blocks) * std::min<int64_t>(plan.max_parts, plan.blocks),
      plan.blocks);
  return StartGrid(RecountOutputs, dim3(blocks), threads, threads * words * sizeof(int64_t), stream,
                   recounter, args, joining != nullptr ? *joining : Joining{});
}

}  // namespace tensorreduce::cuda
