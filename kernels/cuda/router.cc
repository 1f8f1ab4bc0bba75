#include "kernels/cuda/router.h"

#include <utility>

#include "kernels/cuda/launch.h"
#include "kernels/ops/recount.h"
#include "kernels/ops/summary.h"

#define TR_RETURN_IF_FAILED(...) \
  if (const cudaError_t error = (__VA_ARGS__); error != cudaSuccess) return error

namespace tensorreduce::cuda {
namespace {

template <typename Ops>
cudaError_t LaunchFirst(const Launch& launch) {
  const Family family = launch.pass.family;
  if (family == Family::kRows) return LaunchRows<Ops>(launch);
  if (family == Family::kStrided) return LaunchStrided<Ops>(launch);
  if constexpr (Ops::template Reducer<float>::kRowsOnly) {
    return cudaErrorInvalidValue;
  } else {
    return family == Family::kColumns ? LaunchColumns<Ops>(launch) : LaunchTiles<Ops>(launch);
  }
}

// `last` says where the last pass writes.
template <typename Ops>
cudaError_t LaunchPasses(const Plan& plan, const Launch& last, std::byte* scratch) {
  if (plan.of_partials) return LaunchMerge<Ops>(last);
  if (!plan.merge) return LaunchFirst<Ops>(last);
  TR_RETURN_IF_FAILED(LaunchFirst<Ops>({plan.spec, plan.first, last.input, scratch, Sink::kPartials,
                                        last.stream, nullptr, last.counters}));
  return LaunchMerge<Ops>(
      {plan.spec, *plan.merge, scratch, last.output, last.sink, last.stream, last.joining});
}

// The `counters` are zero before the last pass starts.
cudaError_t LaunchAll(const Plan& plan, const std::byte* input, const Joining& joining,
                      std::span<int64_t> counters, std::byte* scratch, cudaStream_t stream) {
  if (!counters.empty() && !plan.merge && !plan.join_from)
    TR_RETURN_IF_FAILED(LaunchClear(std::exchange(counters, {}), stream));
  if (plan.given_partials != nullptr) input = plan.given_partials;
  return VisitGpuKernels(plan.spec, [&]<typename Ops>(TypeTag<Ops>) {
    if (!plan.join_from) {
      return LaunchPasses<Ops>(
          plan,
          {plan.spec, plan.first, input, joining.results, plan.sink, stream, &joining, counters},
          scratch);
    }
    std::byte* const partials = scratch + *plan.join_from;
    TR_RETURN_IF_FAILED(LaunchPasses<Ops>(
        plan, {plan.spec, plan.first, input, partials, Sink::kPartials, stream, nullptr, counters},
        scratch));
    const int64_t outputs = SizeOf(plan.merge.value_or(plan.first).layout.kept);
    return LaunchJoin<Ops>(plan.spec, partials, outputs, joining, stream);
  });
}

template <typename T>
cudaError_t Clear(T* item, cudaStream_t stream) {
  return item == nullptr ? cudaSuccess : cudaMemsetAsync(item, 0, sizeof(T), stream);
}

// The counters of blocks, and that of the doubts.
std::span<int64_t> Counters(const Recounting& recount, std::byte* scratch) {
  return {reinterpret_cast<int64_t*>(scratch + recount.counters_at),
          reinterpret_cast<int64_t*>(scratch + recount.doubts_at) + 1};
}

}  // namespace

cudaError_t Enqueue(const Plan& plan, const std::byte* input, std::byte* output,
                    const Joining* given, std::byte* scratch, cudaStream_t stream) {
  Joining joining = given != nullptr ? *given : PlainJoining(plan.spec, output);
  TR_RETURN_IF_FAILED(Clear(joining.misfit, stream));
  TR_RETURN_IF_FAILED(Clear(joining.doubts.list, stream));
  if (!plan.recount || joining.cells != nullptr)
    return LaunchAll(plan, input, joining, {}, scratch, stream);

  const Recounting& recount = *plan.recount;
  if (!recount.alone) {
    joining.doubts = {reinterpret_cast<int64_t*>(scratch + recount.doubts_at), recount.max_doubts};
    TR_RETURN_IF_FAILED(
        LaunchAll(plan, input, joining, Counters(recount, scratch), scratch, stream));
  }
  return LaunchRecount(plan.spec, recount, input, &joining, {}, nullptr, scratch, stream);
}

cudaError_t EnqueueRecords(const Plan& plan, const std::byte* input,
                           std::span<const int64_t> positions, int64_t* records, std::byte* scratch,
                           cudaStream_t stream) {
  if (!plan.recount) return cudaErrorInvalidValue;
  if (!plan.recount->alone)
    TR_RETURN_IF_FAILED(LaunchClear(Counters(*plan.recount, scratch), stream));
  return LaunchRecount(plan.spec, *plan.recount, input, nullptr, positions, records, scratch,
                       stream);
}

cudaError_t Enqueue(const ScanPlan& plan, const std::byte* input, std::byte* output,
                    ScanCarry carry, ScanNodes nodes, cudaStream_t stream) {
  TR_RETURN_IF_FAILED(Clear(carry.overflowed, stream));
  return VisitScanKernels(plan.spec.op, [&]<typename Ops>(TypeTag<Ops>) {
    if constexpr (Ops::template Reducer<float>::kScans) {
      return LaunchScan<Ops>(plan, input, output, carry, nodes, stream);
    } else {
      return cudaErrorInvalidValue;
    }
  });
}

}  // namespace tensorreduce::cuda
