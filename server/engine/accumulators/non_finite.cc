#include "server/engine/accumulators/non_finite.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace tensorreduce::accumulators {
namespace {

bool IsOneOf(Op op, std::initializer_list<Op> ops) { return std::ranges::count(ops, op) > 0; }

bool TakesInfinities(Op op) {
  return IsOneOf(op, {Op::kMin, Op::kMax, Op::kArgMin, Op::kArgMax, Op::kLogSumExp});
}

}  // namespace

std::optional<Reduction> ProbeFor(const StateHeader& header) {
  if (!IsFloat(header.mapped_dtype()) || (header.skip_nan && TakesInfinities(header.op)) ||
      IsOneOf(header.op, {Op::kCount, Op::kCountNonzero, Op::kCountNan, Op::kCountInf})) {
    return std::nullopt;
  }
  return Reduction{.op = Op::kAbsMax, .skip_nan = header.skip_nan, .pre = header.pre};
}

absl::Status JudgeProbe(Scalar result, const StateHeader& header) {
  const bool nan = result.is_nan() && !header.skip_nan;
  if (!nan && (!std::isinf(result.ToDouble()) || TakesInfinities(header.op)))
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
