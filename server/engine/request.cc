#include "server/engine/request.h"

#include <optional>

#include "kernels/ops/op.h"
#include "proto/convert.h"
#include "proto/schema.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

absl::StatusOr<Op> ReadOp(v1::Op op, std::string_view field) {
  if (const std::optional<Op> known = OpFromNumber(op)) return *known;
  return InvalidEnumError(field, *v1::Op_descriptor(), op);
}

absl::StatusOr<Function> ReadFunction(v1::Function function, std::string_view field) {
  if (function == v1::FUNCTION_UNSPECIFIED) return Function::kNone;
  if (const std::optional<Function> known = FunctionFromNumber(function)) return *known;
  return InvalidEnumError(field, *v1::Function_descriptor(), function);
}

absl::StatusOr<std::optional<DType>> ReadOutDType(v1::DataType dtype, std::string_view field) {
  if (dtype == v1::DATA_TYPE_UNSPECIFIED) return std::nullopt;
  return FromProto(dtype, field);
}

}  // namespace

absl::StatusOr<Reduction> ReadReduction(const v1::Reduction& message) {
  Reduction reduction{
      .dims = {message.dims().begin(), message.dims().end()},
      .keepdim = message.keepdim(),
      .skip_nan = message.skip_nan(),
      .correction = message.correction(),
      .last_index = message.last_index(),
      .elementwise = message.elementwise(),
      .wrap = message.wrap(),
      .order = {.q = {message.q().begin(), message.q().end()},
                .keep_q_dim = message.keep_q_dim(),
                .method = static_cast<QuantileMethod>(message.method()),
                .fraction = message.fraction(),
                .k = message.k(),
                .smallest = message.smallest(),
                .bins = message.bins(),
                .range = {message.range().begin(), message.range().end()},
                .edges = {message.edges().begin(), message.edges().end()}},
  };
  if (!v1::QuantileMethod_IsValid(message.method()))
    return InvalidEnumError("reduction.method", *v1::QuantileMethod_descriptor(), message.method());
  TR_ASSIGN_OR_RETURN(reduction.op, ReadOp(message.op(), "reduction.op"));
  TR_ASSIGN_OR_RETURN(reduction.out_dtype,
                      ReadOutDType(message.out_dtype(), "reduction.out_dtype"));
  TR_ASSIGN_OR_RETURN(reduction.pre, ReadFunction(message.pre(), "reduction.pre"));
  TR_ASSIGN_OR_RETURN(reduction.post, ReadFunction(message.post(), "reduction.post"));
  return reduction;
}

Placement ReadPlacement(const v1::Placement& message) {
  return {.origin = Extents(message.origin().begin(), message.origin().end()),
          .full_shape = Extents(message.full_shape().begin(), message.full_shape().end())};
}

ReduceOptions ReadReduceOptions(const v1::ReduceRequest& request) {
  ReduceOptions options{.state = request.has_state(),
                        .return_state = request.return_state(),
                        .omit_output = request.omit_output()};
  if (request.has_clear()) options.clear = request.clear();
  if (request.has_weight()) options.weight = request.weight();
  if (request.has_placement()) options.placement = ReadPlacement(request.placement());
  return options;
}

absl::StatusOr<Scan> ReadScan(const v1::ScanRequest& request) {
  Scan scan{.reverse = request.reverse(),
            .exclusive = request.exclusive(),
            .skip_nan = request.skip_nan(),
            .wrap = request.wrap()};
  if (request.has_dim()) scan.dim = request.dim();
  TR_ASSIGN_OR_RETURN(scan.op, ReadOp(request.op(), "op"));
  TR_ASSIGN_OR_RETURN(scan.out_dtype, ReadOutDType(request.out_dtype(), "out_dtype"));
  return scan;
}

}  // namespace tensorreduce
