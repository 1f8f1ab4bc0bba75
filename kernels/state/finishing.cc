#include "kernels/state/finishing.h"

#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "kernels/ops/op_info.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

Extents Footprint::OutputShape(bool keepdim) const {
  if (!keepdim) return kept_shape;
  Extents shape;
  for (int d = 0, kept = 0; d < rank(); ++d)
    shape.push_back((reduced >> d & 1) != 0 ? 1 : kept_shape[kept++]);
  return shape;
}

absl::StatusOr<int> ResolveDim(int dim, int rank, std::string_view field) {
  if (dim >= -rank && dim < rank) return dim < 0 ? dim + rank : dim;
  return absl::InvalidArgumentError(
      rank == 0
          ? absl::StrFormat("%s is %d, but the input is a scalar and has no dimensions", field, dim)
          : absl::StrFormat("%s is %d; an input of rank %d has dimensions %d to %d", field, dim,
                            rank, -rank, rank - 1));
}

absl::StatusOr<DimMask> ResolveDims(const Reduction& reduction, int rank) {
  if (reduction.elementwise) {
    if (reduction.dims.empty()) return 0;
    return absl::InvalidArgumentError(
        "reduction.elementwise reduces no dimension, so reduction.dims must be empty");
  }
  if (reduction.dims.empty()) return static_cast<DimMask>((uint64_t{1} << rank) - 1);
  DimMask mask = 0;
  for (size_t i = 0; i < reduction.dims.size(); ++i) {
    const std::string field = absl::StrFormat("reduction.dims[%d]", i);
    TR_ASSIGN_OR_RETURN(const int dim, ResolveDim(reduction.dims[i], rank, field));
    if ((mask >> dim & 1) != 0) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s is %d, which repeats dimension %d; name each once", field, reduction.dims[i], dim));
    }
    mask |= DimMask{1} << dim;
  }
  return mask;
}

absl::StatusOr<DType> ResolveOutputDType(DType usual, std::optional<DType> asked,
                                         std::string_view field) {
  if (asked && IsFloat(usual) && !IsFloat(*asked)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s is %s, but the result is %s, and a float can't become an integer or a "
                        "bool; use a float dtype",
                        field, Name(*asked), Name(usual)));
  }
  return asked.value_or(usual);
}

absl::Status CheckWraps(Op op, DType dtype, std::string_view field) {
  if (InfoOf(op).result == ResultRule::kTotal && !IsFloat(dtype) && dtype != DType::kBool)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("%s is set, but this is a %s with a %s result; only the integer result of a "
                      "sum, an abssum or a prod can wrap",
                      field, Name(op), Name(dtype)));
}

absl::StatusOr<Finishing> Finishing::Create(const Reduction& reduction, DType mapped_dtype,
                                            std::string_view field) {
  if (!std::isfinite(reduction.correction)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("reduction.correction is %g; it must be finite", reduction.correction));
  }
  if (InfoOf(reduction.op).result == ResultRule::kBits && IsFloat(mapped_dtype)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "reduction.op is %s, which takes integers and bools, but %s %s", Name(reduction.op),
        reduction.pre == Function::kNone ? "input.dtype is" : "reduction.pre turns the input into",
        Name(mapped_dtype)));
  }
  DType usual = ResultDType(reduction.op, mapped_dtype);
  const QuantileMethod method = reduction.order.method;
  if (method != QuantileMethod::kLinear && method != QuantileMethod::kMidpoint)
    usual = mapped_dtype;
  if (reduction.post != Function::kNone && !IsFloat(usual)) usual = DType::kFloat64;
  TR_ASSIGN_OR_RETURN(const DType dtype, ResolveOutputDType(usual, reduction.out_dtype, field));
  const bool converts =
      reduction.op != Op::kHistogram && reduction.op != Op::kTopK && IsFloat(dtype);
  if (InfoOf(reduction.op).Has(kOrders) && dtype != usual && !converts) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s is %s, but this %s gives %s, and can't convert it to that", field,
                        Name(dtype), Name(reduction.op), Name(usual)));
  }
  if (reduction.wrap) TR_RETURN_IF_ERROR(CheckWraps(reduction.op, dtype, "reduction.wrap"));
  return Finishing{reduction.op, reduction.keepdim, reduction.correction, reduction.post,
                   dtype,        reduction.wrap};
}

int64_t SaturatingBytes(int64_t count, int64_t size) {
  int64_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? std::numeric_limits<int64_t>::max() : bytes;
}

}  // namespace tensorreduce
