// The rows kernel: from a few lanes of a warp up to many blocks share each contiguous row. Its
// aligned middle is read in vectors, and the few elements before and after that one by one.

#include <algorithm>
#include <bit>

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/packed.cuh"
#include "kernels/cuda/vector.cuh"
#include "kernels/ops/summary.h"

namespace tensorreduce::cuda {
namespace {

struct Args {
  const std::byte* input;
  Output output;
  int64_t offset;
  int64_t index_offset;
  Dim row;
  int64_t piece_vectors;
  int log_lanes;
  int log_threads;
  Indexer outputs;
  Indexer segments;
};

// Folds the first `count` vectors, for a reducer that does much work for each run.
template <typename R, int kVector>
__device__ __forceinline__ void FoldInLongRuns(
    const R& reducer, Vector<typename R::Element, kVector> (&loaded)[kRowLoads], int count,
    typename R::Partial& partial) {
  if (count < kRowLoads) {
    return Drain(loaded, count,
                 [&](const auto& vector, int) { reducer.Fold(partial, vector.ToRun(), {}); });
  }
  constexpr int kRun = std::min(kRowLoads * kVector, 16);
#pragma unroll
  for (int first = 0; first < kRowLoads * kVector; first += kRun) {
    Run<typename R::Element, kRun> run;
#pragma unroll
    for (int i = 0; i < kRun; ++i) run.words[i] = loaded[(first + i) / kVector].Word(i % kVector);
    reducer.Fold(partial, run, {});
  }
}

template <typename R>
__device__ __forceinline__ void FoldRow(const R& reducer, const Args& args,
                                        const typename R::Element* row, int64_t index,
                                        typename R::Partial& partial) {
  using T = typename R::Element;
  constexpr int kVector = kVectorBytes / sizeof(T);
  const int lanes = 1 << args.log_lanes;
  const int lane = threadIdx.x & (lanes - 1);
  const int64_t step = args.row.step;

  const int head = (kVector - Misalignment(row, kVectorBytes)) % kVector;
  const int64_t vectors = static_cast<uint64_t>(args.row.size - head) / kVector;
  const int edges = blockIdx.y == 0 ? args.row.size - vectors * kVector : 0;
  const auto edge = [&](int i) { return i < head ? i : i + vectors * kVector; };
  // Loaded now and folded last, so that its latency hides behind the vectors'.
  T edge_element = {};
  if (lane < edges) edge_element = row[edge(lane)];

  // The lanes are turned so that a warp's loads start on a sector.
  const int turn = (lane - Misalignment(row + head, kBufferAlignment) / kVector) & (lanes - 1);
  const int64_t first = blockIdx.y * args.piece_vectors + turn;
  const T* next = row + head + first * kVector;
  int64_t at = index + (head + first * kVector) * step;
  const int jump = lanes * kVector;
#pragma unroll 1
  for (int left = min(vectors - first, args.piece_vectors - turn); left > 0;
       left -= kRowLoads * lanes) {
    Vector<T, kVector> loaded[kRowLoads] = {};
#pragma unroll
    for (int i = 0; i < kRowLoads; ++i) {
      if (i * lanes < left) loaded[i] = Vector<T, kVector>::Load(next + i * jump);
    }
    if constexpr (R::kRowsOnly) {
      FoldInLongRuns(reducer, loaded, (left + lanes - 1) >> args.log_lanes, partial);
    } else {
#pragma unroll
      for (int i = 0; i < kRowLoads; ++i) {
        if (i * lanes < left) FoldVector(reducer, partial, loaded[i], {at + i * jump * step, step});
      }
    }
    next += kRowLoads * jump;
    at += kRowLoads * jump * step;
  }

#pragma unroll 1
  for (int i = lane; i < edges; i += lanes) {
    reducer.Fold(partial, Run<T, 1>{ToWord(edge_element)}, {index + edge(i) * step, step});
    if (i + lanes < edges) edge_element = row[edge(i + lanes)];
  }
}

template <typename R>
__global__ __launch_bounds__(kBlockThreads, RowBlocks(sizeof(typename R::Partial))) void Rows(
    const __grid_constant__ R reducer, const __grid_constant__ Args args) {
  args.output.Begin();
  const int threads = 1 << args.log_threads;
  const int member = threadIdx.x & (threads - 1);
  const int64_t output = (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) >> args.log_threads;
  const bool active = output < args.outputs.size();
  const Place place = args.outputs.Locate(output);

  typename R::Partial partial = reducer.Identity();
  if (active) {
    const auto* base =
        reinterpret_cast<const typename R::Element*>(args.input) + args.offset + place.offset;
    const int segment_lanes = threads >> args.log_lanes;
#pragma unroll 1
    for (int64_t s = blockIdx.z * segment_lanes + (member >> args.log_lanes);
         s < args.segments.size(); s += gridDim.z * segment_lanes) {
      const Place segment = args.segments.Locate(s);
      FoldRow(reducer, args, base + segment.offset, args.index_offset + segment.step, partial);
    }
  }
  partial = BlockReduce(reducer, partial, threads);
  if (active && member == 0) args.output.Write(reducer, args.output.origin() + place.step, partial);
}

}  // namespace

template <typename Ops>
cudaError_t LaunchRows(const Launch& launch) {
  const Layout& layout = launch.pass.layout;
  const auto& shape = std::get<RowsShape>(launch.pass.shape);
  const unsigned threads = shape.lanes * shape.segment_lanes;
  const Args args{launch.input,
                  Output(launch),
                  layout.offset,
                  layout.index_offset,
                  layout.reduced[0],
                  launch.pass.split.run_length,
                  std::countr_zero(static_cast<unsigned>(shape.lanes)),
                  std::countr_zero(threads),
                  Indexer(layout.kept),
                  Indexer(layout.reduced, 1)};
  const int64_t blocks = CeilDiv(SizeOf(layout.kept), kBlockThreads / threads);
  return VisitReducer<Ops>(launch.spec, [&]<typename R>(const R& reducer) {
    if constexpr (R::kVectorized) {
      return Start(Rows<R>, blocks, launch.pass.split, 0, launch.stream, reducer, args);
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

template cudaError_t LaunchRows<TR_FAMILY>(const Launch&);

}  // namespace tensorreduce::cuda
