// The tiles kernel, for short reductions. A block copies many of them to shared memory as aligned
// vectors, whatever their length and alignment, and then gives each to a thread or a few.

#include <cuda_pipeline_primitives.h>

#include <bit>

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/vector.cuh"
#include "kernels/ops/families.h"

namespace tensorreduce::cuda {
namespace {

using Piece = TilesShape::Piece;

// A dim in shared memory.
struct StagedDim {
  int size;
  int pitch;
  int64_t step;
};

struct Args {
  const std::byte* input;
  Bounds bounds;
  Output output;
  int64_t offset;
  int64_t index_offset;
  TilesShape shape;
  Dim slabs;
  // For Piece::kSlab, `size` is the most that a tile has.
  Dim pieces;
  int slab_pitch;
  StagedDim inner;
  // A whole piece of the run, which is `run_size` long.
  StagedDim run;
  int run_size;
  StagedDim segments;
  // An output's threads share out either the run or the segments.
  int run_lanes;
  int segment_lanes;
  int log_lanes;
  // Threads that copy one piece.
  int log_copiers;
  // 2^31 / inner.size, rounded up: divides the small numbers of a tile's outputs exactly.
  uint32_t inner_reciprocal;
  // Every run starts on a vector's boundary.
  bool aligned;
  bool tiny;
  unsigned tiles;
  Indexer outer;
};

// Copies the vectors that cover each piece. Piece p starts at staged + p * pitch, which is as far
// off alignment as its source.
template <typename T>
__device__ __forceinline__ void Stage(const Args& args, const T* source, int slabs, int extent,
                                      T* staged) {
  constexpr int kVector = kVectorBytes / sizeof(T);
  const bool by_slab = args.shape.piece == Piece::kSlab;
  const int pieces = by_slab ? slabs : args.pieces.size;
  const int length = (by_slab ? 0 : (slabs - 1) * args.slab_pitch) + extent;
  const int copiers = 1 << args.log_copiers;
  const auto for_each_vector = [&](const auto& copy) {
#pragma unroll 1
    for (int p = threadIdx.x >> args.log_copiers; p < pieces;
         p += kBlockThreads >> args.log_copiers) {
      const T* from = source + p * args.pieces.stride;
      T* to = staged + p * args.shape.pitch;
#pragma unroll 1
      for (int i = (threadIdx.x & (copiers - 1)) * kVector - Misalignment(from, kVectorBytes);
           i < length; i += copiers * kVector) {
        copy(to + i, from + i);
      }
    }
  };
  const T* const first = source - Misalignment(source, kVectorBytes);
  const T* const last = source + (pieces - 1) * args.pieces.stride + length - 1;
  if (args.bounds.Hold(first,
                       (last - Misalignment(last, kVectorBytes) + kVector - first) * sizeof(T))) {
    for_each_vector([](T* to, const T* from) { __pipeline_memcpy_async(to, from, kVectorBytes); });
  } else {
    for_each_vector([&](T* to, const T* from) {
      using Loaded = Vector<T, kVector>;
      if (args.bounds.Hold(from, kVectorBytes))
        return __pipeline_memcpy_async(to, from, kVectorBytes);
      *reinterpret_cast<Loaded*>(to) =
          Loaded::LoadWithin(reinterpret_cast<const std::byte*>(from), args.bounds);
    });
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

// The vector that starts at element `at`, aligned or not.
template <typename T>
__device__ __forceinline__ auto ReadVector(const uint4* shared, unsigned at, bool aligned) {
  using Loaded = Vector<T, kVectorBytes / sizeof(T)>;
  const unsigned byte = at * sizeof(T);
  if (aligned) {
    const uint4 v = shared[byte / kVectorBytes];
    return Loaded{{v.x, v.y, v.z, v.w}};
  }
  const uint32_t* words = reinterpret_cast<const uint32_t*>(shared) + byte / 4;
  Loaded vector;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    vector.words[i] = sizeof(T) >= 4 ? words[i] : __funnelshift_r(words[i], words[i + 1], byte * 8);
  }
  return vector;
}

// Folds N elements that lie `pitch` apart, and moves past them.
template <int N, typename R>
__device__ __forceinline__ void FoldSpaced(const R& reducer, const typename R::Element*& next,
                                           int pitch, Position& at, typename R::Partial& partial) {
  Run<typename R::Element, N> run;
#pragma unroll
  for (int i = 0; i < N; ++i, next += pitch) run.words[i] = ToWord(*next);
  reducer.Fold(partial, run, at);
  at.index += N * at.step;
}

// Folds this lane's share of the run that starts at element `start`. Its first `in_vectors`
// elements are read as vectors, and `spaced` of the rest fall to this lane.
template <typename R>
__device__ __forceinline__ void FoldRun(const R& reducer, const Args& args, const uint4* shared,
                                        int start, int64_t index, int lane, int in_vectors,
                                        int spaced, typename R::Partial& partial) {
  using T = typename R::Element;
  constexpr int kVector = kVectorBytes / sizeof(T);
  const int64_t step = args.run.step;
#pragma unroll 1
  for (int i = lane * kVector; i < in_vectors; i += args.run_lanes * kVector) {
    reducer.Fold(partial, ReadVector<T>(shared, start + i, args.aligned).ToRun(),
                 {index + i * step, step});
  }
  if (spaced == 0) return;
  const T* next = reinterpret_cast<const T*>(shared) + start + (in_vectors + lane) * args.run.pitch;
  const int pitch = args.run_lanes * args.run.pitch;
  Position at = {index + (in_vectors + lane) * step, args.run_lanes * step};
#pragma unroll 1
  for (; spaced >= 8; spaced -= 8) FoldSpaced<8>(reducer, next, pitch, at, partial);
#pragma unroll 1
  for (; spaced > 0; --spaced) FoldSpaced<1>(reducer, next, pitch, at, partial);
}

// Where an output of the tile starts in shared memory, and where it goes, relative to the first.
struct Local {
  int start;
  int output;
};

__device__ __forceinline__ Local LocateOutput(const Args& args, int i) {
  const int slab = __umulhi(2 * i, args.inner_reciprocal);
  const int column = i - slab * args.inner.size;
  return {slab * args.slab_pitch + column * args.inner.pitch,
          slab * static_cast<int>(args.slabs.step) + column * static_cast<int>(args.inner.step)};
}

// Runs of a few elements leave only some tens of instructions for each output, so they get a loop
// with one thread to an output, and no vectors, segments or shuffles.
template <typename R>
__device__ __forceinline__ void ReduceTiny(const R& reducer, const Args& args,
                                           const typename R::Element* tile, int outputs,
                                           int64_t output) {
#pragma unroll 1
  for (int i = threadIdx.x; i < outputs; i += kBlockThreads) {
    const Local local = LocateOutput(args, i);
    const typename R::Element* next = tile + local.start;
    Position at = {args.index_offset, args.run.step};
    typename R::Partial partial = reducer.Identity();
#pragma unroll 1
    for (int left = args.run.size; left >= 4; left -= 4)
      FoldSpaced<4>(reducer, next, args.run.pitch, at, partial);
    if ((args.run.size & 2) != 0) FoldSpaced<2>(reducer, next, args.run.pitch, at, partial);
    if ((args.run.size & 1) != 0) FoldSpaced<1>(reducer, next, args.run.pitch, at, partial);
    args.output.Finish(reducer, output + local.output, partial);
  }
}

template <typename R>
__device__ __forceinline__ void ReduceShort(const R& reducer, const Args& args, const uint4* shared,
                                            int origin, int size, int64_t index, int outputs,
                                            int64_t output) {
  constexpr int kVector = kVectorBytes / sizeof(typename R::Element);
  const int lane = threadIdx.x & (args.shape.lanes - 1);
  const int run_lane = lane & (args.run_lanes - 1);
  const int in_vectors = args.run.pitch == 1 ? size & -kVector : 0;
  const int spaced =
      (size - in_vectors - run_lane + args.run_lanes - 1) >> (__ffs(args.run_lanes) - 1);
  // Whole warps stay in the loop, for the shuffles; threads past the end repeat the last output.
  const int end = outputs + (threadIdx.x % kWarpThreads >> args.log_lanes);
#pragma unroll 1
  for (int i = threadIdx.x >> args.log_lanes; i < end; i += kBlockThreads >> args.log_lanes) {
    const Local local = LocateOutput(args, min(i, outputs - 1));
    typename R::Partial partial = reducer.Identity();
    int segment = lane - run_lane;
#pragma unroll 1
    do {
      FoldRun(reducer, args, shared, origin + local.start + segment * args.segments.pitch,
              index + segment * args.segments.step, run_lane, in_vectors, spaced, partial);
      segment += args.segment_lanes;
    } while (segment < args.segments.size);
    partial = WarpReduce(reducer, partial, args.shape.lanes);
    if (lane == 0 && i < outputs) args.output.Write(reducer, output + local.output, partial);
  }
}

template <typename R>
__global__ __launch_bounds__(kBlockThreads,
                             Resident(kTileBlocks)) void Tiles(const __grid_constant__ R reducer,
                                                               const __grid_constant__ Args args) {
  using T = typename R::Element;
  extern __shared__ uint4 shared[];
  const int64_t first_slab = int64_t{blockIdx.x % args.tiles} * args.shape.slabs;
  const Place outer = args.outer.Locate(blockIdx.x / args.tiles);
  const int slabs = min(int64_t{args.shape.slabs}, args.slabs.size - first_slab);
  // A run is only cut where it is staged as it lies, so that its pitch is its stride.
  const int skipped = blockIdx.y * args.run.size;
  const int size = min(args.run.size, args.run_size - skipped);
  const T* source = reinterpret_cast<const T*>(args.input) + args.offset + outer.offset +
                    first_slab * args.slabs.stride + skipped * args.run.pitch;
  const int origin = Misalignment(source, kVectorBytes);
  Stage(args, source, slabs, args.shape.extent - (args.run.size - size) * args.run.pitch,
        reinterpret_cast<T*>(shared) + origin);

  const int64_t output = args.output.origin() + outer.step + first_slab * args.slabs.step;
  if (args.tiny) {
    ReduceTiny(reducer, args, reinterpret_cast<const T*>(shared) + origin, slabs * args.inner.size,
               output);
  } else {
    ReduceShort(reducer, args, shared, origin, size, args.index_offset + skipped * args.run.step,
                slabs * args.inner.size, output);
  }
}

Args MakeArgs(const Launch& launch) {
  const Layout& layout = launch.pass.layout;
  const auto& shape = std::get<TilesShape>(launch.pass.shape);
  const int64_t vector = kVectorBytes / SizeOf(launch.spec.dtype);
  const Dim slabs = layout.kept[1];
  const Dim run = layout.reduced[0];
  const bool by_slab = shape.piece == Piece::kSlab;
  const bool by_row = shape.piece == Piece::kRow;
  const bool two_dims = layout.reduced.size() == 2;
  const auto staged = [&](const Dim& dim, bool is_pieces) {
    return StagedDim{static_cast<int>(dim.size),
                     is_pieces ? shape.pitch : static_cast<int>(dim.stride), dim.step};
  };

  const Dim pieces = by_slab  ? Dim{shape.slabs, slabs.stride}
                     : by_row ? layout.reduced.back()
                              : Dim{};
  const int64_t length = (by_slab ? 0 : (shape.slabs - 1) * slabs.stride) + shape.extent;
  const uint64_t copiers = std::max(CeilDiv(kBlockThreads, pieces.size),
                                    std::min<int64_t>(CeilDiv(length, vector), kWarpThreads));
  bool aligned = layout.offset % vector == 0 && pieces.stride % vector == 0;
  for (const Dim& dim : layout.kept) aligned = aligned && dim.stride % vector == 0;
  return {.input = launch.input,
          .bounds = Bounds(launch.input, layout, SizeOf(launch.spec.dtype)),
          .output = Output(launch),
          .offset = layout.offset,
          .index_offset = layout.index_offset,
          .shape = shape,
          .slabs = slabs,
          .pieces = pieces,
          .slab_pitch = staged(slabs, by_slab).pitch,
          .inner = staged(layout.kept[0], false),
          .run = staged({launch.pass.split.run_length, run.stride, run.step}, by_row && !two_dims),
          .run_size = static_cast<int>(run.size),
          .segments = staged(two_dims ? layout.reduced[1] : Dim{}, true),
          .run_lanes = two_dims ? 1 : shape.lanes,
          .segment_lanes = two_dims ? shape.lanes : 1,
          .log_lanes = std::countr_zero(static_cast<unsigned>(shape.lanes)),
          .log_copiers = static_cast<int>(std::bit_width(copiers - 1)),
          .inner_reciprocal = static_cast<uint32_t>(CeilDiv(int64_t{1} << 31, layout.kept[0].size)),
          .aligned = aligned,
          .tiny = shape.tiny && launch.sink == Sink::kResults,
          .tiles = static_cast<unsigned>(CeilDiv(slabs.size, shape.slabs)),
          .outer = Indexer(layout.kept, 2)};
}

}  // namespace

template <typename Ops>
cudaError_t LaunchTiles(const Launch& launch) {
  const Args args = MakeArgs(launch);
  const int64_t blocks =
      CeilDiv(args.slabs.size, args.shape.slabs) * SizeOf(launch.pass.layout.kept, 2);
  return VisitReducer<Ops>(launch.spec, [&]<typename R>(const R& reducer) {
    if constexpr (R::kVectorized) {
      return Start(Tiles<R>, blocks, launch.pass.split, args.shape.shared_bytes, launch.stream,
                   reducer, args);
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

template cudaError_t LaunchTiles<TR_FAMILY>(const Launch&);

}  // namespace tensorreduce::cuda
