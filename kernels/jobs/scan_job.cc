#include "kernels/jobs/scan_job.h"

#include "absl/strings/str_format.h"
#include "kernels/jobs/fetch.h"
#include "kernels/ops/op_info.h"
#include "kernels/state/finishing.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

absl::StatusOr<ScanJob> ScanJob::Create(const View& input, const Scan& scan) {
  if (InfoOf(scan.op).scan.empty()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("op is %s; a scan takes sum, prod, min, max or logsumexp", Name(scan.op)));
  }
  if (!scan.dim && input.rank() != 1) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "dim is unset; that is allowed for an input of one dimension, and this one has %d",
        input.rank()));
  }
  TR_ASSIGN_OR_RETURN(const int dim, ResolveDim(scan.dim.value_or(0), input.rank(), "dim"));
  TR_ASSIGN_OR_RETURN(const DType dtype, ResolveOutputDType(ResultDType(scan.op, input.dtype()),
                                                            scan.out_dtype, "out_dtype"));
  return ScanJob(input, scan, dim, dtype);
}

OutcomeSize ScanJob::size() const {
  return {input_.size(), SaturatingBytes(input_.size(), SizeOf(output_dtype_))};
}

ReducerSpec ScanJob::spec() const {
  // A float32 result would be rounded twice on its way to another type. min and max don't round.
  const DType usual = ResultDType(scan_.op, input_.dtype());
  const bool widen = usual == DType::kFloat32 && output_dtype_ != usual &&
                     InfoOf(scan_.op).result != ResultRule::kSame;
  return {.op = scan_.op,
          .dtype = input_.dtype(),
          .skip_nan = scan_.skip_nan,
          .scan = true,
          .widen = widen};
}

ScanJob ScanJob::Over(const View& part, int64_t first_output) const {
  ScanJob job = *this;
  job.input_ = part;
  job.first_output_ = first_output;
  return job;
}

ScanPlan ScanJob::MakePlan(const Machine& machine) const {
  return PlanScan(spec(), NormalizeScan(input_, dim_, scan_.reverse), scan_.exclusive, machine);
}

DType ScanJob::computed_dtype() const { return ResultDType(scan_.op, spec().mapped_dtype()); }

ReduceJob ScanJob::Conversion() const {
  const View computed = View::Dense(computed_dtype(), input_.shape());
  // Create has checked the dtype.
  return ReduceJob::Create(computed,
                           {.op = Op::kMax, .out_dtype = output_dtype_, .elementwise = true})
      ->Over(computed, first_output_);
}

absl::StatusOr<const std::byte*> ScanJob::RunAside(Lease& lease, const ScanPlan& plan,
                                                   const std::byte* input,
                                                   const ScanCarry& carry) const {
  TR_ASSIGN_OR_RETURN(std::byte* const computed,
                      lease.Reserve(input_.size() * SizeOf(computed_dtype())));
  TR_RETURN_IF_ERROR(lease.Scan(plan, input, computed, carry));
  return computed;
}

absl::Status ScanJob::RunInto(Lease& lease, const ScanPlan& plan, const std::byte* input,
                              std::byte* results) const {
  if (computed_dtype() == output_dtype_) return lease.Scan(plan, input, results, {});
  TR_ASSIGN_OR_RETURN(const std::byte* const computed, RunAside(lease, plan, input, {}));
  const ReduceJob job = Conversion();
  return job.RunInto(lease, job.MakePlan(lease.machine()), computed, results).status();
}

absl::StatusOr<Outcome> ScanJob::Run(Lease& lease, const std::byte* input,
                                     const ScanCarry& carry) const {
  const View view = View::Dense(output_dtype_, input_.shape());
  if (view.size() == 0) return Outcome{.output = Tensor{view, {}}, .plan = "empty"};

  const ScanPlan plan = MakePlan(lease.machine());
  if (computed_dtype() != output_dtype_) {
    TR_ASSIGN_OR_RETURN(const std::byte* const computed, RunAside(lease, plan, input, carry));
    TR_ASSIGN_OR_RETURN(Outcome outcome, Conversion().Run(lease, computed));
    outcome.plan = ToString(plan);
    return outcome;
  }
  TR_ASSIGN_OR_RETURN(Fetched fetched, Fetch(lease, size().output_bytes, [&](std::byte* output) {
                        return lease.Scan(plan, input, output, carry);
                      }));
  return Outcome{.output = Tensor{view, std::move(fetched.bytes).ToCord()},
                 .plan = ToString(plan),
                 .download_seconds = fetched.download_seconds};
}

}  // namespace tensorreduce
