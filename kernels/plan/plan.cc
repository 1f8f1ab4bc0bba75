#include "kernels/plan/plan.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/ops/op_info.h"
#include "kernels/plan/passes.h"

namespace tensorreduce {
namespace {

// Short rows in many segments are best read as columns, together with the outputs that lie side by
// side (NCHW with a small image). The rows themselves are then left for the second pass.
std::optional<Pass> PlanRowsAsColumns(const Problem& problem) {
  const Tuning& tuning = problem.machine.tuning;
  const Dim row = problem.layout.reduced[0];
  const int64_t row_bytes = row.size * problem.element_bytes;
  if (row.stride != 1 || row_bytes > tuning.short_segment_bytes ||
      SizeOf(problem.layout.reduced, 1) < 32) {
    return std::nullopt;
  }

  if (problem.outputs() > tuning.max_scratch_bytes / row.size / problem.partial_bytes)
    return std::nullopt;
  Problem columns = problem;
  Dims& kept = columns.layout.kept;
  if (kept[0].stride == row.size) {
    kept[0] = {kept[0].size * row.size, 1, 0};
  } else if (row_bytes < 2 * kRowLoads * kVectorBytes &&
             problem.count() * problem.element_bytes >= 2 * tuning.min_block_bytes) {
    kept.insert(kept.begin(), {row.size, 1, 0});
  } else {
    return std::nullopt;
  }
  columns.layout.reduced.erase(columns.layout.reduced.begin());
  return PlanColumns(columns);
}

// Batches of narrow slabs that are a few tiles long: each tile takes a piece of the run.
std::optional<Pass> PlanCutTiles(const Problem& problem) {
  const Tuning& tuning = problem.machine.tuning;
  const Layout& layout = problem.layout;
  const Dim inner = layout.kept[0];
  const Dim run = layout.reduced[0];
  if (layout.reduced.size() > 1 || layout.kept.size() == 1 || inner.stride == 0 ||
      inner.stride >= run.stride ||
      inner.size > tuning.max_cut_slab_partial_bytes / problem.partial_bytes ||
      run.stride > tuning.max_cut_slab_bytes / problem.element_bytes / run.size) {
    return std::nullopt;
  }
  const int64_t rows_per_tile =
      std::max<int64_t>(tuning.max_tile_slab_bytes / problem.element_bytes / run.stride, 1);
  const Split split = MakeSplit(CeilDiv(run.size, rows_per_tile), 1, run.size, 1);
  if (problem.outputs() > tuning.max_scratch_bytes / split.runs / problem.partial_bytes)
    return std::nullopt;

  Problem piece = problem;
  piece.layout.reduced[0].size = split.run_length;
  std::optional<Pass> pass = PlanTiles(piece);
  if (!pass || std::get<TilesShape>(pass->shape).piece == TilesShape::Piece::kRow)
    return std::nullopt;
  pass->layout.reduced[0] = run;
  pass->split = split;
  return pass;
}

Pass PlanGpu(const Problem& problem, bool vectorized) {
  if (vectorized) {
    for (const auto strategy :
         {PlanTiles, PlanCutTiles, PlanRowsAsColumns, PlanRows, PlanColumns}) {
      if (std::optional<Pass> pass = strategy(problem)) return *std::move(pass);
    }
  }
  return PlanStrided(problem, /*may_split=*/true);
}

// Makes `first` write its partials densely, and returns the layout that merges them into the
// outputs of `whole`.
Layout RedirectToScratch(const Layout& whole, Pass& first) {
  int64_t partials = 1;
  for (Dim& dim : first.layout.kept) {
    dim.step = partials;
    partials *= dim.size;
  }
  first.layout.output_offset = 0;

  Layout merge{.output_offset = whole.output_offset};
  int64_t stride = partials / SizeOf(whole.kept);
  merge.reduced = Merged({{stride, 1, whole.reduced[0].step}, {first.split.count(), partials, 0}});
  for (const Dim& dim : whole.kept) {
    merge.kept.push_back({dim.size, stride, dim.step});
    stride *= dim.size;
  }
  merge.kept = Merged(merge.kept);
  return merge;
}

// The CPU joins a task's partials while they are in its cache.
Plan WithJoin(Plan plan, int64_t outputs, const Machine& machine) {
  const ReducerInfo info = InfoOf(plan.spec);
  const bool in_columns =
      info.joins_in_columns && plan.first.family == Family::kColumns && !plan.merge;
  if (plan.sink != Sink::kJoined || !machine.is_gpu() || in_columns) return plan;
  plan.join_from = RoundUp(plan.scratch_bytes, kBufferAlignment);
  plan.scratch_bytes = *plan.join_from + outputs * info.partial_bytes;
  return plan;
}

std::string ShapeToString(const Pass& pass) {
  return std::visit(absl::Overload(
                        [](const RowsShape& s) {
                          return absl::StrFormat("lanes %dx%d", s.lanes, s.segment_lanes);
                        },
                        [](const ColumnsShape& s) {
                          return absl::StrFormat("lanes %dx%d fold %d", s.lanes, s.row_lanes,
                                                 s.fold);
                        },
                        [](const TilesShape& s) {
                          return absl::StrFormat("lanes %d slabs %d", s.lanes, s.slabs);
                        },
                        [](const StridedShape& s) { return absl::StrFormat("lanes %d", s.lanes); },
                        [](const CpuShape& s) { return absl::StrFormat("task %d", s.outputs); }),
                    pass.shape);
}

}  // namespace

Plan PlanReduction(const ReducerSpec& spec, const Layout& layout, Sink sink,
                   const Machine& machine) {
  const ReducerInfo info = InfoOf(spec);
  const Problem problem{layout, SizeOf(spec.dtype), info.partial_bytes, machine};
  Plan plan{.spec = spec, .sink = sink};
  plan.first =
      machine.is_gpu() ? PlanGpu(problem, info.vectorized) : PlanCpu(problem, /*may_split=*/true);

  const int64_t partials = SizeOf(plan.first.layout.kept) * plan.first.split.count();
  if (partials > problem.outputs()) {
    plan.merge = PlanMerge(spec, RedirectToScratch(layout, plan.first), sink, machine).first;
    plan.scratch_bytes = partials * info.partial_bytes;
  }
  plan = WithJoin(std::move(plan), problem.outputs(), machine);
  PlanRecount(problem, plan);
  return plan;
}

Plan PlanMerge(const ReducerSpec& spec, const Layout& layout, Sink sink, const Machine& machine) {
  const int partial_bytes = InfoOf(spec).partial_bytes;
  const Problem problem{layout, partial_bytes, partial_bytes, machine};
  const Pass pass = (machine.is_gpu() ? PlanStrided : PlanCpu)(problem, /*may_split=*/false);
  return WithJoin({.spec = spec, .sink = sink, .of_partials = true, .first = pass},
                  problem.outputs(), machine);
}

std::string ToString(const Plan& plan) {
  constexpr std::array<std::string_view, 4> kNames = {"rows", "columns", "tiles", "strided"};
  if (plan.recount && plan.recount->alone)
    return absl::StrCat("recount ", ToString(plan.recount->layout));
  return absl::StrCat(
      kNames[static_cast<int>(plan.first.family)], " ", ToString(plan.first.layout), " ",
      ShapeToString(plan.first),
      plan.merge ? absl::StrCat(" split ", SizeOf(plan.merge->layout.reduced)) : "");
}

}  // namespace tensorreduce
