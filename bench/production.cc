#include "bench/production.h"

#include "kernels/plan.h"
#include "kernels/reduce_job.h"
#include "kernels/scan_job.h"
#include "kernels/scan_plan.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {
namespace {

absl::Status Launch(Lease& lease, const Plan& plan, const std::byte* input, std::byte* output) {
  return lease.Reduce(plan, input, output);
}
absl::Status Launch(Lease& lease, const ScanPlan& plan, const std::byte* input, std::byte* output) {
  return lease.Scan(plan, input, output, {});
}

template <typename Job>
Call CallOf(const Job& job, Lease& lease) {
  const auto plan = job.MakePlan(lease.machine());
  return {
      .launch = [&lease, plan](const std::byte* input,
                               std::byte* output) { return Launch(lease, plan, input, output); },
      .wait = [&lease] { return lease.Wait(); },
      .output_dtype = job.output_dtype(),
      .launches = plan.launches(),
      .plan = ToString(plan),
  };
}

}  // namespace

absl::StatusOr<Call> ProductionCall(const Case& spec, Backend& /*backend*/, Lease& lease) {
  if (spec.scan) {
    TR_ASSIGN_OR_RETURN(const ScanJob job,
                        ScanJob::Create(spec.view, {.op = spec.op, .dim = spec.dims[0]}));
    return CallOf(job, lease);
  }
  TR_ASSIGN_OR_RETURN(
      const ReduceJob job,
      ReduceJob::Create(spec.view, {.op = spec.op, .dims = spec.dims, .pre = spec.pre}));
  return CallOf(job, lease);
}

}  // namespace tensorreduce::bench
