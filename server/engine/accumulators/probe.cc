#include "server/engine/accumulators/probe.h"

#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {

std::optional<Reduction> ProbeFor(const StateHeader& header) {
  const OpInfo& info = InfoOf(header.op);
  if (!IsFloat(header.mapped_dtype()) || info.Has(kCounts) ||
      (header.skip_nan && info.Has(kTakesInfinity))) {
    return std::nullopt;
  }
  // A square overflows only where it is a float64 itself, and outside a sum.
  const bool harmless = header.pre == Function::kSquare &&
                        (header.sums() || header.mapped_dtype() != DType::kFloat64);
  return Reduction{.op = Op::kAbsMax,
                   .skip_nan = header.skip_nan,
                   .pre = harmless ? Function::kNone : header.pre};
}

absl::StatusOr<ReduceJob> ProbeJob(const View& input, const Reduction& probe, Operands operands) {
  if (!operands.any()) return ReduceJob::Create(input, probe);
  operands.of[kWeights].reset();
  const Extents shape = operands.Has(kBy) ? Extents{operands.groups} : Extents{};
  TR_ASSIGN_OR_RETURN(const View zeros,
                      View::Create(DType::kFloat64, shape, Extents(shape.size(), 0), 0, 8));
  TR_ASSIGN_OR_RETURN(
      ReduceJob job, ReduceJob::Create(input, probe, {.accumulator = zeros, .operands = operands}));
  TR_RETURN_IF_ERROR(job.SetPrior(absl::Cord(std::string(8, '\0'))));
  return job;
}

absl::Status JudgeWeighted(const State& state) {
  for (int64_t at = 0; state.header.op == Op::kSum && at < state.cells.size(); at += sizeof(Pair)) {
    if (std::isfinite(LoadAs<double>(state.cells.data() + at))) continue;
    return absl::InvalidArgumentError(
        "weights holds a NaN or an infinity, which would spoil the sum for every sender, so none "
        "of the contribution counted; an accumulator takes one if it is created with "
        "allow_non_finite");
  }
  return absl::OkStatus();
}

absl::Status JudgeProbe(Scalar result, const StateHeader& header) {
  const bool nan = result.is_nan() && !header.skip_nan;
  if (!nan && (!std::isinf(result.ToDouble()) || InfoOf(header.op).Has(kTakesInfinity)))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the tensor holds ", nan ? "a NaN" : "an infinity",
      header.pre == Function::kNone ? "" : absl::StrCat(" after ", Name(header.pre)),
      ", which would spoil the ", Name(header.op),
      " for every sender, so none of the contribution counted; an accumulator takes one if it is "
      "created with ",
      nan ? "skip_nan or " : "", "allow_non_finite"));
}

}  // namespace tensorreduce::accumulators
