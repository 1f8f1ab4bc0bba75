#include "kernels/state/state.h"

#include <limits>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/ops/sum_join.h"
#include "kernels/order/parameters.h"
#include "kernels/state/sketch_cell.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

bool IsSpread(Op op) { return InfoOf(op).Has(kCorrected); }

}  // namespace

int64_t StateHeader::outputs() const {
  return ElementCount(footprint.kept_shape).value_or(std::numeric_limits<int64_t>::max());
}

int StateHeader::pairs_per_cell() const { return PairsPerCell(op, skip_nan || uneven); }

absl::Status StateHeader::SetParameters(const Reduction& reduction) {
  TR_ASSIGN_OR_RETURN(OrderParameters resolved, ResolveParameters(reduction));
  order = InfoOf(reduction.op).Has(kOrders) ? std::make_shared<OrderParameters>(std::move(resolved))
                                            : nullptr;
  return absl::OkStatus();
}

void StateHeader::Weigh() {
  op = Op::kSum;
  dtype = DType::kFloat64;
  binned = std::exchange(order, nullptr);
  footprint.kept_shape.push_back(binned->bins);
}

int StateHeader::cell_bytes(int64_t count) const {
  if (op == Op::kApproxQuantile) return SketchBytes(count);
  if (order) return static_cast<int>(order->k * 16 + order->bins * 8);
  return sums() ? pairs_per_cell() * static_cast<int>(sizeof(Pair)) : cell_ops().bytes;
}

ReducerSpec StateHeader::SpecFor(int64_t count) const {
  return {.op = op,
          .dtype = dtype,
          .pre = pre,
          .skip_nan = skip_nan,
          .last_index = last_index,
          // A square may leave float32's range. Sums deal with that themselves.
          .widen = pre == Function::kSquare && !sums(),
          .wrap = finishing.wrap,
          .out_dtype = finishing.dtype,
          .correction = finishing.correction,
          .count = count};
}

Joining StateHeader::MakeJoining(int64_t earlier_count) const {
  return {.spec = {.op = finishing.op,
                   .dtype = mapped_dtype(),
                   .skip_nan = skip_nan,
                   .last_index = last_index,
                   .wrap = finishing.wrap,
                   .out_dtype = finishing.dtype,
                   .correction = finishing.correction,
                   .count = placed ? 0 : earlier_count},
          .post = finishing.post};
}

bool CanFinishAs(Op held, Op asked) {
  return held == asked || (IsSpread(held) && (IsSpread(asked) || asked == Op::kMean));
}

absl::Status CheckCompatible(const StateHeader& a, const StateHeader& b, std::string_view a_name,
                             std::string_view b_name) {
  const auto differ = [&](std::string_view what, const auto& in_a, const auto& in_b) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has %s %v, but %s has %v; they must be the same", a_name, what, in_a, b_name, in_b));
  };
  const auto name = [](const StateHeader& one) {
    return one.binned ? "weighted histogram" : Name(one.op);
  };
  if (name(a) != name(b) && !(IsSpread(a.op) && IsSpread(b.op)))
    return differ("op", name(a), name(b));
  if (a.dtype != b.dtype) return differ("input dtype", Name(a.dtype), Name(b.dtype));
  if (a.pre != b.pre) return differ("pre", Name(a.pre), Name(b.pre));
  if (a.skip_nan != b.skip_nan) return differ("skip_nan", a.skip_nan, b.skip_nan);
  if (a.last_index != b.last_index) return differ("last_index", a.last_index, b.last_index);
  if (a.order && a.order->k != b.order->k) return differ("k", a.order->k, b.order->k);
  if (a.order && a.order->smallest != b.order->smallest)
    return differ("smallest", a.order->smallest, b.order->smallest);
  if (a.histogram() != nullptr && a.histogram()->edges != b.histogram()->edges) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s and %s have different edges; give the same bins and range for all", a_name, b_name));
  }
  if (a.grouped != b.grouped) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s has groups and %s has none; give `by` for every piece or for none",
                        a.grouped ? a_name : b_name, a.grouped ? b_name : a_name));
  }
  if (a.grouped && a.footprint.kept_shape[0] != b.footprint.kept_shape[0])
    return differ("groups", a.footprint.kept_shape[0], b.footprint.kept_shape[0]);
  if (a.footprint.kept_shape != b.footprint.kept_shape) {
    return differ("kept shape", ShapeToString(a.footprint.kept_shape),
                  ShapeToString(b.footprint.kept_shape));
  }
  if (a.placed != b.placed) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s has a placement and %s has none; give one for every piece or for none",
                        a.placed ? a_name : b_name, a.placed ? b_name : a_name));
  }
  if (!a.frame || !b.frame) return absl::OkStatus();
  if (a.frame->full_shape != b.frame->full_shape) {
    return differ("placement.full_shape", ShapeToString(a.frame->full_shape),
                  ShapeToString(b.frame->full_shape));
  }
  if (a.frame->origin != b.frame->origin) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s lies at %s in the kept dims, but %s at %s, so they are parts of different outputs; "
        "placement.origin may differ only in the dims that are reduced",
        a_name, ShapeToString(a.frame->origin), b_name, ShapeToString(b.frame->origin)));
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> JoinCounts(int64_t earlier, int64_t later) {
  if (int64_t sum = 0; !__builtin_add_overflow(earlier, later, &sum)) return sum;
  return absl::InvalidArgumentError(
      "the states together hold 2^63 elements or more for each output");
}

}  // namespace tensorreduce
