// Recounts the sums of one strided input.

#include <algorithm>

#include "kernels/cuda/indexer.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/recount.cuh"

namespace tensorreduce::cuda {
namespace {

struct StridedReader : Recounter {
  __device__ __forceinline__ void Fold(Recount& total, int64_t position, Portion own) const {
    const int64_t base = offset + outputs.Locate(position - output_offset).offset;
    const int64_t length = own.parts > 1 ? CeilDiv(elements.size(), own.parts) : elements.size();
    const int64_t end = min((own.part + 1) * length, elements.size());
#pragma unroll 1
    for (int64_t next = own.part * length + own.lane; next < end; next += kRun * own.lanes) {
      Elements run = {};
      int count = 0;
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (next + i * own.lanes >= end) continue;
        run.words[i] = Load(input, base + elements.Locate(next + i * own.lanes).offset);
        ++count;
      }
      Recounter::Fold(total, run, count);
    }
  }
  __device__ int64_t Recorded(int64_t position) const { return position; }

  const std::byte* input;
  int64_t offset;
  int64_t output_offset;
  Indexer outputs;
  Indexer elements;
};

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
  const Dim& kept = layout.kept[0];
  const bool across = kept.size > 1 && std::abs(kept.stride) < layout.reduced[0].stride;
  const StridedReader reader = {{spec, joining},      input,
                                layout.offset,        layout.output_offset,
                                Indexer(layout.kept), Indexer(layout.reduced)};
  return StartRecount(
      reader, plan,
      {joining, positions, records, layout.output_offset, SizeOf(layout.kept),
       SizeOf(layout.reduced), across ? std::min(kSectorBytes / SizeOf(spec.dtype), kept.size) : 0},
      scratch, stream);
}

}  // namespace tensorreduce::cuda
