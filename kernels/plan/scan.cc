#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "absl/strings/str_format.h"
#include "kernels/ops/op_info.h"
#include "kernels/plan/passes.h"
#include "kernels/plan/scan_plan.h"

namespace tensorreduce {
namespace {

void PlanGpuScan(ScanPlan& plan, int partial_bytes, const Tuning& tuning) {
  const Dim scanned = plan.layout.reduced[0];
  ScanPlan::Gpu& gpu = plan.gpu;
  gpu.offset = plan.layout.offset;
  gpu.output_offset = plan.layout.output_offset;
  gpu.rows = {scanned};
  for (Dim dim : plan.layout.kept) {
    if ((dim.stride != 0 && dim.stride < std::abs(scanned.stride)) ||
        std::abs(dim.step) < std::abs(scanned.step)) {
      gpu.columns.push_back(dim);
    } else {
      // The order of sequences is free; matching the scan's lets a reverse scan merge with them.
      if ((dim.step < 0) != (scanned.step < 0)) Flip(dim, gpu.offset, gpu.output_offset);
      gpu.rows.push_back(dim);
    }
  }
  gpu.rows = Merged(gpu.rows);
  gpu.columns = Merged(gpu.columns);
  gpu.load_down = std::abs(scanned.stride) < gpu.columns[0].stride;
  gpu.store_down = std::abs(scanned.step) < std::abs(gpu.columns[0].step);

  const int64_t rows = SizeOf(gpu.rows);
  const int64_t columns = SizeOf(gpu.columns);
  gpu.result_bytes = SizeOf(ResultDType(plan.spec.op, plan.spec.mapped_dtype()));
  const int64_t tile = int64_t{kBlockThreads} * ScanRun(gpu.result_bytes);
  // A warp's width, or more if all the rows then still fit in a tile.
  const int64_t widest = std::clamp<int64_t>(tile / PowerAbove(rows), kWarpThreads, kBlockThreads);
  gpu.tile_columns = static_cast<int>(std::min(PowerAbove(columns), widest));
  while (gpu.tile_columns > tuning.min_scan_strip_columns &&
         columns * 4 < RoundUp(columns, gpu.tile_columns) * 3) {
    gpu.tile_columns /= 2;
  }
  gpu.tile_rows = static_cast<int>(tile / gpu.tile_columns);
  if (rows <= gpu.tile_rows) return;
  // Tiles of whole sequences need no look-back, which is worth leaving part of each unused. If they
  // can, they also start on a vector's boundary.
  for (const int64_t unit :
       {std::lcm(std::min<int64_t>(scanned.size, tile + 1), kVectorBytes), scanned.size}) {
    if (const int64_t whole = gpu.tile_rows / unit * unit; whole * 4 >= gpu.tile_rows * 3) {
      gpu.tile_rows = static_cast<int>(whole);
      return;
    }
  }

  gpu.radix = std::min(kBlockThreads / gpu.tile_columns, kWarpThreads);
  int64_t nodes = 0;
  for (int64_t level = CeilDiv(rows, gpu.tile_rows); level > 0; level /= gpu.radix) nodes += level;
  // Each four bytes of a partial travel with four that say they are ready.
  plan.scratch_bytes = nodes * RoundUp(columns, gpu.tile_columns) * 2 * partial_bytes;
}

void PlanCpuScan(ScanPlan& plan, int partial_bytes, const Tuning& tuning) {
  const Dim kept = plan.layout.kept[0];
  const Dim scanned = plan.layout.reduced[0];
  const bool interleaved = std::abs(kept.step) < std::abs(scanned.step);
  plan.cpu.sequences = std::clamp<int64_t>(
      interleaved ? kCpuTaskOutputs / 4 : tuning.cpu_task_elements / scanned.size, 1,
      std::min(kept.size, kCpuTaskOutputs));
  // Chunks cost a second read, so they are only for sequences too few to share out.
  const int64_t tasks = CeilDiv(kept.size, plan.cpu.sequences) * SizeOf(plan.layout.kept, 1);
  const int64_t chunk = std::min(tuning.cpu_task_elements / plan.cpu.sequences, kMaxChain);
  plan.cpu.chunk_length = tasks >= 8 ? scanned.size : std::min(chunk, scanned.size);
  const int64_t chunks = CeilDiv(scanned.size, plan.cpu.chunk_length);
  if (chunks > 1) plan.scratch_bytes = chunks * SizeOf(plan.layout.kept) * partial_bytes;
}

}  // namespace

ScanPlan PlanScan(const ReducerSpec& spec, const Layout& layout, bool exclusive,
                  const Machine& machine) {
  ScanPlan plan{.spec = spec, .exclusive = exclusive, .layout = layout};
  const int partial_bytes = InfoOf(spec).partial_bytes;
  if (machine.is_gpu()) {
    PlanGpuScan(plan, partial_bytes, machine.tuning);
  } else {
    PlanCpuScan(plan, partial_bytes, machine.tuning);
  }
  return plan;
}

std::string ToString(const ScanPlan& plan) {
  const bool gpu = plan.gpu.tile_rows != 0;
  return absl::StrFormat("scan %s tile %dx%d%s", ToString(plan.layout),
                         gpu ? plan.gpu.tile_rows : plan.cpu.chunk_length,
                         gpu ? plan.gpu.tile_columns : plan.cpu.sequences,
                         plan.scratch_bytes > 0 ? " split" : "");
}

}  // namespace tensorreduce
