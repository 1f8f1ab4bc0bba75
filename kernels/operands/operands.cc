#include "kernels/operands/operands.h"

#include <algorithm>
#include <bit>

#include "absl/numeric/int128.h"
#include "absl/strings/str_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using absl::InvalidArgumentError;
using absl::StrFormat;

absl::Status CheckPairings(const Operands& operands, Op op) {
  if (operands.Has(kWeights) && !InfoOf(op).Has(kWeighted) && op != Op::kHistogram) {
    return InvalidArgumentError(StrFormat(
        "weights is set, but %s takes none; sum, mean, var, std and histogram do", Name(op)));
  }
  if (operands.Has(kBy) && InfoOf(op).Has(kStateless)) {
    return InvalidArgumentError(
        StrFormat("by is set, but %s has no state, and so takes no groups; take approx_quantile, "
                  "or each group with `where`",
                  Name(op)));
  }
  if (operands.groups != 0 && !operands.Has(kBy))
    return InvalidArgumentError("groups is set, but there are no labels in `by`");
  if (operands.same_is_zero && !operands.Has(kMinus))
    return InvalidArgumentError("same_is_zero is set, but there is no `minus`");
  if (operands.Has(kWhere) && operands.view(kWhere).dtype() != DType::kBool) {
    return InvalidArgumentError(
        StrFormat("where is of %s, but a mask must be of bool; compare it with 0 first",
                  Name(operands.view(kWhere).dtype())));
  }
  if (!operands.Has(kBy)) return absl::OkStatus();
  TR_RETURN_IF_ERROR(CheckLabels(operands.view(kBy)));
  if (operands.groups >= 1 && operands.groups <= kMaxGroupedResults) return absl::OkStatus();
  return InvalidArgumentError(StrFormat("groups is %d; with `by` here it must be from 1 to %d",
                                        operands.groups, kMaxGroupedResults));
}

absl::StatusOr<View> Broadcast(Role role, const View& view, const View& input, DimMask reduced) {
  const bool along =
      (role == kWeights || role == kBy) && view.rank() == 1 && std::has_single_bit(reduced);
  const int first = along ? std::countr_zero(reduced) : input.rank() - view.rank();
  Extents strides(input.rank(), 0);
  bool fits = first >= 0;
  for (int d = 0; fits && d < view.rank(); ++d) {
    fits = view.shape()[d] == 1 || view.shape()[d] == input.shape()[first + d];
    strides[first + d] = view.strides()[d];
  }
  if (fits) {
    return View::Create(view.dtype(), input.shape(), strides, view.offset(),
                        view.span_end() * SizeOf(view.dtype()));
  }
  return InvalidArgumentError(
      StrFormat("%s has shape %s, which %s the input's shape %s", kRoleNames[role],
                ShapeToString(view.shape()),
                along ? StrFormat("doesn't lie along the reduced dimension %d of", first)
                      : "doesn't broadcast to",
                ShapeToString(input.shape())));
}

// As in NumPy, but that no result is narrower than float32 or int64.
DType Promoted(DType a, DType b, bool subtracts) {
  if (!IsFloat(a) && !IsFloat(b)) {
    const bool is_unsigned = !IsSignedInteger(a) && !IsSignedInteger(b) &&
                             (IsUnsignedInteger(a) || IsUnsignedInteger(b));
    return is_unsigned && !subtracts ? DType::kUint64 : DType::kInt64;
  }
  const auto narrow = [](DType dtype) { return SizeOf(dtype) <= (IsFloat(dtype) ? 4 : 2); };
  return narrow(a) && narrow(b) ? DType::kFloat32 : DType::kFloat64;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-unchecked-optional-access): its callers have asked.
const View& Operands::view(Role role) const { return of[role]->view; }

absl::StatusOr<Operands> Operands::Against(const View& input, Op op, DimMask reduced) const {
  TR_RETURN_IF_ERROR(CheckPairings(*this, op));
  Operands shaped = *this;
  for (const Role role : kOperandRoles) {
    if (std::optional<Operand>& operand = shaped.of[role]) {
      TR_ASSIGN_OR_RETURN(operand->view, Broadcast(role, operand->view, input, reduced));
    }
  }
  return shaped;
}

DType Operands::FormedDType(DType input) const {
  if (Has(kMinus)) input = Promoted(input, view(kMinus).dtype(), /*subtracts=*/true);
  return Has(kWeights) ? Promoted(input, view(kWeights).dtype(), /*subtracts=*/false) : input;
}

Operands Operands::TakenFrom(const Operands& others) const {
  Operands taken = *this;
  for (const Role role : kOperandRoles) {
    if (Has(role) && others.Has(role)) taken.of[role] = others.of[role];
  }
  return taken;
}

Operands Operands::Box(const Extents& origin, const Extents& shape) const {
  Operands part = *this;
  for (std::optional<Operand>& operand : part.of) {
    if (operand) operand->view = operand->view.Box(origin, shape);
  }
  return part;
}

absl::Status CheckLabels(const View& labels) {
  if (IsSignedInteger(labels.dtype()) || IsUnsignedInteger(labels.dtype())) return absl::OkStatus();
  return InvalidArgumentError(
      StrFormat("by is of %s, but labels must be integers", Name(labels.dtype())));
}

absl::StatusOr<int64_t> GroupsUpTo(Scalar greatest) {
  if (greatest.integer() < kMaxGroupedResults)
    return static_cast<int64_t>(std::max<Int128>(greatest.integer() + 1, 1));
  return InvalidArgumentError(
      StrFormat("by holds the label %d, but there can be at most %d groups; number them from 0",
                absl::int128(greatest.integer()), kMaxGroupedResults));
}

absl::Status LabelError(Scalar label, int64_t groups) {
  return InvalidArgumentError(StrFormat(
      "by holds the label %d, but groups is %d; a label must be less, or negative to take no part",
      absl::int128(label.integer()), groups));
}

}  // namespace tensorreduce
