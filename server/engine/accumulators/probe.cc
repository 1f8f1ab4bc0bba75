#include "server/engine/accumulators/probe.h"

#include <cmath>

#include "absl/strings/str_cat.h"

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
