// The scan kernel: a segmented scan down the columns of a matrix (see scan_plan.h), in one pass.
//
// A block stages a tile in shared memory. Each thread totals a run of one column, the totals are
// scanned across threads, warps and tiles, and each thread then scans its run from that prefix.

#include <cuda_pipeline_primitives.h>

#include <bit>

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/look_back.cuh"
#include "kernels/ops/families.h"

namespace tensorreduce::cuda {
namespace {

struct Args {
  const std::byte* input;
  std::byte* output;
  std::byte* nodes;
  int64_t offset;
  int64_t output_offset;
  Divisor length;
  unsigned strips;
  unsigned tiles;
  int log_columns;
  // Threads to a column.
  int log_threads;
  int radix;
  bool exclusive;
  bool load_down;
  bool store_down;
  Indexer rows;
  Indexer columns;
};

template <int kRun>
struct Tile {
  // Padded after each run and each column, against bank conflicts.
  static constexpr int kSlots = kBlockThreads * (kRun + 1) + kWarpThreads;

  __device__ explicit Tile(const Args& args)
      : args(args),
        index(blockIdx.x / args.strips),
        first_column(int64_t{blockIdx.x % args.strips} << args.log_columns),
        first_row(int64_t{index} * kRun << args.log_threads),
        rows(min(args.rows.size() - first_row, int64_t{kRun} << args.log_threads)) {}

  __device__ int ColumnSlot(int column) const {
    return column * (((kRun + 1) << args.log_threads) + (kWarpThreads >> args.log_columns));
  }

  // Shares the tile's elements out among the threads, and calls `visit(slot, place)` for each.
  template <typename Visitor>
  __device__ __forceinline__ void ForEach(bool down, const Visitor& visit) const {
    const unsigned threads = 1 << args.log_threads;
    const int column =
        down ? threadIdx.x >> args.log_threads : threadIdx.x & ((1 << args.log_columns) - 1);
    if (first_column + column >= args.columns.size()) return;
    const Place top = args.columns.Locate(first_column + column);
    const int base = ColumnSlot(column);
    unsigned row = down ? threadIdx.x & (threads - 1) : threadIdx.x >> args.log_columns;
    if (args.rows.is_linear() && rows == kRun * threads) {
      const Dim& dim = args.rows.outermost();
      Place at = {top.offset + (first_row + row) * dim.stride,
                  top.step + (first_row + row) * dim.step};
#pragma unroll 16
      for (int i = 0; i < kRun; ++i, row += threads) {
        visit(base + row + row / kRun, at);
        at = {at.offset + threads * dim.stride, at.step + threads * dim.step};
      }
    } else {
#pragma unroll 1
      for (; row < rows; row += threads) {
        const Place at = args.rows.Locate(first_row + row);
        visit(base + row + row / kRun, Place{top.offset + at.offset, top.step + at.step});
      }
    }
  }

  const Args& args;
  unsigned index;
  int64_t first_column;
  int64_t first_row;
  unsigned rows;
};

// Calls `visit(i, starts)` for each of `count` rows, the first of which is `position` into its
// sequence. `starts` says that a sequence starts there.
template <int kRun, typename Visitor>
__device__ __forceinline__ void WalkRun(int count, int64_t position, int64_t length,
                                        const Visitor& visit) {
  if (count == kRun && position + kRun <= length) {
    visit(0, position == 0);
#pragma unroll 8
    for (int i = 1; i < kRun; ++i) visit(i, false);
    return;
  }
  const int period = min(length, int64_t{kRun});
  int start = position == 0 ? 0 : min(length - position, int64_t{kRun});
#pragma unroll 1
  for (int i = 0; i < count; ++i) {
    const bool starts = i == start;
    if (starts) start += period;
    visit(i, starts);
  }
}

// What precedes this thread's run within its sequence, given the run's `total` since the last
// start.
template <int kRun, typename R>
__device__ __forceinline__ typename R::Partial Prefix(const R& reducer, const Tile<kRun>& tile,
                                                      int64_t position, typename R::Partial total) {
  using Partial = typename R::Partial;
  __shared__ Partial of_warp[kBlockThreads / kWarpThreads];
  __shared__ Partial of_tile[kWarpThreads];
  const Args& args = tile.args;
  const int threads = 1 << args.log_threads;
  const int member = threadIdx.x & (threads - 1);
  const int lanes = min(threads, kWarpThreads);
  const int lane = threadIdx.x & (lanes - 1);
  const int warp = threadIdx.x / kWarpThreads;

  // The rows from the last start of a sequence to the end of this run.
  const int64_t reach = args.length.Remainder(position + kRun - 1) + 1;
#pragma unroll 1
  for (int distance = 1; distance < lanes; distance *= 2) {
    const Partial earlier = Shuffle(total, threadIdx.x - distance);
    if (lane >= distance && reach > distance * kRun) total = reducer.Combine(earlier, total);
  }
  Partial prefix = Shuffle(total, threadIdx.x - 1);
  if (lane == 0 || position == 0) prefix = reducer.Identity();

  if (threads > kWarpThreads) {
    if (lane == kWarpThreads - 1) of_warp[warp] = total;
    __syncthreads();
#pragma unroll 1
    for (int back = 1, between = lane * kRun; back <= member / kWarpThreads && position > between;
         ++back, between += kWarpThreads * kRun) {
      prefix = reducer.Combine(of_warp[warp - back], prefix);
      if (reach > between + kRun) total = reducer.Combine(of_warp[warp - back], total);
    }
  }
  if (args.radix == 0) return prefix;

  const int column = threadIdx.x >> args.log_threads;
  if (member >= threads - lanes) {
    const int64_t rows = int64_t{kRun} << args.log_threads;
    const int64_t before = args.length.Remainder(tile.first_row);
    const TileInTree at = {
        tile.index, args.tiles,
        static_cast<unsigned>((tile.first_row - before) / kRun >> args.log_threads),
        before + rows > args.length.value(), args.length.Remainder(before + rows) != 0};
    const Partial earlier =
        LookBack(reducer, reinterpret_cast<Node<Partial>*>(args.nodes) + tile.first_column + column,
                 int64_t{args.strips} << args.log_columns, args.radix, at, total);
    if (member == threads - 1) of_tile[column] = earlier;
  }
  __syncthreads();
  return position > member * kRun ? reducer.Combine(of_tile[column], prefix) : prefix;
}

// `empty` is the first result of an exclusive scan.
template <typename R>
__global__ __launch_bounds__(kBlockThreads, 5) void Scan(const __grid_constant__ R reducer,
                                                         const __grid_constant__ Args args,
                                                         const typename R::Result empty) {
  using T = typename R::Element;
  using Result = typename R::Result;
  using Slot = WordOf<Result>;
  constexpr int kRun = ScanRun(sizeof(Result));
  __shared__ Slot slots[Tile<kRun>::kSlots];
  const Tile<kRun> tile(args);

  tile.ForEach(args.load_down, [&](int slot, Place at) {
    if constexpr (sizeof(T) == sizeof(Slot) && !requires { reducer.Load(args.input, 0); }) {
      __pipeline_memcpy_async(&slots[slot],
                              reinterpret_cast<const T*>(args.input) + args.offset + at.offset,
                              sizeof(T));
    } else {
      slots[slot] = LoadWord(reducer, args.input, args.offset + at.offset);
    }
  });
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();

  const int column = threadIdx.x >> args.log_threads;
  const int member = threadIdx.x & ((1 << args.log_threads) - 1);
  Slot* const run = slots + tile.ColumnSlot(column) + member * (kRun + 1);
  const int count = tile.first_column + column < args.columns.size()
                        ? min(static_cast<int>(tile.rows) - member * kRun, kRun)
                        : 0;
  const int64_t position = args.length.Remainder(tile.first_row + member * kRun);
  typename R::Partial partial = reducer.Identity();
  const auto fold = [&](int i, bool starts) {
    if (starts) partial = reducer.Identity();
    reducer.Fold(partial, Run<T, 1>{static_cast<WordOf<T>>(run[i])}, {});
  };

  WalkRun<kRun>(count, position, args.length.value(), fold);
  partial = Prefix(reducer, tile, position, partial);
  Result previous = reducer.Finish(partial);
  WalkRun<kRun>(count, position, args.length.value(), [&](int i, bool starts) {
    fold(i, starts);
    const Result result = reducer.Finish(partial);
    run[i] = ToWord(!args.exclusive ? result : starts ? empty : previous);
    previous = result;
  });
  __syncthreads();

  tile.ForEach(args.store_down, [&](int slot, Place at) {
    reinterpret_cast<Result*>(args.output)[args.output_offset + at.step] =
        FromWord<Result>(slots[slot]);
  });
}

}  // namespace

template <typename Ops>
cudaError_t LaunchScan(const ScanPlan& plan, const std::byte* input, std::byte* output,
                       std::byte* nodes, cudaStream_t stream) {
  const ScanPlan::Gpu& gpu = plan.gpu;
  const int64_t strips = CeilDiv(SizeOf(gpu.columns), gpu.tile_columns);
  const int64_t tiles = CeilDiv(SizeOf(gpu.rows), gpu.tile_rows);
  const Args args{input,
                  output,
                  nodes,
                  gpu.offset,
                  gpu.output_offset,
                  Divisor(plan.layout.reduced[0].size),
                  static_cast<unsigned>(strips),
                  static_cast<unsigned>(tiles),
                  std::countr_zero(static_cast<unsigned>(gpu.tile_columns)),
                  std::countr_zero(static_cast<unsigned>(kBlockThreads / gpu.tile_columns)),
                  gpu.radix,
                  plan.exclusive,
                  gpu.load_down,
                  gpu.store_down,
                  Indexer(gpu.rows),
                  Indexer(gpu.columns)};
  return VisitReducer<Ops>(plan.spec, [&]<typename R>(const R& reducer) {
    if constexpr (R::kScans) {
      return Start(Scan<R>, strips * tiles, Split{}, 0, stream, reducer, args,
                   ScanIdentity<R>(plan.spec));
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

template cudaError_t LaunchScan<TR_FAMILY>(const ScanPlan&, const std::byte*, std::byte*,
                                           std::byte*, cudaStream_t);

}  // namespace tensorreduce::cuda
