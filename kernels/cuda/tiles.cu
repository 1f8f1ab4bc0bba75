// The tiles kernel, for short reductions. A block copies many of them to shared memory as aligned
// vectors, whatever their length and alignment, and then gives each to a thread or a few.

#include <algorithm>
#include <bit>

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/packed.cuh"
#include "kernels/cuda/staging.cuh"

namespace tensorreduce::cuda {
namespace {

using enum TilesShape::Axis;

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
  Place first;
  int64_t index_offset;
  Stager stager;
  // Blocks count the tiles of the inner dim, then those of the slabs, and then the outer dims. The
  // run's steps are in the index.
  Cut inner_cut;
  Cut slabs_cut;
  Cut run_cut;
  StagedDim run;
  StagedDim segments;
  // Neighbouring threads take neighbouring positions of `near`.
  StagedDim near;
  StagedDim far;
  bool slabs_first;
  SmallDivisor near_size;
  int log_run_lanes;
  int log_lanes;
  // Every run starts on a vector's boundary.
  bool aligned;
  bool tiny;
  // Neighbouring blocks take this many positions of the outer dims, as their outputs share sectors.
  unsigned interleaved;
  Indexer outer;
};

// One block's.
struct Tile {
  // Where output i starts in shared memory.
  __device__ int Start(const Args& args, int i) const {
    const int far = near_size.Quotient(i);
    return origin + far * args.far.pitch + (i - far * near_size.value()) * args.near.pitch;
  }
  __device__ int64_t Output(const Args& args, int i) const {
    const int far = near_size.Quotient(i);
    return output + (far * static_cast<int>(args.far.step) +
                     (i - far * near_size.value()) * static_cast<int>(args.near.step));
  }

  int origin;
  int run_size;
  int outputs;
  SmallDivisor near_size;
  int64_t index;
  int64_t output;
};

// Folds N elements that lie `pitch` apart, and moves past them.
template <int N, typename R>
__device__ __forceinline__ void FoldSpaced(const R& reducer, const typename R::Element*& next,
                                           int pitch, Position at, typename R::Partial& partial) {
  Run<typename R::Element, N> run;
#pragma unroll
  for (int i = 0; i < N; ++i, next += pitch) run.words[i] = ToWord(*next);
  reducer.Fold(partial, run, at);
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
  for (int i = lane * kVector; i < in_vectors; i += kVector << args.log_run_lanes) {
    FoldVector(reducer, partial, ReadVector<T>(shared, (start + i) * sizeof(T), args.aligned),
               {index + i * step, step});
  }
  if (spaced == 0) return;
  const T* next = reinterpret_cast<const T*>(shared) + start + (in_vectors + lane) * args.run.pitch;
  const int pitch = args.run.pitch << args.log_run_lanes;
  Position at = {index + (in_vectors + lane) * step, step * (1 << args.log_run_lanes)};
#pragma unroll 1
  for (; spaced >= 8; spaced -= 8, at.index += 8 * at.step)
    FoldSpaced<8>(reducer, next, pitch, at, partial);
#pragma unroll 1
  for (; spaced > 0; --spaced, at.index += at.step)
    FoldSpaced<1>(reducer, next, pitch, at, partial);
}

// Runs of a few elements leave only some tens of instructions for each output, so they get a loop
// with one thread to an output, and no vectors, segments or shuffles. Where the arithmetic is
// light, a thread shares that loop's own cost among several outputs.
template <typename R>
__device__ __forceinline__ void ReduceTiny(const R& reducer, const Args& args, const uint4* shared,
                                           const Tile& tile) {
  using T = typename R::Element;
  constexpr int kWays = sizeof(T) <= 2 && sizeof(typename R::Partial) <= 8 && !R::kDoubts &&
                                !std::is_floating_point_v<typename R::Result>
                            ? 4
                            : 1;
#pragma unroll 1
  for (int i = threadIdx.x; i < tile.outputs; i += kWays * kBlockThreads) {
    const T* next[kWays];
    typename R::Partial partials[kWays];
    // Ways past the end repeat the last output.
    const auto output = [&](int way) {
      return kWays == 1 ? i : min(i + way * kBlockThreads, tile.outputs - 1);
    };
#pragma unroll
    for (int way = 0; way < kWays; ++way) {
      next[way] = reinterpret_cast<const T*>(shared) + tile.Start(args, output(way));
      partials[way] = reducer.Identity();
    }
    Position at = {tile.index, args.run.step};
    const auto fold = [&]<int N>() {
#pragma unroll
      for (int way = 0; way < kWays; ++way)
        FoldSpaced<N>(reducer, next[way], args.run.pitch, at, partials[way]);
      at.index += N * at.step;
    };
    // The first fold is the cheaper for starting from the identity.
    if ((args.run.size & 2) != 0) fold.template operator()<2>();
#pragma unroll 1
    for (int left = args.run.size; left >= 4; left -= 4) fold.template operator()<4>();
    if ((args.run.size & 1) != 0) fold.template operator()<1>();
#pragma unroll
    for (int way = 0; way < kWays; ++way) {
      if (way == 0 || i + way * kBlockThreads < tile.outputs)
        args.output.Finish(reducer, tile.Output(args, output(way)), partials[way]);
    }
  }
}

template <typename R>
__device__ __forceinline__ void ReduceShort(const R& reducer, const Args& args, const uint4* shared,
                                            const Tile& tile) {
  constexpr int kVector = kVectorBytes / sizeof(typename R::Element);
  const int lanes = 1 << args.log_lanes;
  const int run_lanes = 1 << args.log_run_lanes;
  const int lane = threadIdx.x & (lanes - 1);
  const int run_lane = lane & (run_lanes - 1);
  const int in_vectors = args.run.pitch == 1 ? tile.run_size & -kVector : 0;
  const int spaced = (tile.run_size - in_vectors - run_lane + run_lanes - 1) >> args.log_run_lanes;
  // Whole warps stay in the loop, for the shuffles; threads past the end repeat the last output.
  const int end = tile.outputs + (threadIdx.x % kWarpThreads >> args.log_lanes);
#pragma unroll 1
  for (int i = threadIdx.x >> args.log_lanes; i < end; i += kBlockThreads >> args.log_lanes) {
    const int start = tile.Start(args, min(i, tile.outputs - 1));
    typename R::Partial partial = reducer.Identity();
    int segment = lane >> args.log_run_lanes;
#pragma unroll 1
    do {
      FoldRun(reducer, args, shared, start + segment * args.segments.pitch,
              tile.index + segment * args.segments.step, run_lane, in_vectors, spaced, partial);
      segment += lanes >> args.log_run_lanes;
    } while (segment < args.segments.size);
    partial = WarpReduce(reducer, partial, lanes);
    if (lane == 0 && i < tile.outputs) args.output.Write(reducer, tile.Output(args, i), partial);
  }
}

struct Found {
  Extent extent;
  bool within;
  Tile tile;
};

__device__ __forceinline__ Found FindTile(const Args& args, int element_bytes) {
  Place place = args.first;
  int64_t number = blockIdx.x;
  if (const unsigned n = args.interleaved; n > 1)
    number = blockIdx.x % n * (gridDim.x / n) + blockIdx.x / n;
  int sizes[kBoxRank];
  sizes[kInner] = args.inner_cut.Take(number, place);
  sizes[kSlabs] = args.slabs_cut.Take(number, place);
  const Place outer = args.outer.Locate(number);
  Place along = {place.offset + outer.offset, args.index_offset};
  number = blockIdx.y;
  sizes[kRun] = args.run_cut.Take(number, along);
  sizes[kSegments] = args.segments.size;
  const Extent extent = args.stager.Measure(sizes, args.input + along.offset * element_bytes);
  const int near = args.slabs_first ? sizes[kSlabs] : sizes[kInner];
  return {extent,
          args.stager.IsWithin(extent, args.bounds),
          {extent.origin / element_bytes, sizes[kRun], sizes[kInner] * sizes[kSlabs],
           near == args.near.size ? args.near_size : SmallDivisor(near), along.step,
           args.output.origin() + place.step + outer.step}};
}

template <typename R>
__global__ __launch_bounds__(kBlockThreads,
                             Resident(kTileBlocks)) void Tiles(const __grid_constant__ R reducer,
                                                               const __grid_constant__ Args args) {
  uint4* const shared = StagedBytes();
  const Found& found = OnceForBlock([&] { return FindTile(args, sizeof(typename R::Element)); });
  args.output.Begin();
  args.stager.CopyIn(found.extent, found.within, args.bounds, shared);
  const Tile tile = found.tile;
  if (args.tiny) {
    ReduceTiny(reducer, args, shared, tile);
  } else {
    ReduceShort(reducer, args, shared, tile);
  }
}

Args MakeArgs(const Launch& launch) {
  const Layout& layout = launch.pass.layout;
  const auto& shape = std::get<TilesShape>(launch.pass.shape);
  const auto& axes = shape.staging.axes;
  const int bytes = SizeOf(launch.spec.dtype);
  const int64_t vector = kVectorBytes / bytes;
  const Dim segments = layout.reduced.size() == 2 ? layout.reduced[1] : Dim{};
  const auto staged = [&](int axis, const Dim& dim) {
    return StagedDim{axes[axis].size, axes[axis].pitch, dim.step};
  };
  const StagedDim inner = staged(kInner, layout.kept[0]);
  const StagedDim slabs = staged(kSlabs, layout.kept[1]);
  bool aligned =
      layout.offset % vector == 0 && segments.stride % vector == 0 && launch.pass.split.runs == 1;
  for (const Dim& dim : layout.kept) aligned = aligned && dim.stride % vector == 0;
  const bool scattered = std::any_of(layout.kept.begin() + 2, layout.kept.end(),
                                     [](const Dim& dim) { return std::abs(dim.step) == 1; });
  return {
      .input = launch.input,
      .bounds = Bounds(launch.input, layout, bytes),
      .output = Output(launch),
      .first = {layout.offset, 0},
      .index_offset = layout.index_offset,
      .stager = Stager(shape.staging, bytes),
      .inner_cut = Cut(layout.kept[0], inner.size),
      .slabs_cut = Cut(layout.kept[1], slabs.size),
      .run_cut = Cut(layout.reduced[0], axes[kRun].size),
      .run = staged(kRun, layout.reduced[0]),
      .segments = staged(kSegments, segments),
      .near = shape.slabs_first ? slabs : inner,
      .far = shape.slabs_first ? inner : slabs,
      .slabs_first = shape.slabs_first,
      .near_size = SmallDivisor(shape.slabs_first ? slabs.size : inner.size),
      .log_run_lanes = std::countr_zero(static_cast<unsigned>(shape.run_lanes)),
      .log_lanes = std::countr_zero(static_cast<unsigned>(shape.run_lanes * shape.segment_lanes)),
      .aligned = aligned,
      .tiny = shape.tiny && launch.sink == Sink::kResults,
      .interleaved = static_cast<unsigned>(scattered ? SizeOf(layout.kept, 2) : 1),
      .outer = Indexer(layout.kept, 2)};
}

}  // namespace

template <typename Ops>
cudaError_t LaunchTiles(const Launch& launch) {
  const Dims& kept = launch.pass.layout.kept;
  const Staging& staging = std::get<TilesShape>(launch.pass.shape).staging;
  const int64_t blocks = CeilDiv(kept[0].size, staging.axes[kInner].size) *
                         CeilDiv(kept[1].size, staging.axes[kSlabs].size) * SizeOf(kept, 2);
  const Args args = MakeArgs(launch);
  return VisitReducer<Ops>(launch.spec, [&]<typename R>(const R& reducer) {
    if constexpr (R::kVectorized) {
      return Start(Tiles<R>, blocks, launch.pass.split, staging.bytes, launch.stream, reducer,
                   args);
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

template cudaError_t LaunchTiles<TR_FAMILY>(const Launch&);

}  // namespace tensorreduce::cuda
