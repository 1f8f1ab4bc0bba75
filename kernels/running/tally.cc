#include "kernels/running/tally.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce::running {
namespace {

// With weights in this range, no sum of float32s leaves the normal range of a float64.
constexpr double kLightest = 0x1p-500;
constexpr double kHeaviest = 0x1p500;

bool SuitsSums(const StateHeader& header) {
  const DType dtype = header.mapped_dtype();
  return (header.op == Op::kSum || header.op == Op::kMean) && header.footprint.reduced == 0 &&
         !header.skip_nan && IsFloat(dtype) && SizeOf(dtype) <= 4;
}

}  // namespace

absl::StatusOr<Tally> Tally::With(const Addend& addend, std::string_view name) const {
  TR_RETURN_IF_ERROR(CheckCompatible(addend.header, header, name, "the accumulator"));
  Tally next = *this;
  if (!header.frame) next.header.frame = addend.header.frame;
  if (addend.count == 0) return next;
  if (__builtin_add_overflow(count, addend.count, &next.count)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "with %s the accumulator would hold 2^63 elements or more for each output", name));
  }
  // No cell's own count is above this one.
  next.weight += static_cast<double>(addend.count) * addend.weight;
  if (!std::isfinite(next.weight) && header.op != Op::kSum) {
    return absl::InvalidArgumentError(
        "weight makes the total count too large for a float64; scale the weights down");
  }
  const bool stays_in_range = addend.weight >= kLightest && addend.weight <= kHeaviest;
  next.form =
      form != Form::kCells && SuitsSums(header) && stays_in_range ? Form::kSums : Form::kCells;
  return next;
}

int Tally::bytes_per_output() const {
  if (form == Form::kEmpty) return 0;
  return form == Form::kSums ? sizeof(double) : header.cell_ops().bytes;
}

int64_t Tally::bytes() const { return SaturatingBytes(header.outputs(), bytes_per_output()); }

}  // namespace tensorreduce::running
