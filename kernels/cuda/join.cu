// The join kernel: a thread carries out a Joining for one output's partial.

#include "kernels/cuda/block.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/ops/join.h"
#include "kernels/ops/summary.h"

namespace tensorreduce::cuda {
namespace {

template <typename Algebra>
__global__ __launch_bounds__(kBlockThreads) void JoinPartials(
    const __grid_constant__ Algebra algebra, const std::byte* partials, int64_t outputs,
    const __grid_constant__ Joining joining) {
  AwaitEarlierKernel();
  const int64_t i = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (i >= outputs) return;
  algebra.Save(reinterpret_cast<const typename Algebra::Partial*>(partials)[i],
               [&](auto cell) { Join(joining, cell, i); });
}

}  // namespace

template <typename Ops>
cudaError_t LaunchJoin(const ReducerSpec& spec, const std::byte* partials, int64_t outputs,
                       const Joining& joining, cudaStream_t stream) {
  return VisitReducer<Ops>(spec, [&]<typename R>(const R& reducer) {
    const typename R::Algebra& algebra = reducer;
    return Start(JoinPartials<typename R::Algebra>, CeilDiv(outputs, kBlockThreads), {}, 0, stream,
                 algebra, partials, outputs, joining);
  });
}

template cudaError_t LaunchJoin<TR_FAMILY>(const ReducerSpec&, const std::byte*, int64_t,
                                           const Joining&, cudaStream_t);

}  // namespace tensorreduce::cuda
