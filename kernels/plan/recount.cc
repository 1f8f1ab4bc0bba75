#include <algorithm>

#include "kernels/plan/passes.h"

namespace tensorreduce {
namespace {

bool MayDoubt(const ReducerSpec& spec, Sink sink) {
  if (!InfoOf(spec.op).Has(kSums) || spec.statistics != 0 || sink == Sink::kPartials) return false;
  if (sink == Sink::kJoined || IsFloat(spec.mapped_dtype())) return true;
  const int bits = std::bit_width(static_cast<uint64_t>(spec.count)) + 8 * SizeOf(spec.dtype);
  return spec.op == Op::kMean ? bits > 53 || spec.count >= 1 << 28 : bits > 63 && !spec.wrap;
}

Layout InOutputOrder(Layout layout) {
  for (Dim& dim : layout.kept) {
    if (dim.step < 0) Flip(dim, layout.offset, layout.output_offset);
  }
  std::ranges::sort(layout.kept, {}, &Dim::step);
  return layout;
}

}  // namespace

void PlanRecount(const Problem& problem, Plan& plan) {
  if (!MayDoubt(plan.spec, plan.sink)) return;
  const Machine& machine = problem.machine;
  const Tuning& tuning = machine.tuning;
  const int64_t outputs = problem.outputs();
  Recounting& recount = plan.recount.emplace(InOutputOrder(problem.layout));
  // Those of float64 have half the threads.
  int resident = tuning.recount_blocks * (plan.spec.mapped_dtype() == DType::kFloat64 ? 2 : 1);
  // Blocks start while tiles still run, and so only where those leave room in shared memory.
  if (plan.first.family == Family::kTiles) resident = std::min(resident, kTileBlocks);
  recount.blocks = machine.multiprocessors * resident;
  recount.max_parts = std::max<int64_t>(problem.count() / tuning.min_recount_part, 1);
  recount.alone = machine.is_gpu() && problem.count() <= tuning.max_recount_alone_bytes /
                                                             problem.element_bytes / outputs;
  if (recount.alone) return;

  const int64_t sharing = recount.max_parts > 1 ? recount.blocks : 0;
  recount.max_doubts =
      std::min(outputs, std::max<int64_t>(outputs / tuning.outputs_per_doubt, 1024));
  recount.counters_at = RoundUp(plan.scratch_bytes, kBufferAlignment);
  recount.doubts_at = recount.counters_at + sharing * 8;
  recount.parts_at = recount.doubts_at + (1 + recount.max_doubts) * 8;
  plan.scratch_bytes = recount.parts_at + sharing * kRecountPartWords * 8;
}

}  // namespace tensorreduce
