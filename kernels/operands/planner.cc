#include "kernels/operands/planner.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "absl/strings/str_cat.h"

namespace tensorreduce {
namespace {

using Groups = Walk::Groups;
using JointDims = std::vector<JointDim>;

// The scratch memory that an input of any size may have.
constexpr int64_t kSpareBytes = 64 << 20;

Loader LoaderFor(const OperandProblem& problem) {
  const ReducerSpec& spec = problem.spec;
  const Operands& operands = problem.operands;
  const OpInfo& info = InfoOf(spec.op);
  Loader loader;
  const auto set = [&](Role role, DType dtype, const std::byte* buffer) {
    loader.data[role] = buffer;
    loader.dtypes[role] = dtype;
    loader.bytes[role] = static_cast<uint8_t>(SizeOf(dtype));
  };
  set(kInput, problem.input.dtype(), nullptr);
  for (const Role role : kOperandRoles) {
    if (const auto& operand = operands.of[role]) set(role, operand->view.dtype(), operand->buffer);
  }
  const bool subtracts = operands.Has(kMinus);
  loader.integers =
      !IsFloat(loader.dtypes[kInput]) && !(subtracts && IsFloat(loader.dtypes[kMinus]));
  // Without `minus`, an integer is rounded before `pre` sees it.
  const bool drops_sign = spec.pre == Function::kAbs && (subtracts || !loader.integers);
  loader.mapping = {drops_sign ? Function::kNone : spec.pre,
                    spec.mapped_dtype() == DType::kFloat32 && !subtracts,
                    info.Has(kSums) && problem.edges.empty()};
  loader.magnitude = drops_sign || spec.op == Op::kAbsSum || spec.op == Op::kAbsMax;
  const bool wide = loader.bytes[kInput] == 8 || loader.bytes[kMinus] == 8;
  loader.needs_whole = subtracts && wide && !IsFloat(spec.mapped_dtype()) && !info.Has(kSums) &&
                       info.result != ResultRule::kBool && !info.Has(kCounts) &&
                       (info.result != ResultRule::kReal || info.Has(kOrders));
  loader.skip_nan = spec.skip_nan && spec.op != Op::kCountNan;
  loader.same_is_zero = operands.same_is_zero;
  loader.bins = problem.edges.empty() ? 0 : static_cast<int>(problem.edges.size()) - 1;
  loader.bars_weights = operands.Has(kWeights) && (spec.op != Op::kSum || loader.bins > 0);
  if (info.Has(kCorrected)) loader.weight_limit = kVarianceWeightLimit;
  loader.groups = std::max<int64_t>(operands.groups, 1);
  return loader;
}

// How far apart its elements lie, in the first tensor that has more than one along it.
uint64_t Spacing(const JointDim& dim) {
  for (const Role role : {kInput, kMinus, kWeights, kWhere, kBy}) {
    if (dim.stride.of[role] != 0) return std::abs(dim.stride.of[role]);
  }
  return UINT64_MAX;
}

JointDims Normalized(JointDims dims) {
  std::ranges::stable_sort(dims, {}, Spacing);
  JointDims merged;
  for (const JointDim& dim : dims) {
    const int64_t size = merged.empty() ? 0 : merged.back().size.value();
    // Up to the last position, a stride times a size can't overflow.
    const auto follows = [&] {
      const Offsets& inner = merged.back().stride;
      return dim.stride.After(inner, 1 - size) == inner;
    };
    if (size > 0 && follows()) {
      merged.back().size = Divisor(size * dim.size.value());
    } else {
      merged.push_back(dim);
    }
  }
  return merged;
}

int64_t SizeOf(const JointDims& dims) {
  int64_t size = 1;
  for (const JointDim& dim : dims) size *= dim.size.value();
  return size;
}

struct JointLayout {
  explicit JointLayout(const OperandProblem& problem) {
    const View& input = problem.input;
    origin.step = problem.output_offset;
    origin.of[kInput] = input.offset();
    for (const Role role : kOperandRoles) {
      if (problem.operands.Has(role)) origin.of[role] = problem.operands.view(role).offset();
    }
    for (int d = input.rank() - 1; d >= 0; --d) {
      if (input.shape()[d] == 1) continue;
      JointDim dim = {Divisor(input.shape()[d]), {.step = problem.steps[d]}};
      dim.stride.of[kInput] = input.strides()[d];
      for (const Role role : kOperandRoles) {
        if (problem.operands.Has(role))
          dim.stride.of[role] = problem.operands.view(role).strides()[d];
      }
      ((problem.reduced >> d & 1) != 0 ? reduced : kept).push_back(dim);
    }
    kept = Normalized(kept);
    reduced = Normalized(reduced);
  }

  // Moves the dims along which the groups vary to the lists.
  void List(bool all) {
    for (const auto& [from, to] : {std::pair{&kept, &listed_kept}, {&reduced, &listed}}) {
      const auto rest = std::ranges::stable_partition(
          *from, [&](const JointDim& dim) { return !all && dim.stride.of[kBy] == 0; });
      to->assign(rest.begin(), rest.end());
      from->erase(rest.begin(), rest.end());
    }
  }

  void CopyTo(Walk& walk) const {
    walk.origin = origin;
    int next = 0;
    for (const auto& [dims, range] : {std::pair{&kept, &walk.kept},
                                      {&reduced, &walk.reduced},
                                      {&listed_kept, &walk.listed_kept},
                                      {&listed, &walk.listed}}) {
      *range = {next, static_cast<int>(dims->size()), Divisor(SizeOf(*dims))};
      for (const JointDim& dim : *dims) walk.dims[next++] = dim;
    }
  }

  Offsets origin;
  JointDims kept, reduced, listed_kept, listed;
};

uint64_t LeastSpacing(const JointDims& dims) {
  return dims.empty() ? UINT64_MAX : Spacing(dims[0]);
}

bool IsNarrow(const OperandProblem& problem, const Loader& loader) {
  const DType dtype = loader.dtypes[kInput];
  const OpInfo& info = InfoOf(problem.spec.op);
  const bool extreme = info.IsExtreme();
  const bool sums = info.Has(kSums) && problem.finishes && loader.bins == 0 &&
                    problem.spec.out_dtype != DType::kFloat64;
  const auto alike = [&](Role role) { return !loader.Has(role) || loader.dtypes[role] == dtype; };
  const Function pre = loader.mapping.pre;
  return (sums || extreme) && IsFloat(dtype) && (tensorreduce::SizeOf(dtype) & 6) != 0 &&
         alike(kWeights) && alike(kMinus) && !(loader.Has(kWeights) && loader.Has(kMinus)) &&
         (pre == Function::kNone || (pre == Function::kSquare && loader.Has(kMinus)));
}

// Whether each thread or task has room for a partial of every group.
bool HoldsGroups(const OperandPlan& plan, int64_t count, int64_t kept, const Machine& machine) {
  const int64_t groups = plan.walk.groups.value();
  const bool small = groups * kept <= kSpareBytes / kMaxFolderBytes;
  if (!machine.is_gpu()) return groups <= (small ? count : count / 8);
  const int64_t each = plan.narrow ? 32 : kMaxFolderBytes;
  return groups * each * kBlockThreads <= machine.shared_bytes - (2 << 10) &&
         count >= groups * kBlockThreads * 4;
}

// 0 if a ledger won't do, or would not pay.
int LedgerCopies(const OperandPlan& plan, int64_t count, int64_t kept, const Machine& machine) {
  const Loader& loader = plan.loader;
  const int64_t groups = plan.walk.groups.value();
  if (!plan.narrow || !InfoOf(plan.spec.op).Has(kSums) || loader.Has(kWeights) ||
      loader.Has(kMinus) || count > Ledger::kMaxElements || count < 16 * groups) {
    return 0;
  }
  const int64_t room = count * kept / 4 * loader.bytes[kInput] + kSpareBytes;
  const int64_t fitting = room / (groups * kept) / (Ledger::kRows * 8);
  const int64_t worth =
      count / std::max<int64_t>(groups * (machine.is_gpu() ? 2048 : 128), 1 << 16);
  return static_cast<int>(std::min(std::clamp<int64_t>(worth, 1, 64), fitting));
}

// Filtering pays where sorting would handle about as many labels as elements.
void ChooseGrouping(JointLayout& layout, OperandPlan& plan, const Machine& machine) {
  int64_t shared = 1;
  for (const JointDims* dims : {&layout.kept, &layout.reduced}) {
    for (const JointDim& dim : *dims) shared *= dim.stride.of[kBy] == 0 ? dim.size.value() : 1;
  }
  Walk& walk = plan.walk;
  const int64_t count = SizeOf(layout.reduced);
  const int64_t kept = SizeOf(layout.kept);
  const bool holds = HoldsGroups(plan, count, kept, machine);
  if (shared < 16 && !(holds && machine.is_gpu()))
    walk.ledger.copies = LedgerCopies(plan, count, kept, machine);
  const bool filters = walk.has_ledger() || (holds && (shared < 16 || plan.loader.bins > 0));
  walk.grouping = filters ? Groups::kFiltered : Groups::kSorted;
  if (!filters) layout.List(/*all=*/plan.loader.bins > 0);
  walk.segments = walk.groups.value() * SizeOf(layout.listed_kept);
  if (walk.has_ledger()) walk.ledger.columns = walk.segments * kept;
}

// Packs lie along `dims[0]`, and each operand has them in one aligned load.
bool Packs(const JointLayout& layout, const JointDims& dims) {
  if (dims.empty() || dims[0].size.value() % kPack != 0 || dims[0].stride.of[kInput] != 1)
    return false;
  for (const Role role : {kInput, kWhere, kWeights, kMinus}) {
    if (dims[0].stride.of[role] == 0) continue;
    if (dims[0].stride.of[role] != 1 || layout.origin.of[role] % kPack != 0) return false;
    for (const JointDims* others :
         {&layout.kept, &layout.reduced, &layout.listed_kept, &layout.listed}) {
      for (const JointDim& dim : *others) {
        if (&dim != dims.data() && dim.stride.of[role] % kPack != 0) return false;
      }
    }
  }
  return true;
}

void Cut(Walk& walk, int64_t chunk) {
  const int64_t run = walk.reduced.size.value();
  const int64_t longest = walk.listed.size.value() * run;
  walk.chunk = Divisor(std::min(chunk, longest));
  if (walk.grouping == Groups::kFiltered || longest > chunk)
    walk.chunks = CeilDiv(walk.labels() * run, walk.chunk.value());
}

void ShareOnGpu(JointLayout layout, OperandPlan& plan, const Machine& machine) {
  Walk& walk = plan.packed = plan.walk;
  const bool filtered = walk.grouping == Groups::kFiltered;
  plan.across = !filtered && LeastSpacing(layout.kept) < std::min(LeastSpacing(layout.reduced),
                                                                  LeastSpacing(layout.listed));
  if (JointDims& dims = plan.across ? layout.kept : layout.reduced;
      plan.narrow && !filtered && Packs(layout, dims)) {
    plan.pack = kPack;
    dims[0] = {Divisor(dims[0].size.value() / kPack), Offsets{}.After(dims[0].stride, kPack)};
    layout.CopyTo(walk);
  }

  const int64_t kept = walk.kept.size.value();
  const int64_t all = walk.labels() * walk.reduced.size.value();
  const int64_t each = filtered ? all : all / walk.segments;
  const int64_t threads = int64_t{machine.multiprocessors} * 1024;
  int64_t lanes = std::max(PowerBelow(each / (plan.across ? 32 : 16)),
                           PowerBelow(std::min(threads / walk.outputs(), each / 4)));
  lanes =
      plan.across
          ? std::min(lanes, kBlockThreads / std::min<int64_t>(PowerAbove(kept), kWarpThreads))
          : std::clamp<int64_t>(lanes, PowerBelow(std::min<int64_t>(each / 4, 8)), kBlockThreads);
  plan.lanes = filtered ? kBlockThreads : static_cast<int>(lanes);
  // More waves even the blocks out, but leave more slots to the few lanes of an output.
  const int64_t waves = filtered ? 3 : plan.lanes >= kWarpThreads ? 6 : plan.lanes > 1 ? 3 : 1;
  const int64_t least = filtered && !walk.has_ledger() ? 4 * walk.segments + 32 : 32;
  const int64_t for_thread = std::clamp<int64_t>(all * kept / (threads * waves), least, kMaxChain);
  // Outputs that nearly fill the device are not worth a second step.
  const bool enough = walk.grouping == Groups::kNone && all <= 2 * for_thread * plan.lanes;
  Cut(walk, enough ? all : RoundUp(for_thread, 8) * plan.lanes);
}

// Strips run along the dim that is innermost in memory, if it is long enough.
void ChooseStrips(JointLayout& layout, OperandPlan& plan) {
  static constexpr int64_t kLongEnough = 16;
  const auto rank = [](const JointDim& dim) {
    return std::pair(-std::min(dim.size.value(), kLongEnough), Spacing(dim));
  };
  for (JointDims* dims : {&layout.kept, &layout.reduced}) {
    const auto best = std::ranges::min_element(*dims, {}, rank);
    if (best != dims->end()) std::rotate(dims->begin(), best, best + 1);
  }
  plan.across = plan.walk.grouping != Groups::kFiltered && !layout.kept.empty() &&
                (layout.reduced.empty() || rank(layout.kept[0]) < rank(layout.reduced[0]));
}

// Tasks depend on the shapes alone, so that results don't depend on the thread count.
void ShareOnCpu(OperandPlan& plan, const Tuning& tuning) {
  Walk& walk = plan.packed = plan.walk;
  const int64_t all = walk.labels() * walk.reduced.size.value();
  if (walk.has_ledger()) {
    Cut(walk, CeilDiv(all, walk.ledger.copies));
    walk.ledger.copies = static_cast<int>(walk.chunks);
    return;
  }
  const int64_t width = plan.across ? std::min<int64_t>(walk.dims[0].size.value(), kStrip) : 1;
  const int64_t tasks = walk.kept.size.value() / width;
  // A slot must be worth its partials.
  const int64_t least = std::max(tuning.cpu_task_elements / width,
                                 walk.grouping == Groups::kFiltered ? 64 * walk.segments : 1024);
  const int64_t chunk = std::max(least, all / std::max<int64_t>(tuning.cpu_tasks / tasks, 1));
  Cut(walk, RoundUp(std::min(chunk, std::max(least, kMaxChain * kStrip)), kStrip));
}

void PlaceScratch(OperandPlan& plan, const Machine& machine) {
  const auto take = [&](int64_t bytes) {
    return std::exchange(plan.scratch_bytes, RoundUp(plan.scratch_bytes + bytes, 256));
  };
  const Walk& walk = plan.walk;
  plan.edges_at = take(std::ssize(plan.edges) * 8);
  if (walk.grouping == Groups::kSorted) {
    plan.misfit_at = take(2 * sizeof(Misfit));
    plan.starts_at = take((walk.segments + 2) * 4);
    plan.labels_at = take(RoundUp(walk.labels(), 64) * 4 * (machine.is_gpu() ? 4 : 2));
  }
  const int64_t slots = plan.packed.chunks * walk.slots_per_chunk() * walk.kept.size.value();
  plan.slots_at = take(walk.has_ledger() ? walk.ledger.copies * walk.ledger.size() * 8
                                         : slots * kMaxFolderBytes);
  if (!InfoOf(plan.spec.op).Has(kSums)) return;
  const Tuning& tuning = machine.tuning;
  Recounting& recount = plan.recount;
  recount.blocks = machine.multiprocessors * tuning.recount_blocks;
  recount.max_parts = std::max<int64_t>(walk.longest_recount() / tuning.min_recount_part, 1);
  recount.max_doubts =
      std::min(walk.outputs(), std::max<int64_t>(walk.outputs() / tuning.outputs_per_doubt, 1024));
  const int64_t sharing = recount.max_parts > 1 ? recount.blocks : 0;
  recount.counters_at = take((sharing + 1 + recount.max_doubts) * 8);
  recount.doubts_at = recount.counters_at + sharing * 8;
  recount.parts_at = take(sharing * kRecountPartWords * 8);
}

std::string ToString(const Walk& walk, const Walk::Range& range) {
  std::string text;
  for (int d = range.first + range.rank - 1; d >= range.first; --d) {
    absl::StrAppend(&text, text.empty() ? "" : " ", walk.dims[d].size.value(), ":",
                    walk.dims[d].stride.of[kInput]);
  }
  return text;
}

}  // namespace

OperandPlan PlanOperands(const OperandProblem& problem, const Machine& machine) {
  OperandPlan plan = {problem.spec, problem.sparse, problem.pairs, LoaderFor(problem)};
  plan.edges = problem.edges;
  plan.narrow = IsNarrow(problem, plan.loader);
  JointLayout layout(problem);
  Walk& walk = plan.walk;
  walk.index_offset = problem.index_offset;
  if (problem.operands.Has(kBy) || plan.loader.bins > 0) {
    walk.bins = Divisor(std::max(plan.loader.bins, 1));
    walk.groups = Divisor(plan.loader.groups * walk.bins.value());
    walk.label_step = problem.label_step;
    ChooseGrouping(layout, plan, machine);
  }
  if (!machine.is_gpu()) ChooseStrips(layout, plan);
  layout.CopyTo(walk);
  machine.is_gpu() ? ShareOnGpu(std::move(layout), plan, machine)
                   : ShareOnCpu(plan, machine.tuning);
  PlaceScratch(plan, machine);
  return plan;
}

OperandPlan PlanForming(const OperandProblem& problem) {
  OperandPlan plan = {.spec = problem.spec, .loader = LoaderFor(problem)};
  JointLayout(problem).CopyTo(plan.walk);
  plan.packed = plan.walk;
  return plan;
}

std::string ToString(const OperandPlan& plan) {
  const Walk& walk = plan.walk;
  std::string text =
      absl::StrCat(plan.narrow ? "narrow " : "", "operands keep [", ToString(walk, walk.kept),
                   "] reduce [", ToString(walk, walk.reduced), "]");
  if (walk.grouping != Groups::kNone) {
    absl::StrAppend(&text,
                    walk.has_ledger()                  ? " ledger "
                    : walk.grouping == Groups::kSorted ? " sorted "
                                                       : " filtered ",
                    walk.segments);
  }
  absl::StrAppend(&text, " lanes ", plan.lanes, " pack ", plan.pack);
  if (plan.packed.chunks > 0) absl::StrAppend(&text, " split ", plan.packed.chunks);
  return text;
}

}  // namespace tensorreduce
