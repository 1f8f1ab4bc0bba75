#include "bench/production.h"

#include "kernels/jobs/reduce_job.h"
#include "kernels/jobs/scan_job.h"
#include "kernels/plan/plan.h"
#include "kernels/plan/scan_plan.h"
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

// Integers cover their range, so these totals overflow. The peers' wrap too.
bool Wraps(const Case& spec) {
  const DType dtype = spec.view.dtype();
  return InfoOf(spec.op).result == ResultRule::kTotal && !IsFloat(dtype) &&
         spec.pre == Function::kNone && (spec.op == Op::kProd || SizeOf(dtype) == 8);
}

absl::StatusOr<Buffer> MakePrior(const View& view, Backend& backend, Lease& lease) {
  const int size = SizeOf(view.dtype());
  HostBytes bytes(view.size() * size);
  for (int64_t i = 0; i < view.size(); ++i)
    Scalar::StoreFloat(PriorAt(i), view.dtype(), bytes.data() + i * size);
  TR_ASSIGN_OR_RETURN(Buffer buffer, backend.Allocate(bytes.size()));
  TR_RETURN_IF_ERROR(lease.Upload(std::move(bytes).ToCord(), buffer.get()));
  return buffer;
}

}  // namespace

absl::StatusOr<Call> ProductionCall(const Case& spec, Backend& backend, Lease& lease) {
  if (spec.scan) {
    TR_ASSIGN_OR_RETURN(
        const ScanJob job,
        ScanJob::Create(spec.view, {.op = spec.op, .dim = spec.dims[0], .wrap = Wraps(spec)}));
    return CallOf(job, lease);
  }
  const Reduction reduction{.op = spec.op,
                            .dims = spec.dims,
                            .out_dtype = spec.out_dtype,
                            .pre = spec.pre,
                            .post = spec.post,
                            .wrap = Wraps(spec)};
  TR_ASSIGN_OR_RETURN(ReduceJob job, ReduceJob::Create(spec.view, reduction));
  Buffer prior;
  if (spec.prior) {
    const View view = View::Dense(job.output_dtype(), job.output_shape());
    TR_ASSIGN_OR_RETURN(job, ReduceJob::Create(spec.view, reduction, {.accumulator = view}));
    TR_ASSIGN_OR_RETURN(prior, MakePrior(view, backend, lease));
    job.SetResidentPrior(prior.get());
  }
  Call call = CallOf(job, lease);
  call.launch = [&lease, job, prior, plan = job.MakePlan(lease.machine())](
                    const std::byte* input, std::byte* output) -> absl::Status {
    return job.RunInto(lease, plan, input, output).status();
  };
  return call;
}

}  // namespace tensorreduce::bench
