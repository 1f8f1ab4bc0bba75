// The columns kernel. A thread holds the partials of a few neighbouring outputs and walks down the
// rows, loading one aligned vector from each. The planner gives it rows that are all equally far
// off alignment, so its lanes map to fixed columns; those outside the strip are dropped at the end,
// when the block joins its partials in shared memory.

#include <algorithm>

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/packed.cuh"
#include "kernels/cuda/vector.cuh"
#include "kernels/ops/families.h"
#include "kernels/ops/join.h"
#include "kernels/ops/merging.h"

namespace tensorreduce::cuda {

// In place of an Output, for a pass that is not split.
struct JoinedOutput {
  __device__ void Begin() const { AwaitEarlierKernel(); }
  __device__ int64_t origin() const { return offset; }

  template <typename R>
  __device__ __forceinline__ void Write(const R& reducer, int64_t position,
                                        const typename R::Partial& partial) const {
    reducer.Save(partial, [&](auto cell) { Join(joining, cell, position); });
  }

  int64_t offset;
  Joining joining;
};

namespace {

struct Args {
  const std::byte* input;
  Bounds bounds;
  int64_t offset;
  int64_t index_offset;
  Dim columns;
  // The whole wide rows. After them comes one of only `ragged` elements.
  Dim rows;
  int ragged;
  // The index step between the rows folded into a wide one.
  int64_t fold_step;
  int64_t piece_rows;
  // From one of a thread's rows to its next.
  int64_t jump_bytes;
  int64_t jump_step;
  unsigned strips;
  ColumnsShape shape;
  Indexer outer;
  Indexer segments;
};

template <typename R>
struct Geometry {
  using T = typename R::Element;
  static constexpr int kColumns = ColumnsPerThread(sizeof(T), sizeof(typename R::Partial));
  using Loaded = Vector<T, kColumns>;
  static constexpr int kBlocks = ColumnBlocks(sizeof(T), sizeof(typename R::Partial));
  // Fewer threads each keep more bytes in flight.
  static constexpr int kLoads =
      kBlocks == 2 ? std::min(128 / Loaded::kBytes, 16) : std::min(64 / Loaded::kBytes, 8);
};

// Where a thread is in its rows.
struct Cursor {
  const std::byte* next;
  Position at;
  // Rows from this one to the end of the piece, other threads' included.
  int left;
};

// Folds rows N at a time while there are that many.
template <int N, typename R, int kColumns>
__device__ __forceinline__ void FoldBatches(const R& reducer, const Args& args, Cursor& cursor,
                                            typename R::Partial (&partials)[kColumns]) {
  using Loaded = typename Geometry<R>::Loaded;
#pragma unroll 1
  for (; cursor.left > (N - 1) * args.shape.row_lanes; cursor.left -= N * args.shape.row_lanes) {
    Loaded loaded[N];
#pragma unroll
    for (int i = 0; i < N; ++i, cursor.next += args.jump_bytes)
      loaded[i] = Loaded::Load(cursor.next);
#pragma unroll
    for (int c = 0; c < kColumns; ++c) FoldColumn(reducer, partials[c], loaded, c, cursor.at);
    cursor.at.index += N * cursor.at.step;
  }
}

// Folds up to N rows, one by one and within the bounds. They end where cursor.left is `stop`: 0, or
// -1 if there is a ragged row.
template <int N, typename R, int kColumns>
__device__ __forceinline__ void FoldSingly(const R& reducer, const Args& args, Cursor& cursor,
                                           int column, int stop,
                                           typename R::Partial (&partials)[kColumns]) {
  using Loaded = typename Geometry<R>::Loaded;
  Loaded loaded[N] = {};
  int count = 0;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const std::byte* const row = cursor.next + i * args.jump_bytes;
    const bool exists = cursor.left - i * args.shape.row_lanes > stop;
    if (exists && args.bounds.Hold(row, Loaded::kBytes)) loaded[i] = Loaded::Load(row);
    count += exists;
  }
  Drain(loaded, count, [&](Loaded vector, int) {
    if (!args.bounds.Hold(cursor.next, Loaded::kBytes))
      vector = Loaded::LoadWithin(cursor.next, args.bounds);
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      if (cursor.left > 0 || column + c < args.ragged)
        reducer.Fold(partials[c], Run<typename R::Element, 1>{vector.Word(c)}, cursor.at);
    }
    cursor.next += args.jump_bytes;
    cursor.at.index += cursor.at.step;
    cursor.left -= args.shape.row_lanes;
  });
}

// Folds this thread's rows of one segment. `top` is its vector in row 0, and starts at `column`.
template <typename R, int kColumns>
__device__ __forceinline__ void FoldRows(const R& reducer, const Args& args,
                                         const typename R::Element* top, int column, int row_lane,
                                         int64_t index, typename R::Partial (&partials)[kColumns]) {
  constexpr int kLoads = 4;
  const int64_t first = blockIdx.y * args.piece_rows + row_lane;
  Cursor cursor = {reinterpret_cast<const std::byte*>(top + first * args.rows.stride),
                   {index + first * args.rows.step, args.jump_step},
                   static_cast<int>(min(args.rows.size - first, args.piece_rows - row_lane))};
  // Folding implies one row lane, so a ragged row follows this thread's last whole one.
  const int stop = blockIdx.y == gridDim.y - 1 && max(column, 0) < args.ragged ? -1 : 0;
  // Batches check no bounds. Only a thread's first and last rows can cross them, unless its rows
  // are broadcast and so all one.
  const auto* const end = top + (first + cursor.left - 1) * args.rows.stride + kColumns;
  const int held_back = reinterpret_cast<const std::byte*>(end) <= args.bounds.end ? 0
                        : args.jump_bytes > 0 ? args.shape.row_lanes
                                              : cursor.left;
#pragma unroll 1
  while (cursor.left > stop) {
    if (cursor.next >= args.bounds.begin) {
      cursor.left -= held_back;
      if constexpr (Geometry<R>::kLoads > kLoads)
        FoldBatches<Geometry<R>::kLoads>(reducer, args, cursor, partials);
      FoldBatches<kLoads>(reducer, args, cursor, partials);
      cursor.left += held_back;
    }
    if (cursor.left > stop) FoldSingly<kLoads>(reducer, args, cursor, column, stop, partials);
  }
}

template <typename R, typename Out>
__global__ __launch_bounds__(kBlockThreads, Geometry<R>::kBlocks) void Columns(
    const __grid_constant__ R reducer, const __grid_constant__ Args args,
    const __grid_constant__ Out output) {
  using T = typename R::Element;
  using Partial = typename R::Partial;
  constexpr int kColumns = Geometry<R>::kColumns;
  const ColumnsShape& shape = args.shape;
  output.Begin();

  const int64_t strip_start = int64_t{blockIdx.x % args.strips} * shape.width;
  const Place outer = args.outer.Locate(blockIdx.x / args.strips);
  const int outputs = min(int64_t{shape.width}, args.columns.size - strip_start);
  // Folded rows bring their gaps along.
  const int width = shape.fold > 1 ? shape.width : outputs;
  const int wide = width * shape.fold;
  const int lane = threadIdx.x % shape.lanes;
  const int row_lane = threadIdx.x / shape.lanes;
  const T* strip =
      reinterpret_cast<const T*>(args.input) + args.offset + outer.offset + strip_start;
  const T* first_row = strip + args.segments.Locate(blockIdx.z).offset +
                       (blockIdx.y * args.piece_rows + row_lane) * args.rows.stride;
  const int column = lane * kColumns - Misalignment(first_row, Geometry<R>::Loaded::kBytes);
  const bool active = row_lane < shape.row_lanes && column < wide;

  Partial partials[kColumns];
#pragma unroll
  for (Partial& partial : partials) partial = reducer.Identity();
  if (active) {
#pragma unroll 1
    for (int64_t s = blockIdx.z; s < args.segments.size(); s += gridDim.z) {
      const Place segment = args.segments.Locate(s);
      FoldRows(reducer, args, strip + segment.offset + column, column, row_lane,
               args.index_offset + segment.step, partials);
    }
  }

  // A row-major matrix of `width` columns, stored so that a thread's writes don't share a bank.
  __shared__ Partial shared[kColumns][kBlockThreads + 1];
  const auto cell = [&](unsigned i) -> Partial& { return shared[i % kColumns][i / kColumns]; };
#pragma unroll
  for (int c = 0; c < kColumns; ++c) {
    if (active && column + c >= 0 && column + c < wide) {
      cell(row_lane * wide + column + c) =
          Rebased(reducer, partials[c], (column + c) / width * args.fold_step);
    }
  }
  __syncthreads();
#pragma unroll 1
  for (int rows = shape.row_lanes * shape.fold; rows > 1;) {
    const int upper = (rows + 1) / 2;
#pragma unroll 1
    for (int i = threadIdx.x; i < (rows - upper) * width; i += kBlockThreads) {
      cell(i) = reducer.Combine(cell(i), cell(i + upper * width));
    }
    __syncthreads();
    rows = upper;
  }
#pragma unroll 1
  for (int i = threadIdx.x; i < outputs; i += kBlockThreads) {
    output.Write(reducer, output.origin() + outer.step + (strip_start + i) * args.columns.step,
                 cell(i));
  }
}

}  // namespace

template <typename Ops>
cudaError_t LaunchColumns(const Launch& launch) {
  const Layout& layout = launch.pass.layout;
  const auto& shape = std::get<ColumnsShape>(launch.pass.shape);
  const Dim columns = layout.kept[0];
  const Dim rows = layout.reduced[0];
  const int64_t strips = CeilDiv(columns.size, shape.width);
  const Args args{launch.input,
                  Bounds(launch.input, layout, SizeOf(launch.spec.dtype)),
                  layout.offset,
                  layout.index_offset,
                  columns,
                  {rows.size / shape.fold, rows.stride * shape.fold, rows.step * shape.fold},
                  static_cast<int>(rows.size % shape.fold * shape.width),
                  rows.step,
                  launch.pass.split.run_length,
                  rows.stride * shape.fold * shape.row_lanes * SizeOf(launch.spec.dtype),
                  rows.step * shape.fold * shape.row_lanes,
                  static_cast<unsigned>(strips),
                  shape,
                  Indexer(layout.kept, 1),
                  Indexer(layout.reduced, 1)};
  return VisitReducer<Ops>(launch.spec, [&]<typename R>(const R& reducer) {
    const auto start = [&]<typename Out>(const Out& output) {
      if constexpr (R::kVectorized && (R::kJoinsInColumns || std::is_same_v<Out, Output>)) {
        return Start(Columns<R, Out>, strips * SizeOf(layout.kept, 1), launch.pass.split, 0,
                     launch.stream, reducer, args, output);
      } else {
        return cudaErrorInvalidValue;
      }
    };
    if (launch.sink != Sink::kJoined) return start(Output(launch));
    return start(JoinedOutput{layout.output_offset, *launch.joining});
  });
}

template cudaError_t LaunchColumns<TR_FAMILY>(const Launch&);

}  // namespace tensorreduce::cuda
