#include "kernels/cuda/router.h"

#include "kernels/cuda/launch.h"
#include "kernels/ops/families.h"

namespace tensorreduce::cuda {
namespace {

template <typename Ops>
cudaError_t LaunchFirst(const Launch& launch) {
  switch (launch.pass.family) {
    case Family::kRows:
      return LaunchRows<Ops>(launch);
    case Family::kColumns:
      return LaunchColumns<Ops>(launch);
    case Family::kTiles:
      return LaunchTiles<Ops>(launch);
    case Family::kStrided:
      return LaunchStrided<Ops>(launch);
  }
  return cudaErrorInvalidValue;
}

template <typename Ops>
cudaError_t LaunchPasses(const Plan& plan, const Launch& only, std::byte* scratch) {
  if (plan.of_partials) return LaunchMerge<Ops>(only);
  if (!plan.merge) return LaunchFirst<Ops>(only);
  const cudaError_t error =
      LaunchFirst<Ops>({plan.spec, plan.first, only.input, scratch, Sink::kPartials, only.stream});
  if (error != cudaSuccess) return error;
  return LaunchMerge<Ops>({plan.spec, *plan.merge, scratch, only.output, only.sink, only.stream});
}

}  // namespace

cudaError_t Enqueue(const Plan& plan, const std::byte* input, std::byte* output,
                    const Joining* joining, std::byte* scratch, cudaStream_t stream) {
  if (joining != nullptr) {
    const cudaError_t error = cudaMemsetAsync(joining->misfit, 0, sizeof(Misfit), stream);
    if (error != cudaSuccess) return error;
  }
  return VisitKernels(plan.spec.op, [&]<typename Ops>(TypeTag<Ops>) {
    if (!plan.join_from) {
      return LaunchPasses<Ops>(
          plan, {plan.spec, plan.first, input, output, plan.sink, stream, joining}, scratch);
    }
    std::byte* const partials = scratch + *plan.join_from;
    const cudaError_t error = LaunchPasses<Ops>(
        plan, {plan.spec, plan.first, input, partials, Sink::kPartials, stream}, scratch);
    if (error != cudaSuccess) return error;
    const int64_t outputs = SizeOf(plan.merge.value_or(plan.first).layout.kept);
    return LaunchJoin<Ops>(plan.spec, partials, outputs, *joining, stream);
  });
}

cudaError_t Enqueue(const ScanPlan& plan, const std::byte* input, std::byte* output,
                    ScanCarry carry, ScanNodes nodes, cudaStream_t stream) {
  return VisitScanKernels(plan.spec.op, [&]<typename Ops>(TypeTag<Ops>) {
    if constexpr (Ops::template Reducer<float>::kScans) {
      return LaunchScan<Ops>(plan, input, output, carry, nodes, stream);
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

}  // namespace tensorreduce::cuda
