#include "bench/production.h"

#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/jobs/reduce_job.h"
#include "kernels/jobs/scan_job.h"
#include "kernels/jobs/shared_pass.h"
#include "kernels/ops/statistics.h"
#include "kernels/plan/plan.h"
#include "kernels/plan/scan_plan.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {
namespace {

template <typename Job>
Call CallOf(const Job& job, Lease& lease, Buffer prior = nullptr) {
  const auto plan = job.MakePlan(lease.machine());
  return {
      .launch =
          [&lease, job, prior = std::move(prior), plan](const std::byte* input, std::byte* output) {
            if constexpr (std::is_same_v<Job, ScanJob>) {
              return job.RunInto(lease, plan, input, output);
            } else {
              return job.RunInto(lease, plan, input, output).status();
            }
          },
      .wait = [&lease] { return lease.Wait(); },
      .output_dtype = job.output_dtype(),
      .launches = plan.launches(),
      .plan = ToString(plan),
  };
}

// The case's own job comes first. The others' results all go to one spare buffer.
absl::StatusOr<Call> CallWithStats(const Case& spec, const ReduceJob& own, Backend& backend,
                                   Lease& lease) {
  std::vector<ReduceJob> jobs = {own};
  for (const Op op : {Op::kMin, Op::kMax, Op::kMean, Op::kStd, Op::kL2Norm, Op::kCountNonzero,
                      Op::kCountNan, Op::kCountInf}) {
    if (StatisticFor(op) == StatisticFor(spec.op)) continue;
    Reduction reduction{.op = op, .dims = spec.dims};
    if (InfoOf(op).result == ResultRule::kReal) reduction.out_dtype = DType::kFloat64;
    TR_ASSIGN_OR_RETURN(ReduceJob job, ReduceJob::Create(spec.view, reduction));
    jobs.push_back(std::move(job));
  }
  TR_ASSIGN_OR_RETURN(const Buffer spare, backend.Allocate(own.header().outputs() * 8));
  const auto launch = [&lease, jobs, spare](const std::byte* input,
                                            std::byte* output) -> absl::Status {
    SharedPass shared(jobs);
    for (const ReduceJob& job : jobs) {
      TR_ASSIGN_OR_RETURN(const Plan plan, shared.PlanFor(lease, job, input));
      TR_RETURN_IF_ERROR(
          job.RunInto(lease, plan, input, std::exchange(output, spare.get())).status());
    }
    return absl::OkStatus();
  };
  return Call{.launch = launch,
              .wait = [&lease] { return lease.Wait(); },
              .output_dtype = own.output_dtype(),
              .plan = "with stats"};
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
  if (spec.with_stats) return CallWithStats(spec, job, backend, lease);
  return CallOf(job, lease, std::move(prior));
}

}  // namespace tensorreduce::bench
