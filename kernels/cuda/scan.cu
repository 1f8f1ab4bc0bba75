// The scan kernel: a segmented scan down the columns of a matrix (see scan_plan.h), in one pass.
//
// A block stages a tile in shared memory. Each thread totals a run of one column, the totals are
// scanned across threads, warps and tiles, and each thread then scans its run from that prefix.

#include <type_traits>

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/look_back.cuh"
#include "kernels/cuda/scan_tile.cuh"
#include "kernels/ops/families.h"

namespace tensorreduce::cuda {
namespace {

struct Args {
  const std::byte* input;
  std::byte* output;
  ScanCarry carry;
  ScanNodes nodes;
  ScanSide load;
  ScanSide store;
  Divisor length;
  // Bit i is set where a sequence starts i rows after another did.
  uint32_t starts;
  int radix;
  // A block that may have to wait for its prefix first prefetches the tile this many blocks on.
  unsigned ahead;
  bool exclusive;
  ScanMatrix matrix;
};

// A thread's run of slots. `Walk` visits the first `count`, and up to 7 more whose results are
// never stored. Bit i of `starts` says that a sequence starts at slot i.
template <typename Slot>
struct OwnRun {
  Slot* slots;
  int count;
  uint32_t starts;

  template <typename Visitor>
  __device__ __forceinline__ void Walk(const Visitor& visit) const {
#pragma unroll 1
    for (int first = 0; first < count; first += 8) {
#pragma unroll
      for (int i = 0; i < 8; ++i) visit(slots[first + i], (starts >> first & 1U << i) != 0);
    }
  }
};

// Calls `work(reducer, restarts, exclusive)`, with whatever is known not to apply as a compile-time
// constant: skipping NaNs, a sequence that starts within a run of this warp, an exclusive scan. A
// float sum takes 8 instructions an element without them, and 34 with.
template <typename R, typename Work>
__device__ __forceinline__ void Specialize(const R& reducer, const Args& args, uint32_t starts,
                                           const Work& work) {
  // Other ops' arithmetic outweighs the choices, and takes long to compile.
  if constexpr (requires { reducer.skip_nan; }) {
    if (!reducer.skip_nan && !args.exclusive) {
      R plain = reducer;
      plain.skip_nan = false;
      if (__any_sync(~0U, starts > 1)) return work(plain, std::true_type(), std::false_type());
      return work(plain, std::false_type(), std::false_type());
    }
  }
  work(reducer, std::true_type(), args.exclusive);
}

// What precedes this thread's run within its sequence, given the run's `total` since the last
// start.
template <typename R, typename Slot, int kRun>
__device__ __forceinline__ typename R::Partial Prefix(const R& reducer, const Args& args,
                                                      const ScanTile<Slot, kRun>& tile,
                                                      int64_t position, typename R::Partial total) {
  using Partial = typename R::Partial;
  __shared__ Partial of_warp[kBlockThreads / kWarpThreads];
  __shared__ Partial of_tile[kWarpThreads];

  const int threads = 1 << args.matrix.log_threads;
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

  const int column = threadIdx.x >> args.matrix.log_threads;
  if (member >= threads - lanes) {
    const int64_t rows = int64_t{kRun} << args.matrix.log_threads;
    const int64_t before = args.length.Remainder(tile.first_row);
    const TileInTree at = {
        args.nodes.epoch,
        tile.index,
        args.matrix.tiles,
        static_cast<unsigned>((tile.first_row - before) / kRun >> args.matrix.log_threads),
        before + rows > args.length.value(),
        args.length.Remainder(before + rows) != 0};
    const Partial earlier = LookBack(
        reducer, reinterpret_cast<Node<Partial>*>(args.nodes.memory) + tile.first_column + column,
        int64_t{args.matrix.strips} << args.matrix.log_columns, args.radix, at, total);
    if (member == threads - 1) of_tile[column] = earlier;
  }
  __syncthreads();
  return position > member * kRun ? reducer.Combine(of_tile[column], prefix) : prefix;
}

// Joins the carry to a thread's `prefix`. The thread that ends a column passes on the next carry.
template <typename R, typename Slot>
__device__ __forceinline__ typename R::Partial Carry(const R& reducer, ScanCarry carry,
                                                     int64_t column, bool ends,
                                                     const OwnRun<Slot>& run,
                                                     typename R::Partial prefix) {
  using T = typename R::Element;
  using Partial = typename R::Partial;
  if (carry.in != nullptr)
    prefix = reducer.Combine(reinterpret_cast<const Partial*>(carry.in)[column], prefix);
  if (carry.out != nullptr && ends) {
    Partial total = prefix;
#pragma unroll 1
    for (int i = 0; i < run.count; ++i)
      reducer.Fold(total, Run<T, 1>{static_cast<WordOf<T>>(run.slots[i])}, {});
    reinterpret_cast<Partial*>(carry.out)[column] = total;
  }
  return prefix;
}

// `empty` is the first result of an exclusive scan.
template <typename R>
__global__ __launch_bounds__(kBlockThreads,
                             kScanBlocks) void Scan(const __grid_constant__ R reducer,
                                                    const __grid_constant__ Args args,
                                                    const typename R::Result empty) {
  using T = typename R::Element;
  using Result = typename R::Result;
  using Slot = WordOf<Result>;
  constexpr int kRun = ScanRun(sizeof(Result));
  __shared__ Slot slots[ScanTile<Slot, kRun>::kSlots];
  const ScanTile<Slot, kRun> tile(args.matrix, blockIdx.x, slots);
  tile.Load(reducer, args.load, args.input);

  const int column = threadIdx.x >> args.matrix.log_threads;
  const int member = threadIdx.x & ((1 << args.matrix.log_threads) - 1);

  const int count =
      tile.HasColumn(column) ? min(static_cast<int>(tile.rows) - member * kRun, kRun) : 0;
  const int64_t position = args.length.Remainder(tile.first_row + member * kRun);
  const int64_t to_start = position == 0 ? 0 : args.length.value() - position;
  const OwnRun<Slot> run = {&tile.At(column, member * kRun), count,
                            to_start < kRun ? args.starts << to_start : 0};
  typename R::Partial partial = reducer.Identity();
  const auto fold = [&](const R& op, Slot slot, bool restart) {
    if (restart) partial = op.Identity();
    op.Fold(partial, Run<T, 1>{static_cast<WordOf<T>>(slot)}, {});
  };
  __syncthreads();

  // A start at slot 0 needs no restart: the partial is the identity there in both walks.
  Specialize(reducer, args, run.starts, [&](const R& op, auto restarts, auto) {
    run.Walk([&](Slot slot, bool starts) { fold(op, slot, restarts && starts); });
  });
  if constexpr (!requires { reducer.Load(args.input, 0); }) {
    if (args.ahead > 0 && blockIdx.x + args.ahead < gridDim.x) {
      ScanTile<Slot, kRun>(args.matrix, blockIdx.x + args.ahead, slots)
          .Prefetch(args.load, reinterpret_cast<const T*>(args.input));
    }
  }
  partial = Prefix(reducer, args, tile, position, partial);
  if ((args.carry.in != nullptr || args.carry.out != nullptr) && count > 0) {
    partial = Carry(reducer, args.carry, tile.first_column + column,
                    position + count == args.length.value(), run, partial);
  }
  Specialize(reducer, args, run.starts, [&](const R& op, auto restarts, auto exclusive) {
    Result previous = op.Finish(partial);
    [[maybe_unused]] int left = count;
    run.Walk([&](Slot& slot, bool starts) {
      [[maybe_unused]] const typename R::Partial before = partial;
      fold(op, slot, restarts && starts);
      if constexpr (R::kOverflows) {
        const bool fits = exclusive ? starts || op.Fits(before) : op.Fits(partial);
        if (left-- > 0 && !fits && args.carry.overflowed != nullptr) *args.carry.overflowed = 1;
      }
      const Result result = op.Finish(partial);
      slot = ToWord(!exclusive ? result : starts ? empty : previous);
      previous = result;
    });
  });
  __syncthreads();

  tile.Store(args.store, reinterpret_cast<Result*>(args.output));
}

}  // namespace

template <typename Ops>
cudaError_t LaunchScan(const ScanPlan& plan, const std::byte* input, std::byte* output,
                       ScanCarry carry, ScanNodes nodes, cudaStream_t stream) {
  const ScanPlan::Gpu& gpu = plan.gpu;
  int device = 0;
  int multiprocessors = 0;
  cudaError_t error = cudaGetDevice(&device);
  if (error == cudaSuccess)
    error = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  if (error != cudaSuccess) return error;
  const int64_t length = plan.layout.reduced[0].size;
  // A piece that continues a scan starts no sequence.
  uint32_t starts = 0;
  for (int64_t i = 0; i < 32 && carry.in == nullptr; i += length) starts |= 1U << i;

  const Args args{input,
                  output,
                  carry,
                  nodes,
                  ScanSide(gpu, gpu.offset, &Dim::stride, gpu.load_down, SizeOf(plan.spec.dtype)),
                  ScanSide(gpu, gpu.output_offset, &Dim::step, gpu.store_down, gpu.result_bytes),
                  Divisor(length),
                  starts,
                  gpu.radix,
                  gpu.radix == 0 ? 0U : multiprocessors * (kScanBlocks - 1),
                  plan.exclusive,
                  ScanMatrix(gpu)};
  const int64_t blocks = int64_t{args.matrix.strips} * args.matrix.tiles;
  return VisitReducer<Ops>(plan.spec, [&]<typename R>(const R& reducer) {
    if constexpr (R::kScans) {
      return Start(Scan<R>, blocks, Split{}, 0, stream, reducer, args, ScanIdentity<R>(plan.spec));
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

template cudaError_t LaunchScan<TR_FAMILY>(const ScanPlan&, const std::byte*, std::byte*, ScanCarry,
                                           ScanNodes, cudaStream_t);

}  // namespace tensorreduce::cuda
