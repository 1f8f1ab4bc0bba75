// The strided kernel: any layout, an element at a time. It also merges the partials of a first
// pass.

#include <bit>

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/vector.cuh"
#include "kernels/ops/merging.h"
#include "kernels/ops/summary.h"

namespace tensorreduce::cuda {
namespace {

struct Args {
  const std::byte* input;
  Output output;
  int64_t offset;
  int64_t index_offset;
  int64_t piece;
  int log_lanes;
  bool across_outputs;
  Indexer outputs;
  Indexer elements;
};

template <typename R>
__device__ __forceinline__ typename R::Partial FoldElements(const R& reducer, const Args& args,
                                                            int64_t base, int lane) {
  using T = typename R::Element;
  using Word = decltype(LoadWord(reducer, args.input, 0));
  constexpr int kLoads = sizeof(Word) > kMaxPartialBytes ? 1
                         : sizeof(Word) > 16             ? kStridedLoads / 2
                                                         : kStridedLoads;
  const int lanes = 1 << args.log_lanes;
  const int64_t end = min(args.elements.size(), (blockIdx.y + 1) * args.piece);
  int64_t next = blockIdx.y * args.piece + lane;

  typename R::Partial partial = reducer.Identity();
  Run<T, kLoads> run = {};
  if (args.elements.is_linear()) {
    const Dim& dim = args.elements.outermost();
    int64_t offset = base + next * dim.stride;
#pragma unroll 1
    for (; next + (kLoads - 1) * lanes < end; next += kLoads * lanes) {
#pragma unroll
      for (int i = 0; i < kLoads; ++i, offset += lanes * dim.stride)
        run.words[i] = LoadWord(reducer, args.input, offset);
      reducer.Fold(partial, run, {args.index_offset + next * dim.step, lanes * dim.step});
    }
  }
#pragma unroll 1
  for (; next < end; next += kLoads * lanes) {
    int count = 0;
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (next + i * lanes < end) {
        run.words[i] =
            LoadWord(reducer, args.input, base + args.elements.Locate(next + i * lanes).offset);
        ++count;
      }
    }
    Drain(run.words, count, [&](const Word& word, int i) {
      Position at = {args.index_offset, 0};
      if constexpr (R::kIndexed) at.index += args.elements.Locate(next + i * lanes).step;
      reducer.Fold(partial, Run<T, 1>{word}, at);
    });
  }
  return partial;
}

template <typename R>
__global__ __launch_bounds__(kBlockThreads) void Strided(const __grid_constant__ R reducer,
                                                         const __grid_constant__ Args args) {
  args.output.Begin();
  const int lanes = 1 << args.log_lanes;
  const int outputs = kBlockThreads >> args.log_lanes;
  const int64_t first = int64_t{blockIdx.x} * outputs;
  const int slot =
      args.across_outputs ? threadIdx.x & (outputs - 1) : threadIdx.x >> args.log_lanes;
  const int lane = args.across_outputs ? threadIdx.x / outputs : threadIdx.x & (lanes - 1);

  typename R::Partial partial = reducer.Identity();
  if (first + slot < args.outputs.size()) {
    partial =
        FoldElements(reducer, args, args.offset + args.outputs.Locate(first + slot).offset, lane);
  }
  if (args.across_outputs && lanes > 1) {
    // Bring the partials of each output side by side.
    __shared__ typename R::Partial regrouped[kBlockThreads];
    regrouped[slot * lanes + lane] = partial;
    __syncthreads();
    partial = regrouped[threadIdx.x];
  }
  partial = BlockReduce(reducer, partial, lanes);
  const int64_t output = first + (threadIdx.x >> args.log_lanes);
  if ((threadIdx.x & (lanes - 1)) == 0 && output < args.outputs.size()) {
    args.output.Write(reducer, args.output.origin() + args.outputs.Locate(output).step, partial);
  }
}

template <typename R>
cudaError_t StartStrided(const R& reducer, const Launch& launch) {
  const Layout& layout = launch.pass.layout;
  const auto& shape = std::get<StridedShape>(launch.pass.shape);
  const Args args{launch.input,
                  Output(launch),
                  layout.offset,
                  layout.index_offset,
                  launch.pass.split.run_length,
                  std::countr_zero(static_cast<unsigned>(shape.lanes)),
                  shape.across_outputs,
                  Indexer(layout.kept),
                  Indexer(layout.reduced)};
  const int64_t blocks = CeilDiv(SizeOf(layout.kept), kBlockThreads / shape.lanes);
  return Start(Strided<R>, blocks, launch.pass.split, 0, launch.stream, reducer, args);
}

}  // namespace

template <typename Ops>
cudaError_t LaunchStrided(const Launch& launch) {
  return VisitReducer<Ops>(launch.spec,
                           [&](const auto& reducer) { return StartStrided(reducer, launch); });
}

template <typename Ops>
cudaError_t LaunchMerge(const Launch& launch) {
  return VisitReducer<Ops>(launch.spec, [&]<typename R>(const R& reducer) {
    return StartStrided(Merging<typename R::Algebra>(reducer), launch);
  });
}

template cudaError_t LaunchStrided<TR_FAMILY>(const Launch&);
template cudaError_t LaunchMerge<TR_FAMILY>(const Launch&);

}  // namespace tensorreduce::cuda
