#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "kernels/ops/op_info.h"
#include "kernels/plan/passes.h"
#include "kernels/plan/scan_plan.h"

namespace tensorreduce {
namespace {

void PlanCpuScan(const Problem& problem, ScanPlan& plan) {
  const Tuning& tuning = problem.machine.tuning;
  const Layout& layout = plan.layout;
  const Dim kept = layout.kept[0];
  const Dim scanned = layout.reduced[0];
  const int64_t widest = std::max(problem.element_bytes, problem.result_bytes);
  const bool interleaved = kept.size > 1 && std::abs(kept.step) < std::abs(scanned.step);
  const bool transposed =
      FirstInOutput(layout.kept) != 0 || (kept.size > 1 && Nested(layout) != interleaved);
  const int64_t slab = scanned.size * (interleaved ? kept.size : 1);
  const bool short_slabs = (interleaved ? layout.kept.size() > 1 && slab * widest < 2 * kCpuRowBytes
                                        : slab * widest < 256 || slab < 64);

  ScanPlan::Cpu& cpu = plan.cpu;
  cpu.turned = problem.outputs() >= 16 && (transposed || short_slabs);
  if (cpu.turned) {
    cpu.shape = TurnedShape(layout, static_cast<int>(widest), transposed);
  } else if (interleaved) {
    // Strips are narrowed to share them out, but not so far that each row is only a few lines.
    const int64_t wanted = CeilDiv(tuning.cpu_scan_tasks, SizeOf(layout.kept, 1));
    cpu.shape.outputs = EvenCut(
        kept.size,
        std::clamp(RoundUp(CeilDiv(kept.size, wanted), 64), kCpuRowBytes / widest, kCpuTaskOutputs),
        64);
  } else {
    cpu.shape.outputs = EvenCut(
        kept.size, std::min(tuning.cpu_task_elements / 4 / scanned.size, kCpuTaskOutputs), 1);
  }
  // Chunks cost a second read, so they are only for sequences too few to share out.
  const int64_t each = cpu.shape.outputs * cpu.shape.groups;
  const int64_t chunk = std::clamp(scanned.size / tuning.cpu_tasks,
                                   std::min(tuning.cpu_task_elements / each, kMaxChain), kMaxChain);
  cpu.chunk_length =
      CeilDiv(problem.outputs(), each) >= 8 ? scanned.size : std::min(chunk, scanned.size);
  const int64_t chunks = CeilDiv(scanned.size, cpu.chunk_length);
  if (chunks > 1) plan.scratch_bytes = chunks * problem.outputs() * problem.partial_bytes;
}

}  // namespace

ScanPlan PlanScan(const ReducerSpec& spec, const Layout& layout, bool exclusive,
                  const Machine& machine) {
  ScanPlan plan{.spec = spec, .exclusive = exclusive, .layout = layout};
  const Problem problem = Problem::For(spec, layout, machine);
  (machine.is_gpu() ? PlanGpuScan : PlanCpuScan)(problem, plan);
  return plan;
}

std::string ToString(const ScanPlan& plan) {
  const auto& axes = plan.gpu.load.axes;
  const CpuShape& shape = plan.cpu.shape;
  const std::string tile =
      plan.cpu.chunk_length == 0
          ? absl::StrFormat("%dx%dx%d", axes[0].size, axes[1].size, axes[2].size)
          : absl::StrFormat("%dx%dx%d", plan.cpu.chunk_length, shape.outputs, shape.groups);
  return absl::StrFormat("scan %s tile %s%s%s", ToString(plan.layout), tile,
                         plan.cpu.turned ? " turned" : "",
                         plan.gpu.radix == 1      ? " chained"
                         : plan.scratch_bytes > 0 ? " split"
                                                  : "");
}

}  // namespace tensorreduce
