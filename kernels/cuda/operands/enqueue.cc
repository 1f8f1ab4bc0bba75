#include "kernels/cuda/operands/enqueue.h"

#include <string_view>

#include "kernels/cuda/launch.h"
#include "kernels/cuda/operands/kernels.h"
#include "kernels/cuda/runtime.h"
#include "kernels/operands/folders.h"
#include "kernels/operands/operands.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cuda {
namespace {

absl::Status Launched(cudaError_t error) { return ToStatus(error, "launching a reduction"); }

template <typename T>
absl::Status Clear(T* item, cudaStream_t stream) {
  return Launched(item == nullptr ? cudaSuccess : cudaMemsetAsync(item, 0, sizeof(T), stream));
}

// The counters of the recount's blocks, and that of its doubts.
absl::Status ClearCounters(const OperandLaunch& launch) {
  const Recounting& recount = launch.plan.recount;
  return Launched(LaunchClear({reinterpret_cast<int64_t*>(launch.scratch + recount.counters_at),
                               reinterpret_cast<int64_t*>(launch.scratch + recount.doubts_at) + 1},
                              launch.stream));
}

cudaError_t Fold(const OperandLaunch& launch, const Joining& joining) {
  if (!launch.plan.narrow) {
    return VisitFolders(launch.plan, [&]<typename Folders>(TypeTag<Folders>) {
      return LaunchFolders<Folders>(launch, joining);
    });
  }
  if (launch.loader.Has(kWeights)) return LaunchNarrow<kWeights>(launch, joining);
  if (launch.loader.Has(kMinus)) return LaunchNarrow<kMinus>(launch, joining);
  return LaunchNarrow<kInput>(launch, joining);
}

}  // namespace

absl::StatusOr<OperandLaunch> OperandWork::Prepare() const {
  OperandLaunch launch = {.plan = plan, .loader = plan.loader, .stream = stream};
  launch.loader.data[kInput] = input;
  const bool sorts = plan.walk.grouping == Walk::Groups::kSorted;
  uint32_t* keys = nullptr;
  uint32_t* order = nullptr;
  size_t sort_bytes = 0;
  if (sorts) TR_RETURN_IF_ERROR(Launched(LaunchSort(launch, keys, order, nullptr, sort_bytes)));
  TR_ASSIGN_OR_RETURN(launch.scratch,
                      memory.Reserve(plan.scratch_bytes + static_cast<int64_t>(sort_bytes)));
  if (!plan.edges.empty()) {
    const std::string_view edges(reinterpret_cast<const char*>(plan.edges.data()),
                                 plan.edges.size() * sizeof(double));
    TR_RETURN_IF_ERROR(lease.Upload(absl::Cord(edges), launch.scratch + plan.edges_at));
    launch.loader.edges = reinterpret_cast<const double*>(launch.scratch + plan.edges_at);
  }
  if (!sorts) return launch;

  keys = reinterpret_cast<uint32_t*>(launch.scratch + plan.labels_at);
  order = keys + RoundUp(plan.walk.labels(), 64);
  auto* const starts = reinterpret_cast<uint32_t*>(launch.scratch + plan.starts_at);
  static_assert(sizeof(Survey) <= 2 * sizeof(Misfit));
  auto* const surveyed = reinterpret_cast<Survey*>(launch.scratch + plan.misfit_at);
  TR_RETURN_IF_ERROR(Clear(surveyed, stream));
  TR_RETURN_IF_ERROR(Launched(LaunchKeys(launch, keys, order, surveyed)));
  Survey survey = {};
  TR_RETURN_IF_ERROR(lease.Download(reinterpret_cast<const std::byte*>(surveyed),
                                    {reinterpret_cast<std::byte*>(&survey), sizeof survey}));
  if (survey.misfit.kind == Misfit::Kind::kLabel)
    return LabelError(survey.misfit.value, plan.loader.groups);
  if (survey.unsorted != 0) {
    TR_RETURN_IF_ERROR(
        Launched(LaunchSort(launch, keys, order, launch.scratch + plan.scratch_bytes, sort_bytes)));
  }
  TR_RETURN_IF_ERROR(Launched(LaunchStarts(launch, keys, starts)));
  launch.order = order;
  launch.starts = starts;
  return launch;
}

absl::Status OperandWork::Join(Joining joining) const {
  TR_RETURN_IF_ERROR(Clear(joining.misfit, stream));
  TR_RETURN_IF_ERROR(Clear(joining.doubts.list, stream));
  TR_ASSIGN_OR_RETURN(const OperandLaunch launch, Prepare());
  if (!InfoOf(plan.spec.op).Has(kSums) || joining.cells != nullptr)
    return Launched(Fold(launch, joining));
  joining.doubts = {reinterpret_cast<int64_t*>(launch.scratch + plan.recount.doubts_at),
                    plan.recount.max_doubts};
  TR_RETURN_IF_ERROR(ClearCounters(launch));
  TR_RETURN_IF_ERROR(Launched(Fold(launch, joining)));
  return Launched(LaunchOperandRecount(launch, &joining, {}, nullptr));
}

absl::Status OperandWork::Recount(std::span<const int64_t> doubts, int64_t* records) const {
  TR_ASSIGN_OR_RETURN(const OperandLaunch launch, Prepare());
  TR_RETURN_IF_ERROR(ClearCounters(launch));
  return Launched(LaunchOperandRecount(launch, nullptr, doubts, records));
}

absl::Status OperandWork::Form(const Joining& joining) const {
  TR_RETURN_IF_ERROR(Clear(joining.misfit, stream));
  TR_ASSIGN_OR_RETURN(const OperandLaunch launch, Prepare());
  return Launched(LaunchForm(launch, joining));
}

}  // namespace tensorreduce::cuda
