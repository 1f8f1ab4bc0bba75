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

struct Args {
  const std::byte* input;
  Output output;
  int64_t offset;
  int64_t index_offset;
  Dim inner;
  Dim slabs;
  Dim run;
  TilesShape shape;
  // Elements from the first of a slab to its last; for Piece::kRow, of a slab's share of a row.
  int extent;
  // Strides in shared memory.
  int slab_pitch;
  int run_pitch;
  int log_lanes;
  // Threads that copy one piece.
  int log_copiers;
  // 2^32 / inner.size, rounded up: divides the small numbers of a tile's outputs exactly.
  uint32_t inner_reciprocal;
  // Every run starts on a vector's boundary.
  bool aligned;
  unsigned tiles;
  Indexer outer;
};

// Copies the vectors that cover each piece. Piece p starts at staged + p * pitch, which is as far
// off alignment as its source.
template <typename T>
__device__ __forceinline__ void Stage(const Args& args, const T* source, int slabs, T* staged) {
  constexpr int kVector = kVectorBytes / sizeof(T);
  const bool by_slab = args.shape.piece == Piece::kSlab;
  const int pieces = by_slab ? slabs : args.shape.piece == Piece::kRow ? args.run.size : 1;
  const int64_t stride = by_slab ? args.slabs.stride : args.run.stride;
  const int length = by_slab ? args.extent : (slabs - 1) * args.slab_pitch + args.extent;
  const int copiers = 1 << args.log_copiers;
#pragma unroll 1
  for (int p = threadIdx.x >> args.log_copiers; p < pieces;
       p += kBlockThreads >> args.log_copiers) {
    const T* from = source + p * stride;
    T* to = staged + p * args.shape.pitch;
    for (int i = (threadIdx.x & (copiers - 1)) * kVector - Misalignment(from, kVectorBytes);
         i < length; i += copiers * kVector) {
      __pipeline_memcpy_async(to + i, from + i, kVectorBytes);
    }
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

// Folds this lane's share of the run that starts at element `start`.
template <typename R>
__device__ __forceinline__ typename R::Partial FoldRun(const R& reducer, const Args& args,
                                                       const uint4* shared, int start, int lane) {
  using T = typename R::Element;
  constexpr int kVector = kVectorBytes / sizeof(T);
  const T* elements = reinterpret_cast<const T*>(shared) + start;
  const int lanes = args.shape.lanes;
  const int size = args.run.size;
  const auto position = [&](int i, int distance) {
    return Position{args.index_offset + i * args.run.step, distance * args.run.step};
  };

  typename R::Partial partial = reducer.Identity();
  int i = lane;
  if (args.run_pitch == 1) {
#pragma unroll 1
    for (int v = lane * kVector; v + kVector <= size; v += lanes * kVector) {
      reducer.Fold(partial, ReadVector<T>(shared, start + v, args.aligned).ToRun(), position(v, 1));
    }
    i += size & ~(kVector - 1);
  } else {
    constexpr int kRun = 8;
#pragma unroll 1
    for (; i + (kRun - 1) * lanes < size; i += kRun * lanes) {
      Run<T, kRun> run;
#pragma unroll
      for (int j = 0; j < kRun; ++j)
        run.words[j] = ToWord(elements[(i + j * lanes) * args.run_pitch]);
      reducer.Fold(partial, run, position(i, lanes));
    }
  }
#pragma unroll 1
  for (; i < size; i += lanes) {
    reducer.Fold(partial, Run<T, 1>{ToWord(elements[i * args.run_pitch])}, position(i, lanes));
  }
  return partial;
}

template <typename R>
__global__ __launch_bounds__(kBlockThreads, 5) void Tiles(const __grid_constant__ R reducer,
                                                          const __grid_constant__ Args args) {
  using T = typename R::Element;
  extern __shared__ uint4 shared[];
  const int64_t first_slab = int64_t{blockIdx.x % args.tiles} * args.shape.slabs;
  const Place outer = args.outer.Locate(blockIdx.x / args.tiles);
  const int slabs = min(int64_t{args.shape.slabs}, args.slabs.size - first_slab);
  const T* source = reinterpret_cast<const T*>(args.input) + args.offset + outer.offset +
                    first_slab * args.slabs.stride;
  const int origin = Misalignment(source, kVectorBytes);
  Stage(args, source, slabs, reinterpret_cast<T*>(shared) + origin);

  const int64_t output = args.output.origin() + outer.step + first_slab * args.slabs.step;
  const int inner_size = args.inner.size;
  const int outputs = slabs * inner_size;
  const int lane = threadIdx.x & (args.shape.lanes - 1);
  // Whole warps stay in the loop, for the shuffles; threads past the end repeat the last output.
  const int within_warp = threadIdx.x % kWarpThreads >> args.log_lanes;
#pragma unroll 1
  for (int next = threadIdx.x >> args.log_lanes; next - within_warp < outputs;
       next += kBlockThreads >> args.log_lanes) {
    const int i = min(next, outputs - 1);
    const int slab = inner_size == 1 ? i : __umulhi(i, args.inner_reciprocal);
    const int column = i - slab * inner_size;
    const int start =
        origin + slab * args.slab_pitch + column * static_cast<int>(args.inner.stride);
    const typename R::Partial partial =
        WarpReduce(reducer, FoldRun(reducer, args, shared, start, lane), args.shape.lanes);
    if (lane == 0 && next < outputs) {
      args.output.Write(reducer, output + slab * args.slabs.step + column * args.inner.step,
                        partial);
    }
  }
}

Args MakeArgs(const Launch& launch) {
  const Layout& layout = launch.pass.layout;
  const auto& shape = std::get<TilesShape>(launch.pass.shape);
  const int64_t vector = kVectorBytes / SizeOf(launch.spec.dtype);
  const Dim inner = layout.kept[0];
  const Dim slabs = layout.kept[1];
  const Dim run = layout.reduced[0];
  const int64_t extent = shape.piece == Piece::kRow
                             ? 1
                             : (run.size - 1) * run.stride + (inner.size - 1) * inner.stride + 1;
  const int64_t piece =
      shape.piece == Piece::kSlab ? extent : (shape.slabs - 1) * slabs.stride + extent;
  bool aligned = layout.offset % vector == 0;
  for (const Dim& dim : layout.kept) aligned = aligned && dim.stride % vector == 0;
  // Shared out evenly where the pieces are many, with a few vectors for each thread.
  const int64_t pieces = shape.piece == Piece::kTile   ? 1
                         : shape.piece == Piece::kSlab ? shape.slabs
                                                       : run.size;
  const uint64_t copiers = std::max(CeilDiv(kBlockThreads, pieces),
                                    std::min<int64_t>(CeilDiv(piece, vector), kWarpThreads));
  return {launch.input,
          Output(launch),
          layout.offset,
          layout.index_offset,
          inner,
          slabs,
          run,
          shape,
          static_cast<int>(extent),
          shape.piece == Piece::kSlab ? shape.pitch : static_cast<int>(slabs.stride),
          shape.piece == Piece::kRow ? shape.pitch : static_cast<int>(run.stride),
          std::countr_zero(static_cast<unsigned>(shape.lanes)),
          static_cast<int>(std::bit_width(copiers - 1)),
          static_cast<uint32_t>(CeilDiv(int64_t{1} << 32, inner.size)),
          aligned,
          static_cast<unsigned>(CeilDiv(slabs.size, shape.slabs)),
          Indexer(layout.kept, 2)};
}

}  // namespace

template <typename Ops>
cudaError_t LaunchTiles(const Launch& launch) {
  const Args args = MakeArgs(launch);
  const int64_t blocks =
      CeilDiv(args.slabs.size, args.shape.slabs) * SizeOf(launch.pass.layout.kept, 2);
  return VisitReducer<Ops>(launch.spec, [&]<typename R>(const R& reducer) {
    if constexpr (R::kVectorized) {
      return Start(Tiles<R>, blocks, Split{}, args.shape.shared_bytes, launch.stream, reducer,
                   args);
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

template cudaError_t LaunchTiles<TR_FAMILY>(const Launch&);

}  // namespace tensorreduce::cuda
