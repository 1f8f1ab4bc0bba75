#include "kernels/plan/plan.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/ops/op_info.h"
#include "kernels/ops/statistics.h"
#include "kernels/plan/passes.h"

namespace tensorreduce {
namespace {

Pass PlanFirst(const Problem& problem, const ReducerInfo& info) {
  if (!problem.machine.is_gpu()) return PlanCpu(problem, /*of_partials=*/false);
  if (info.vectorized) {
    for (const auto strategy : {PlanTurnedTiles, PlanTiles, PlanCutTiles, PlanRows, PlanColumns}) {
      if (info.rows_only && strategy != PlanRows) continue;
      if (std::optional<Pass> pass = strategy(problem)) return *std::move(pass);
    }
  }
  return PlanStrided(problem, /*may_split=*/true);
}

// A short innermost run in many segments is best read as columns, together with the outputs that
// lie beside it (NCHW with a small image). The run itself is then left for the second pass.
bool DefersRun(const Problem& problem) {
  const Tuning& tuning = problem.machine.tuning;
  const Dim run = problem.layout.reduced[0];
  const Dim kept = problem.layout.kept[0];
  const bool nested = Nested(problem.layout);
  const int64_t segments = SizeOf(problem.layout.reduced, 1);
  if (segments < 32 || (nested ? kept.stride != 1 || run.stride != kept.size : run.stride != 1) ||
      problem.outputs() > tuning.max_scratch_bytes / run.size / problem.partial_bytes) {
    return false;
  }
  const int64_t bytes = problem.element_bytes;
  const int64_t stretch = run.size * run.stride * bytes;
  if (!problem.machine.is_gpu()) {
    return (stretch < kCpuRowBytes ||
            (nested && kept.size < 64 && run.size < tuning.cpu_narrow_rows)) &&
           (segments * bytes >= 4 * kCpuRowBytes || (segments >= 64 && problem.outputs() < 64));
  }
  if (nested) {
    return kept.size * bytes < 256 && stretch < tuning.min_folded_run_bytes &&
           segments * bytes >= tuning.min_bytes_per_partial_byte * problem.partial_bytes;
  }
  return stretch <= tuning.short_segment_bytes &&
         (kept.stride == run.size || (stretch < 2 * kRowLoads * kVectorBytes &&
                                      problem.count() * bytes >= 2 * tuning.min_block_bytes));
}

// Narrow kept dims that only their order in the output keeps from merging.
bool MergesInScratch(const Problem& problem) {
  const Dims& kept = problem.layout.kept;
  const int64_t bytes = problem.count() * problem.element_bytes;
  const int64_t width = kept[0].size * problem.element_bytes;
  // The CPU's tiles would use little of each line of the cache, which is worse than more partials.
  const bool pays =
      !problem.machine.is_gpu() && width < kSectorBytes
          ? bytes >= 4 * int64_t{problem.partial_bytes}
          : bytes >= std::max<int64_t>(1024, problem.machine.tuning.min_bytes_per_partial_byte *
                                                 problem.partial_bytes);
  return kept.size() > 1 && Nested(problem.layout) && width < 1024 &&
         kept[1].stride == kept[0].size * kept[0].stride && pays &&
         problem.outputs() >= (64 << 10) / bytes;
}

// A first pass that writes dense partials, in the order of the input, and a second that merges them
// into the outputs. The second still lacks the dim of the first one's split.
struct TwoLayouts {
  Layout first;
  Layout second;
};

TwoLayouts ThroughScratch(const Layout& whole, bool defers_run) {
  Layout first{
      .offset = whole.offset, .index_offset = whole.index_offset, .reduced = whole.reduced};
  Layout second{.output_offset = whole.output_offset};
  int64_t partials = 1;
  const auto pass_on = [&](const Dim& dim, Dims& to) {
    first.kept.push_back({dim.size, dim.stride, partials});
    to.push_back({dim.size, partials, dim.step});
    partials *= dim.size;
  };
  const size_t inside = defers_run && Nested(whole) ? 1 : 0;
  for (size_t d = 0; d <= whole.kept.size(); ++d) {
    if (defers_run && d == inside) pass_on(whole.reduced[0], second.reduced);
    if (d < whole.kept.size()) pass_on(whole.kept[d], second.kept);
  }
  if (defers_run) first.reduced.erase(first.reduced.begin());
  first.kept = Merged(first.kept);
  second.kept = Merged(second.kept);
  return {first, second};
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
  return std::visit(
      absl::Overload(
          [](const RowsShape& s) {
            return absl::StrFormat("lanes %dx%d", s.lanes, s.segment_lanes);
          },
          [](const ColumnsShape& s) {
            return absl::StrFormat("lanes %dx%d fold %d", s.lanes, s.row_lanes, s.fold);
          },
          [](const TilesShape& s) {
            return absl::StrFormat("lanes %d box %dx%d", s.run_lanes * s.segment_lanes,
                                   s.staging.axes[TilesShape::kInner].size,
                                   s.staging.axes[TilesShape::kSlabs].size);
          },
          [](const StridedShape& s) { return absl::StrFormat("lanes %d", s.lanes); },
          [](const CpuShape& s) { return absl::StrFormat("task %dx%d", s.outputs, s.groups); }),
      pass.shape);
}

}  // namespace

Problem Problem::For(const ReducerSpec& spec, const Layout& layout, const Machine& machine) {
  // The CPU keeps each statistic's partials apart.
  const bool several = spec.statistics != 0 && !machine.is_gpu();
  return {layout, SizeOf(spec.dtype),
          several ? static_cast<int>(StartOfStatistic(kStatistics.size(), 1))
                  : InfoOf(spec).partial_bytes,
          SizeOf(ResultDType(spec.op, spec.mapped_dtype())), machine};
}

Plan PlanReduction(const ReducerSpec& spec, const Layout& layout, Sink sink,
                   const Machine& machine) {
  const ReducerInfo info = InfoOf(spec);
  const Problem problem = Problem::For(spec, layout, machine);
  Plan plan{.spec = spec, .sink = sink, .first = PlanFirst(problem, info)};

  const bool may_be_columns =
      !machine.is_gpu() || (info.vectorized && !info.rows_only &&
                            (plan.first.family != Family::kTiles || plan.first.split.count() > 1));
  const bool defers_run = may_be_columns && DefersRun(problem);
  if (defers_run || plan.first.split.count() > 1 || (may_be_columns && MergesInScratch(problem))) {
    auto [first, second] = ThroughScratch(layout, defers_run);
    const int64_t partials = SizeOf(first.kept);
    plan.first = PlanFirst({std::move(first), problem.element_bytes, problem.partial_bytes,
                            problem.partial_bytes, machine},
                           info);
    second.reduced.push_back({plan.first.split.count(), partials, 0});
    second.reduced = Merged(second.reduced);
    plan.merge = PlanMerge(spec, second, sink, machine).first;
    plan.scratch_bytes = partials * plan.first.split.count() * problem.partial_bytes;
  }
  plan = WithJoin(std::move(plan), problem.outputs(), machine);
  PlanRecount(problem, plan);
  return plan;
}

Plan PlanMerge(const ReducerSpec& spec, const Layout& layout, Sink sink, const Machine& machine) {
  Problem problem = Problem::For(spec, layout, machine);
  problem.element_bytes = problem.partial_bytes;
  const Pass pass = machine.is_gpu() ? PlanStrided(problem, /*may_split=*/false)
                                     : PlanCpu(problem, /*of_partials=*/true);
  return WithJoin({.spec = spec, .sink = sink, .of_partials = true, .first = pass},
                  problem.outputs(), machine);
}

Plan PlanFromPartials(const ReducerSpec& spec, const Layout& layout, Sink sink,
                      const Machine& machine, const std::byte* partials) {
  Plan plan =
      PlanMerge(spec, {.kept = {{SizeOf(layout.kept), 1, 1}}, .reduced = {{}}}, sink, machine);
  plan.given_partials = partials;
  PlanRecount(Problem::For(spec, layout, machine), plan);
  return plan;
}

std::string ToString(const Plan& plan) {
  constexpr std::array<std::string_view, 4> kNames = {"rows", "columns", "tiles", "strided"};
  if (plan.recount && plan.recount->alone)
    return absl::StrCat("recount ", ToString(plan.recount->layout));
  if (plan.given_partials != nullptr) return "shared pass";
  return absl::StrCat(
      kNames[static_cast<int>(plan.first.family)], " ", ToString(plan.first.layout), " ",
      ShapeToString(plan.first),
      plan.merge ? absl::StrCat(" split ", SizeOf(plan.merge->layout.reduced)) : "");
}

}  // namespace tensorreduce
