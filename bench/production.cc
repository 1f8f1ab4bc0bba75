#include "bench/production.h"

#include "kernels/plan.h"
#include "kernels/reduce_job.h"
#include "kernels/scan_job.h"
#include "kernels/scan_plan.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {
namespace {

template <typename Job, typename JobPlan>
Call CallOf(const Job& job, Lease& lease,
            absl::Status (Lease::*run)(const JobPlan&, const std::byte*, std::byte*)) {
  const JobPlan plan = job.MakePlan(lease.machine());
  return {
      .launch = [&lease, run, plan](
                    const std::byte* input,
                    std::byte* output) { return (lease.*run)(plan, input, output); },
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
    return CallOf(job, lease, &Lease::Scan);
  }
  TR_ASSIGN_OR_RETURN(
      const ReduceJob job,
      ReduceJob::Create(spec.view, {.op = spec.op, .dims = spec.dims, .pre = spec.pre}));
  return CallOf(job, lease, &Lease::Reduce);
}

}  // namespace tensorreduce::bench
