#include "kernels/running/tally.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "kernels/state/sums.h"
#include "tensor/status_macros.h"

namespace tensorreduce::running {

absl::StatusOr<Tally> Tally::With(const Addend& addend, std::string_view name) const {
  TR_RETURN_IF_ERROR(CheckCompatible(addend.header, header, name, "the accumulator"));
  Tally next = *this;
  if (!header.frame) next.header.frame = addend.header.frame;
  if (addend.count == 0) return next;
  next.header.uneven = header.uneven || addend.header.uneven;
  if (__builtin_add_overflow(count, addend.count, &next.count)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "with %s the accumulator would hold 2^63 elements or more for each output", name));
  }
  // No cell's own count is above this one, but by operands' weights, which are too small to
  // overflow it.
  next.weight += static_cast<double>(addend.count) * addend.weight;
  if (header.op == Op::kMean)
    next.exact_weight = AddWeights(exact_weight, WeightOf(addend.count), addend.weight);
  if ((!std::isfinite(next.weight) || !IsFinite(next.exact_weight)) && header.op != Op::kSum) {
    return absl::InvalidArgumentError(
        "weight makes the total count too large for a float64; scale the weights down");
  }
  next.form = Form::kCells;
  return next;
}

int Tally::bytes_per_output() const { return form == Form::kEmpty ? 0 : header.cell_bytes(count); }

int64_t Tally::bytes() const { return SaturatingBytes(header.outputs(), bytes_per_output()); }

}  // namespace tensorreduce::running
