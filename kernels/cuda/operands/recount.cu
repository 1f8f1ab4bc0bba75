// Recounts sums with operands.

#include "kernels/cuda/operands/kernels.h"
#include "kernels/cuda/recount.cuh"
#include "kernels/operands/recount.h"

namespace tensorreduce::cuda {
namespace {

struct OperandReader : OperandRecounter {
  __device__ __forceinline__ void Fold(Recount& total, int64_t doubt, Portion own) const {
    const Stretch all = ElementsOf(doubt);
    const int64_t length = CeilDiv(all.end - all.begin, own.parts);
    const int64_t begin = all.begin + own.part * length;
    OperandRecounter::Fold(
        total, doubt, {all.segment, begin + own.lane, min(begin + length, all.end)}, own.lanes);
  }
};

}  // namespace

cudaError_t LaunchOperandRecount(const OperandLaunch& launch, const Joining* joining,
                                 std::span<const int64_t> doubts, int64_t* records) {
  const OperandPlan& plan = launch.plan;
  const Walk walk = launch.Ready(plan.walk);
  const int64_t longest = walk.longest_recount();
  // Results are seldom in doubt, so their threads are shared out for the longest segment.
  const int64_t sharing =
      joining == nullptr && walk.grouping == Walk::Groups::kSorted ? walk.groups.value() : 1;
  const int64_t abreast =
      plan.across ? std::min(kSectorBytes / launch.loader.bytes[kInput], walk.dims[0].size.value())
                  : 0;
  return StartRecount(OperandReader{{plan, walk, launch.loader, joining}}, plan.recount,
                      {joining, doubts, records, 0, walk.outputs(), longest / sharing, abreast},
                      launch.scratch, launch.stream);
}

}  // namespace tensorreduce::cuda
