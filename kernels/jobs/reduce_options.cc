#include "kernels/jobs/reduce_options.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/ops/op_info.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::Status CheckPlacement(const Placement& placement, const View& input) {
  const auto& [origin, full] = placement;
  if (std::ssize(origin) != input.rank() || std::ssize(full) != input.rank()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "placement.origin has %d entries and placement.full_shape %d; each needs %d, one for each "
        "dimension of the input",
        origin.size(), full.size(), input.rank()));
  }
  for (int d = 0; d < input.rank(); ++d) {
    if (origin[d] < 0 || full[d] < origin[d] || full[d] - origin[d] < input.shape()[d]) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "placement.origin is %s, where an input of shape %s doesn't lie within "
          "placement.full_shape %s",
          ShapeToString(origin), ShapeToString(input.shape()), ShapeToString(full)));
    }
  }
  if (!ElementCount(full)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "placement.full_shape is %s; it must have fewer than 2^63 elements", ShapeToString(full)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOrder(const StateHeader& header, const View& input,
                        const ReduceOptions& options) {
  const bool has_state =
      options.state || options.return_state || options.omit_output || options.unfinished;
  if ((has_state || options.accumulator) && InfoOf(header.op).Has(kStateless)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "reduction.op is %s, which needs all of an output's elements at once, and so can't be "
        "continued, merged or accumulated; approx_quantile and histogram can",
        Name(header.op)));
  }
  if (has_state && header.op == Op::kHistogram && header.order->edges.empty()) {
    return absl::InvalidArgumentError(
        "reduction.range is empty, but a state's bins must be known before its elements; give a "
        "range or edges");
  }
  if (header.output_shape().size() > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the output would have more than %d dimensions", kMaxRank));
  }
  // More elements may yet join a state.
  if (header.op != Op::kTopK || (has_state && !options.placement)) return absl::OkStatus();
  const Extents& shape = has_state ? options.placement->full_shape : input.shape();
  Extents reduced;
  for (int d = 0; d < input.rank(); ++d) {
    if ((header.reduced() >> d & 1) != 0) reduced.push_back(shape[d]);
  }
  const int64_t count = ElementCount(reduced).value_or(header.order->k);
  if (header.order->k <= count) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "reduction.k is %d, but each output has only %d elements", header.order->k, count));
}

absl::Status CheckGroups(const StateHeader& header, const View& input) {
  const bool bins = header.op == Op::kHistogram;
  if (input.rank() + (header.grouped ? 1 : 0) + (bins ? 1 : 0) > kMaxRank) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "with its groups and bins, the input would have more than %d dimensions", kMaxRank));
  }
  const int64_t results = SaturatingBytes(header.outputs(), bins ? header.order->bins : 1);
  if (results <= kMaxGroupedResults || !(header.grouped || bins)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("the %s make %d results, and with operands there can be at most %d",
                      header.grouped ? "groups of `by`" : "bins", results, kMaxGroupedResults));
}

absl::Status CheckWeight(double weight, const StateHeader& header) {
  if (!InfoOf(header.op).Has(kWeighted)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "weight is set, but reduction.op is %s; only sum, mean, var and std take one",
        Name(header.op)));
  }
  if (!std::isfinite(weight) || weight <= 0) {
    return absl::InvalidArgumentError(
        absl::StrFormat("weight is %g; it must be finite and positive", weight));
  }
  if (!IsFloat(ResultDType(header.op, header.mapped_dtype())) && weight != std::trunc(weight)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "weight is %g; for a sum of %s it must be a whole number", weight, Name(header.dtype)));
  }
  return absl::OkStatus();
}

absl::Status CheckAccumulator(const View& accumulator, const StateHeader& header) {
  const OpInfo& info = InfoOf(header.op);
  if (!info.Has(kContinues)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "accumulator is set, but %s can't continue from a result; ask for return_state, and send "
        "that as `state`",
        Name(header.op)));
  }
  if (header.finishing.post != Function::kNone) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "accumulator is set, but reduction.post (%s) would then be applied to it twice; ask for "
        "return_state, and send that as `state`",
        Name(header.finishing.post)));
  }
  if (info.result == ResultRule::kBits && IsFloat(accumulator.dtype())) {
    return absl::InvalidArgumentError(
        absl::StrFormat("accumulator.dtype is %s, but %s takes integers and bools",
                        Name(accumulator.dtype()), Name(header.op)));
  }
  const Extents without = header.footprint.OutputShape(false);
  const Extents with = header.footprint.OutputShape(true);
  if (accumulator.shape() != without && accumulator.shape() != with) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "accumulator.shape is %s; it must be the output's, %s or %s",
        ShapeToString(accumulator.shape()), ShapeToString(without), ShapeToString(with)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Numbering> NumberElements(const View& input, DimMask reduced,
                                         const std::optional<Placement>& placement) {
  if (placement) TR_RETURN_IF_ERROR(CheckPlacement(*placement, input));
  Numbering numbering;
  if (input.size() == 0) return numbering;
  numbering.steps.resize(input.rank());
  int64_t step = 1;
  for (int d = input.rank() - 1; d >= 0; --d) {
    if ((reduced >> d & 1) == 0) continue;
    numbering.steps[d] = step;
    if (placement) numbering.offset += placement->origin[d] * step;
    step *= placement ? placement->full_shape[d] : input.shape()[d];
  }
  return numbering;
}

}  // namespace tensorreduce
