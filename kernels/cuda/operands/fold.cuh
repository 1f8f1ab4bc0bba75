// The kernels that walk the outputs (operands/walk.h), for any folder and any reader. A reader
// loads a pack of neighbouring elements, and later takes them one by one:
//
//   struct Reader {
//     static constexpr int kWidth, kLoads, kBlocks;
//     struct Pack;
//     Pack Load(const Offsets& first, const Steps&, int i) const;  // i steps from the first.
//     bool Take(const Pack&, int i, Misfit*, Taken&) const;
//     // If kWidth > 1: Take<true> then needs no checks.
//     bool IsPlain(const Pack&) const;
//     Loader loader;
//   };

#ifndef TENSORREDUCE_KERNELS_CUDA_OPERANDS_FOLD_CUH_
#define TENSORREDUCE_KERNELS_CUDA_OPERANDS_FOLD_CUH_
#include <bit>
#include <type_traits>

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/operands/kernels.h"
#include "kernels/operands/folders.h"

namespace tensorreduce::cuda {

// In bytes. An address is then one multiplication away, where Offsets take dozens of instructions.
using Steps = ByRole<int32_t>;

// The dim along which all elements of an output lie, if there is one whose steps fit.
struct Track {
  Track(const Walk& walk, const Loader& loader) {
    const bool sorted = walk.grouping == Walk::Groups::kSorted;
    const Walk::Range& range = sorted ? walk.listed : walk.reduced;
    exists = range.rank == 1 && walk.listed.rank + walk.reduced.rank == 1;
    if (exists) stride = walk.dims[range.first].stride;
    for (int role = 0; role < kRoles; ++role) {
      steps[role] = static_cast<int32_t>(stride.of[role] * loader.bytes[role]);
      exists = exists && steps[role] == stride.of[role] * loader.bytes[role];
    }
  }

  bool exists;
  Offsets stride;
  Steps steps;
};

struct FoldArgs {
  Track track;
  // It fills the slots, and otherwise finishes the outputs.
  bool of_chunks;
  bool across;
  int log_lanes;
  // Slots or segments, times the kept positions.
  int64_t items;
  // Between the outputs of a pack.
  int64_t column_step;
  std::byte* slots;
};

// Folds every `lanes`-th pack of a stretch, from `lane` on.
template <typename F, typename Reader, int kColumns>
__device__ __forceinline__ void FoldPacks(const F& folder, const Reader& reader, const Walk& walk,
                                          const Track& track, Offsets first, Stretch stretch,
                                          int lane, int lanes, Misfit* misfit,
                                          typename F::Partial (&partials)[kColumns]) {
  const int length = static_cast<int>(stretch.end - stretch.begin);
  if (lane >= length) return;
  const auto fold = [&]<int kLoads>(int next, const typename Reader::Pack(&packs)[kLoads],
                                    const int64_t (&indices)[kLoads]) {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (next + i * lanes >= length) break;
      if constexpr (Reader::kWidth > 1) {
        if (reader.IsPlain(packs[i])) {
#pragma unroll
          for (int c = 0; c < Reader::kWidth; ++c) {
            Taken taken;
            reader.template Take<true>(packs[i], c, misfit, taken);
            folder.Add(partials[c % kColumns], taken, indices[i]);
          }
          continue;
        }
      }
#pragma unroll
      for (int c = 0; c < Reader::kWidth; ++c) {
        if (Taken taken; reader.Take(packs[i], c, misfit, taken))
          folder.Add(partials[c % kColumns], taken, indices[i]);
      }
    }
  };

  if (!track.exists) {
    constexpr int kLoads = 4;
#pragma unroll 1
    for (int next = lane; next < length; next += kLoads * lanes) {
      const auto element = [&](int i) { return stretch.begin + min(next + i * lanes, length - 1); };
      typename Reader::Pack packs[kLoads];
      int64_t indices[kLoads];
      uint32_t members[kLoads];
#pragma unroll
      for (int i = 0; i < kLoads; ++i) members[i] = walk.Member(element(i));
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const Offsets at = walk.Element(first, element(i), members[i]);
        packs[i] = reader.Load(at, {}, 0);
        indices[i] = at.step;
      }
      fold(next, packs, indices);
    }
    return;
  }

  constexpr int kLoads = Reader::kLoads;
  const bool sorted = walk.grouping == Walk::Groups::kSorted;
  first.step = walk.index_offset;
  if (!sorted) first.Advance(track.stride, stretch.begin);
  const uint32_t* const order = walk.order + stretch.begin;
  int members[kLoads];
  // Those of the next turn are on their way together with this turn's packs.
  const auto find = [&](int next) {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      members[i] = min(next + i * lanes, length - 1);
      if (sorted) members[i] = __ldg(order + members[i]);
    }
  };
  find(lane);
#pragma unroll 1
  for (int next = lane; next < length; next += kLoads * lanes) {
    typename Reader::Pack packs[kLoads];
    int64_t indices[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      packs[i] = reader.Load(first, track.steps, members[i]);
      indices[i] = first.step + members[i] * track.stride.step;
    }
    find(next + kLoads * lanes);
    fold(next, packs, indices);
  }
}

// Gives lane 0 the total of its output's lanes, which lie `width` threads apart.
template <typename F>
__device__ __forceinline__ typename F::Partial JoinAcross(const F& folder,
                                                          typename F::Partial partial, int lanes) {
  __shared__ typename F::Partial shared[kBlockThreads];
  const int width = kBlockThreads / lanes;
#pragma unroll 1
  for (int half = lanes / 2; half > 0; half /= 2) {
    shared[threadIdx.x] = partial;
    __syncthreads();
    if (threadIdx.x < half * width)
      partial = folder.Combine(partial, shared[threadIdx.x + half * width]);
    __syncthreads();
  }
  return partial;
}

template <typename F, typename Reader, int kColumns>
__global__ __launch_bounds__(kBlockThreads, Reader::kBlocks) void FoldOutputs(
    const __grid_constant__ F folder, const __grid_constant__ Reader reader,
    const __grid_constant__ Walk walk, const __grid_constant__ FoldArgs args,
    const __grid_constant__ Joining joining) {
  using Partial = typename F::Partial;
  AwaitEarlierKernel();
  const int lanes = 1 << args.log_lanes;
  const int width = kBlockThreads >> args.log_lanes;
  const int lane = args.across ? threadIdx.x / width : threadIdx.x & (lanes - 1);
  const int64_t item = int64_t{blockIdx.x} * width +
                       (args.across ? threadIdx.x & (width - 1) : threadIdx.x >> args.log_lanes);
  const int64_t unit = walk.kept.size.Quotient(item);
  const int64_t kept = item - unit * walk.kept.size.value();
  Partial* const slots = reinterpret_cast<Partial*>(args.slots);

  Partial partials[kColumns];
#pragma unroll
  for (Partial& partial : partials) partial = folder.Identity();
  Stretch stretch = {};
  if (item < args.items) stretch = args.of_chunks ? walk.Part(unit) : walk.Whole(unit);
  const bool empty = stretch.begin == stretch.end;
  if (args.of_chunks && __syncthreads_and(empty)) return;
  const Offsets output = walk.Output(stretch.segment, kept);

  if (!args.of_chunks && !empty && walk.IsLong(stretch)) {
    const int64_t last = walk.chunk.Quotient(stretch.end - 1);
#pragma unroll 1
    for (int64_t chunk = walk.chunk.Quotient(stretch.begin) + lane; chunk <= last; chunk += lanes) {
      const Partial* const slot =
          slots + (walk.SlotOf(stretch, chunk) * walk.kept.size.value() + kept) * kColumns;
#pragma unroll
      for (int c = 0; c < kColumns; ++c) partials[c] = folder.Combine(partials[c], slot[c]);
    }
  } else {
    FoldPacks(folder, reader, walk, args.track, output, stretch, lane, lanes, joining.misfit,
              partials);
  }

  if (args.across) {
#pragma unroll
    for (Partial& partial : partials) partial = JoinAcross(folder, partial, lanes);
  } else if constexpr (kColumns == 1) {
    partials[0] = BlockReduce(folder, partials[0], lanes);
  }
  if (lane != 0 || item >= args.items) return;
#pragma unroll
  for (int c = 0; c < kColumns; ++c) {
    if (args.of_chunks) {
      slots[item * kColumns + c] = partials[c];
    } else if (!folder.Finish(partials[c], joining, output.step + c * args.column_step)) {
      joining.doubts.Add(item * kColumns + c);
    }
  }
}

// Calls `use(group, taken, index)` for this thread's share of a filtered chunk.
template <typename Reader, typename Use>
__device__ __forceinline__ void ReadLabelled(const Reader& reader, const Walk& walk,
                                             const Track& track, int64_t chunk, int64_t kept,
                                             Misfit* misfit, const Use& use) {
  constexpr int kLoads = Reader::kLoads;
  const Loader& loader = reader.loader;
  const int64_t begin = chunk * walk.chunk.value();
  const int length = static_cast<int>(min(walk.chunk.value(), walk.reduced.size.value() - begin));
  Offsets first = walk.Output(0, kept);
  first.step = walk.index_offset;
  if (!track.exists || loader.bins > 0) {
#pragma unroll 1
    for (int i = threadIdx.x; i < length; i += kBlockThreads) {
      const Offsets at = walk.Element(first, begin + i, 0);
      const typename Reader::Pack pack = reader.Load(at, {}, 0);
      // Histograms come by the reader of any dtype alone.
      const int group = std::is_same_v<typename Reader::Pack, Loader::Words>
                            ? loader.Group(at, misfit)
                            : loader.Group(loader.Load(kBy, at.of[kBy]), misfit);
      if (Taken taken; group >= 0 && reader.Take(pack, 0, misfit, taken))
        use(group, taken, at.step);
    }
    return;
  }

  first.Advance(track.stride, begin);
  const std::byte* const first_label = loader.data[kBy] + first.of[kBy] * loader.bytes[kBy];
  // Any word below this is its own group, whether its dtype has a sign or not.
  const uint64_t plain =
      min(static_cast<uint64_t>(loader.groups), uint64_t{1} << 8 * loader.bytes[kBy] - 1);
#pragma unroll 1
  for (int next = threadIdx.x; next < length; next += kLoads * kBlockThreads) {
    const auto element = [&](int i) { return min(next + i * kBlockThreads, length - 1); };
    typename Reader::Pack packs[kLoads];
    uint64_t labels[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) packs[i] = reader.Load(first, track.steps, element(i));
    const auto load = [&]<typename Word>(Word) {
#pragma unroll
      for (int i = 0; i < kLoads; ++i)
        labels[i] = __ldg(
            reinterpret_cast<const Word*>(first_label + int64_t{element(i)} * track.steps[kBy]));
    };
    loader.bytes[kBy] == 4   ? load(uint32_t{})
    : loader.bytes[kBy] == 8 ? load(uint64_t{})
    : loader.bytes[kBy] == 2 ? load(uint16_t{})
                             : load(uint8_t{});
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (next + i * kBlockThreads >= length) break;
      int group = static_cast<int>(labels[i]);
      if (labels[i] >= plain) [[unlikely]] {
        group = loader.Group(labels[i], misfit);
        if (group < 0) continue;
      }
      if (Taken taken; reader.Take(packs[i], 0, misfit, taken))
        use(group, taken, first.step + element(i) * track.stride.step);
    }
  }
}

// Fills the slots of a filtered chunk. Each thread has a partial of every group, in a column of
// shared memory.
template <typename F, typename Reader>
__global__ __launch_bounds__(kBlockThreads,
                             Reader::kBlocks) void FoldGroups(const __grid_constant__ F folder,
                                                              const __grid_constant__ Reader reader,
                                                              const __grid_constant__ Walk walk,
                                                              const __grid_constant__ Track track,
                                                              std::byte* slots, Misfit* misfit) {
  using Partial = typename F::Partial;
  using Column = std::array<uint64_t, sizeof(Partial) / 8>;
  constexpr int kWords = sizeof(Partial) / 8;
  extern __shared__ uint64_t columns[];
  const auto get = [&](int group, int thread) {
    Column words;
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      words[i] = columns[(group * kWords + i) * kBlockThreads + thread];
    return std::bit_cast<Partial>(words);
  };
  const auto set = [&](int group, Partial partial) {
    Column words = {};
    memcpy(words.data(), &partial, sizeof partial);
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      columns[(group * kWords + i) * kBlockThreads + threadIdx.x] = words[i];
  };
  const int groups = static_cast<int>(walk.segments);
  for (int group = 0; group < groups; ++group) set(group, folder.Identity());
  AwaitEarlierKernel();

  const int64_t chunk = walk.kept.size.Quotient(blockIdx.x);
  const int64_t kept = blockIdx.x - chunk * walk.kept.size.value();
  ReadLabelled(reader, walk, track, chunk, kept, misfit,
               [&](int group, const Taken& taken, int64_t index) {
                 Partial partial = get(group, threadIdx.x);
                 folder.Add(partial, taken, index);
                 set(group, partial);
               });
  __syncthreads();

  const int lane = threadIdx.x % kWarpThreads;
#pragma unroll 1
  for (int group = threadIdx.x / kWarpThreads; group < groups;
       group += kBlockThreads / kWarpThreads) {
    Partial partial = get(group, lane);
#pragma unroll 1
    for (int thread = lane + kWarpThreads; thread < kBlockThreads; thread += kWarpThreads)
      partial = folder.Combine(partial, get(group, thread));
    partial = WarpReduce(folder, partial, kWarpThreads);
    if (lane == 0)
      reinterpret_cast<Partial*>(slots)[(chunk * groups + group) * walk.kept.size.value() + kept] =
          partial;
  }
}

template <int kColumns, typename F, typename Reader>
cudaError_t StartFold(const F& folder, const Reader& reader, const OperandLaunch& launch,
                      const Joining& joining) {
  static_assert(sizeof(typename F::Partial) <= kMaxFolderBytes &&
                sizeof(typename F::Partial) % 8 == 0);
  const OperandPlan& plan = launch.plan;
  const Walk walk = launch.Ready(plan.packed);
  FoldArgs args = {.track = {walk, launch.loader},
                   .across = plan.across,
                   .log_lanes = std::countr_zero(static_cast<unsigned>(plan.lanes)),
                   .column_step = plan.walk.dims[0].stride.step,
                   .slots = launch.scratch + plan.slots_at};
  const auto start = [&](bool of_chunks, int64_t units) {
    args.of_chunks = of_chunks;
    args.items = units * walk.kept.size.value();
    return Start(FoldOutputs<F, Reader, kColumns>, CeilDiv(args.items, kBlockThreads / plan.lanes),
                 {}, 0, launch.stream, folder, reader, walk, args, joining);
  };
  cudaError_t error = cudaSuccess;
  if (walk.grouping != Walk::Groups::kFiltered) {
    if (walk.chunks > 0) error = start(true, walk.chunks * walk.slots_per_chunk());
  } else if constexpr (Reader::kWidth == 1) {
    const int bytes = static_cast<int>(walk.segments * sizeof(typename F::Partial)) * kBlockThreads;
    int device = 0;
    int most = 0;
    // Always the most, as other threads may be launching it too.
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    cudaFuncSetAttribute(FoldGroups<F, Reader>, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
    error = Start(FoldGroups<F, Reader>, walk.chunks * walk.kept.size.value(), {}, bytes,
                  launch.stream, folder, reader, walk, args.track, args.slots, joining.misfit);
  }
  return error != cudaSuccess ? error : start(false, walk.segments);
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_OPERANDS_FOLD_CUH_
