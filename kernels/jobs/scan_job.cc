#include "kernels/jobs/scan_job.h"

#include <bit>
#include <utility>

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
  if (scan.wrap) TR_RETURN_IF_ERROR(CheckWraps(scan.op, dtype, "wrap"));
  return ScanJob(input, scan, dim, dtype);
}

ScanJob::ScanJob(View input, const Scan& scan, int dim, DType output_dtype)
    : input_(std::move(input)),
      scan_(scan),
      dim_(dim),
      output_dtype_(output_dtype),
      computed_dtype_(ResultDType(scan.op, input_.dtype())) {
  const DType dtype = input_.dtype();
  // min and max neither round nor grow.
  if (InfoOf(scan.op).result == ResultRule::kSame) return;
  if (IsFloat(computed_dtype_)) {
    // A float32 result would be rounded twice on its way to another type.
    if (output_dtype != computed_dtype_) computed_dtype_ = DType::kFloat64;
    return;
  }
  const auto length = static_cast<uint64_t>(input_.shape()[dim]);
  const bool grows = scan.op == Op::kProd
                         ? dtype != DType::kBool
                         : SizeOf(dtype) >= 4 && std::bit_width(length) + 8 * SizeOf(dtype) > 63;
  if (!grows || scan.wrap) return;
  can_overflow_ = !IsFloat(output_dtype);
  if (!can_overflow_) computed_dtype_ = DType::kFloat64;
  if (output_dtype == DType::kUint64) computed_dtype_ = output_dtype;
}

OutcomeSize ScanJob::size() const {
  return {input_.size(), SaturatingBytes(input_.size(), SizeOf(output_dtype_))};
}

ReducerSpec ScanJob::spec() const {
  const DType usual = ResultDType(scan_.op, input_.dtype());
  return {.op = scan_.op,
          .dtype = input_.dtype(),
          .skip_nan = scan_.skip_nan,
          .scan = true,
          .widen = IsFloat(usual) && computed_dtype_ != usual,
          .wrap = !can_overflow_ && !IsFloat(computed_dtype_),
          // Integers that become floats are rounded with their next rounding in mind.
          .out_dtype = IsFloat(computed_dtype_) ? output_dtype_ : computed_dtype_};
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

ReduceJob ScanJob::Conversion() const {
  const View computed = View::Dense(computed_dtype(), input_.shape());
  const bool total = InfoOf(scan_.op).result == ResultRule::kTotal && !IsFloat(output_dtype_);
  // Create has checked the dtype.
  return ReduceJob::Create(computed, {.op = total ? Op::kSum : Op::kMax,
                                      .out_dtype = output_dtype_,
                                      .elementwise = true,
                                      .wrap = scan_.wrap})
      ->Over(computed, first_output_);
}

absl::StatusOr<const std::byte*> ScanJob::Launch(Lease& lease, const ScanPlan& plan,
                                                 const std::byte* input, ScanCarry carry,
                                                 std::byte* results) const {
  uint32_t overflowed = 0;
  const int64_t bytes = results == nullptr ? input_.size() * SizeOf(computed_dtype_) : 0;
  TR_ASSIGN_OR_RETURN(std::byte* const aside,
                      lease.Reserve(bytes + (can_overflow_ ? int64_t{sizeof overflowed} : 0)));
  if (results == nullptr) results = aside;
  if (can_overflow_) carry.overflowed = reinterpret_cast<uint32_t*>(aside + bytes);
  TR_RETURN_IF_ERROR(lease.Scan(plan, input, results, carry));
  if (can_overflow_)
    TR_RETURN_IF_ERROR(lease.Download(
        aside + bytes, {reinterpret_cast<std::byte*>(&overflowed), sizeof overflowed}));
  if (overflowed == 0) return results;
  return absl::OutOfRangeError(absl::StrFormat(
      "a result of %s doesn't fit %s; ask for a float dtype, or set wrap to keep its low bits",
      InfoOf(scan_.op).scan, Name(output_dtype_)));
}

absl::Status ScanJob::RunInto(Lease& lease, const ScanPlan& plan, const std::byte* input,
                              std::byte* results) const {
  if (computed_dtype() == output_dtype_) return Launch(lease, plan, input, {}, results).status();
  TR_ASSIGN_OR_RETURN(const std::byte* const computed, Launch(lease, plan, input, {}, nullptr));
  const ReduceJob job = Conversion();
  return job.RunInto(lease, job.MakePlan(lease.machine()), computed, results).status();
}

absl::StatusOr<Outcome> ScanJob::Run(Lease& lease, const std::byte* input,
                                     const ScanCarry& carry) const {
  const View view = View::Dense(output_dtype_, input_.shape());
  if (view.size() == 0) return Outcome{.output = Tensor{view, {}}, .plan = "empty"};

  const ScanPlan plan = MakePlan(lease.machine());
  if (computed_dtype() != output_dtype_) {
    TR_ASSIGN_OR_RETURN(const std::byte* const computed,
                        Launch(lease, plan, input, carry, nullptr));
    TR_ASSIGN_OR_RETURN(Outcome outcome, Conversion().Run(lease, computed));
    outcome.plan = ToString(plan);
    return outcome;
  }
  TR_ASSIGN_OR_RETURN(Fetched fetched, Fetch(lease, size().output_bytes, [&](std::byte* output) {
                        return Launch(lease, plan, input, carry, output).status();
                      }));
  return Outcome{.output = Tensor{view, std::move(fetched.bytes).ToCord()},
                 .plan = ToString(plan),
                 .download_seconds = fetched.download_seconds};
}

}  // namespace tensorreduce
