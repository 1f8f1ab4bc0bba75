// Sums into many groups by integer atomics. See operands/ledger.h.

#ifndef TENSORREDUCE_KERNELS_CUDA_OPERANDS_LEDGER_CUH_
#define TENSORREDUCE_KERNELS_CUDA_OPERANDS_LEDGER_CUH_

#include "kernels/cuda/operands/fold.cuh"

namespace tensorreduce::cuda {

// Atomics on one word take turns, so a thread keeps the sum of a label that it meets often.
template <typename Reader>
__global__ __launch_bounds__(kBlockThreads,
                             Reader::kBlocks) void FillLedger(const __grid_constant__ Reader reader,
                                                              const __grid_constant__ Walk walk,
                                                              const __grid_constant__ Track track,
                                                              bool counts, Misfit* misfit) {
  constexpr int kPatience = 8;
  AwaitEarlierKernel();
  const Ledger& ledger = walk.ledger;
  const int64_t chunk = walk.kept.size.Quotient(blockIdx.x);
  const int64_t kept = blockIdx.x - chunk * walk.kept.size.value();
  auto* const words = reinterpret_cast<unsigned long long*>(
      ledger.words + static_cast<int>(chunk) % ledger.copies * ledger.size() +
      walk.Column(0, kept));
  const auto enter = [&](int group, Ledger::Entry entry) {
    if (entry.amount != 0) atomicAdd(words + entry.row * ledger.columns + group, entry.amount);
  };

  int held = 0;
  int misses = kPatience - 1;
  int count = 0;
  double sum = 0;
  const auto hand_in = [&] {
#pragma unroll 1
    while (sum != 0) {
      const float part = __double2float_rz(sum);
      enter(held, Ledger::EntryOf(part));
      sum -= part;
    }
    enter(held, {Ledger::kCountRow, counts ? count : 0});
    count = 0;
  };
  ReadLabelled(reader, walk, track, chunk, kept, misfit,
               [&](int group, const Taken& taken, int64_t) {
                 if (group != held && ++misses >= kPatience) {
                   hand_in();
                   held = group;
                 }
                 if (group == held) {
                   misses = 0;
                   ++count;
                   const double next = AddUp(sum, taken.real);
                   if (next == AddDown(sum, taken.real) && std::fabs(next) < 0x1p128) {
                     sum = next;
                     return;
                   }
                 } else if (counts) {
                   enter(group, {Ledger::kCountRow, 1});
                 }
                 enter(group, Ledger::EntryOf(static_cast<float>(taken.real)));
               });
  hand_in();
}

template <typename Reader>
__global__ void CloseLedger(const __grid_constant__ Walk walk,
                            const __grid_constant__ Joining joining) {
  AwaitEarlierKernel();
  const int64_t column = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (column < walk.ledger.columns) JoinFromLedger(walk, joining, column);
}

template <typename Reader>
cudaError_t StartLedger(const Reader& reader, const OperandLaunch& launch, const Joining& joining) {
  const Walk walk = launch.Ready(launch.plan.packed);
  const Ledger& ledger = walk.ledger;
  cudaError_t error =
      cudaMemsetAsync(ledger.words, 0, ledger.copies * ledger.size() * 8, launch.stream);
  if (error != cudaSuccess) return error;
  error =
      Start(FillLedger<Reader>, walk.chunks * walk.kept.size.value(), {}, 0, launch.stream, reader,
            walk, Track(walk, launch.loader), launch.plan.spec.op == Op::kMean, joining.misfit);
  if (error != cudaSuccess) return error;
  return Start(CloseLedger<Reader>, CeilDiv(ledger.columns, kBlockThreads), {}, 0, launch.stream,
               walk, joining);
}

}  // namespace tensorreduce::cuda

#endif  // TENSORREDUCE_KERNELS_CUDA_OPERANDS_LEDGER_CUH_
