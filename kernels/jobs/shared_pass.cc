#include "kernels/jobs/shared_pass.h"

#include <algorithm>

#include "kernels/ops/op_info.h"
#include "kernels/ops/statistics.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// Less stays in the cache from pass to pass.
constexpr int64_t kLeastInputBytes = 1 << 20;
// Behind each output, or the partials would cost more than the passes saved.
constexpr int64_t kLeastOutputBytes = 4 << 10;

// 0 if the job is no statistic.
unsigned BitOf(const ReduceJob& job) {
  const int statistic = StatisticFor(job.header().op);
  return statistic >= 0 && job.header().pre == Function::kNone && !job.operands().any()
             ? 1U << statistic
             : 0;
}

}  // namespace

SharedPass::SharedPass(absl::Span<const ReduceJob> jobs) {
  for (const ReduceJob& job : jobs) {
    const StateHeader& header = job.header();
    const unsigned bit = BitOf(job);
    if (spec_.statistics == 0) {
      spec_.dtype = header.dtype;
      reduced_ = header.footprint.reduced;
    }
    if ((spec_.statistics & bit) == 0 && header.footprint.reduced == reduced_) {
      spec_.statistics |= bit;
      if (header.skip_nan) spec_.skipping |= bit;
    }
    jobs_ += Serves(job) ? 1 : 0;
  }
  if (jobs_ < 2) spec_.statistics = 0;
}

bool SharedPass::Serves(const ReduceJob& job) const {
  const StateHeader& header = job.header();
  const unsigned bit = BitOf(job) & spec_.statistics;
  return bit != 0 && header.footprint.reduced == reduced_ &&
         header.skip_nan == ((spec_.skipping & bit) != 0);
}

bool SharedPass::Pays(int64_t outputs, int64_t count, bool on_gpu, bool along_rows) const {
  const int bytes = SizeOf(spec_.dtype);
  // A GPU computes all the statistics or none, which costs as much as this many passes over bytes.
  const int cost = !on_gpu ? 0 : along_rows ? 4 : 12;
  return spec_.statistics != 0 && jobs_ * std::min(bytes, 4) >= cost &&
         count >= kLeastOutputBytes / bytes && outputs >= CeilDiv(kLeastInputBytes / bytes, count);
}

int64_t SharedPass::BytesFor(const Extents& shape, bool on_gpu) const {
  int64_t outputs = 1;
  int64_t count = 1;
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  for (int d = 0; d < std::ssize(shape); ++d)
    ((reduced_ >> d & 1) != 0 ? count : outputs) *= shape[d];
  if (!Pays(outputs, count, on_gpu)) return 0;
  // A GPU has them in its own form first.
  return StartOfStatistic(kStatistics.size(), outputs) +
         (on_gpu ? outputs * InfoOf(spec_).partial_bytes : 0);
}

absl::StatusOr<Plan> SharedPass::PlanFor(Lease& lease, const ReduceJob& job,
                                         const std::byte* input) {
  if (Serves(job)) {
    const Layout layout = NormalizeReduction(job.input(), reduced_);
    TR_ASSIGN_OR_RETURN(const std::byte* const partials,
                        PartialsOf(job.header().op, lease, layout, input));
    if (partials != nullptr)
      return PlanFromPartials(job.spec(), layout, job.sink(), lease.machine(), partials);
  }
  return job.MakePlan(lease.machine());
}

absl::StatusOr<Plan> SharedPass::PlanFor(Lease& lease, const ReduceJob& job,
                                         const ReducerSpec& spec, const Layout& layout, Sink sink,
                                         const std::byte* input) {
  if (Serves(job)) {
    TR_ASSIGN_OR_RETURN(const std::byte* const partials, PartialsOf(spec.op, lease, layout, input));
    if (partials != nullptr) return PlanFromPartials(spec, layout, sink, lease.machine(), partials);
  }
  return PlanReduction(spec, layout, sink, lease.machine());
}

absl::StatusOr<const std::byte*> SharedPass::PartialsOf(Op op, Lease& lease, const Layout& layout,
                                                        const std::byte* input) {
  const int64_t outputs = SizeOf(layout.kept);
  const Machine& machine = lease.machine();
  const int64_t count = SizeOf(layout.reduced);
  if (!Pays(outputs, count, machine.is_gpu())) return nullptr;
  if (!layout_) {
    layout_ = layout;
    const Plan plan = PlanReduction(spec_, layout, Sink::kJoined, machine);
    if (Pays(outputs, count, machine.is_gpu(), plan.first.family == Family::kRows)) {
      Joining joining = {.spec = {.count = outputs}};
      TR_ASSIGN_OR_RETURN(joining.cells,
                          lease.ReserveShared(StartOfStatistic(kStatistics.size(), outputs)));
      TR_RETURN_IF_ERROR(lease.Join(plan, input, joining));
      partials_ = joining.cells;
    }
  }
  if (partials_ == nullptr || layout != *layout_) return nullptr;
  return partials_ + StartOfStatistic(StatisticFor(op), outputs);
}

}  // namespace tensorreduce
