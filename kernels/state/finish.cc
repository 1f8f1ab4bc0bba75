#include "kernels/state/finish.h"

#include <optional>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_format.h"
#include "kernels/ops/join.h"
#include "kernels/ops/op_info.h"
#include "kernels/state/state_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// With no element there is no cell to join, so the prior is the result.
void FinishNothing(const Joining& joining, const StateHeader& header) {
  const ReducerSpec& spec = joining.spec;
  const CellOps ops = header.cell_ops();
  // Without a prior, CheckEmptyHasResult has ruled the fallback out.
  const Scalar nothing = EmptyResult(spec.op, spec.dtype).value_or(Scalar::Float(NAN));
  const bool truth = InfoOf(spec.op).result == ResultRule::kBool;
  for (int64_t i = 0, outputs = header.outputs(); i < outputs; ++i) {
    Scalar result = joining.prior.data != nullptr ? LoadPrior(joining.prior, i) : nothing;
    if (spec.skip_nan && result.is_nan() && spec.op != Op::kAbsMax) result = nothing;
    if (truth) result = Scalar::Integer(result.ToDouble() != 0 ? 1 : 0);
    if (joining.cells != nullptr && !ops.hold(result, spec, joining.cells + i * ops.bytes))
      Report(*joining.misfit, Misfit::Kind::kCell, result, i);
    if (joining.results != nullptr) StoreResult(joining, result, i);
  }
}

}  // namespace

OutcomeSize SizeOfOutcome(const StateHeader& header, Wanted wanted) {
  return {header.outputs(),
          wanted.output ? SaturatingBytes(header.outputs(), SizeOf(header.finishing.dtype)) : 0,
          wanted.state ? EncodedSize(header) : 0};
}

absl::Status CheckEmptyHasResult(const StateHeader& header) {
  if (header.outputs() == 0 || InfoOf(header.op).empty != EmptyRule::kError)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("reduction.op is %s, which has no result for an empty input, and no prior "
                      "holds an element; set omit_output to get an empty state",
                      Name(header.op)));
}

absl::Status ToStatus(const Misfit& misfit, const StateHeader& header, int64_t first_output) {
  const int64_t position = first_output + misfit.position();
  switch (misfit.kind) {
    case Misfit::Kind::kNone:
      break;
    case Misfit::Kind::kResult:
      return DoesNotFit(misfit.value, header.finishing.dtype, position);
    case Misfit::Kind::kCell:
      return absl::OutOfRangeError(absl::StrFormat(
          "with the accumulator, result %d is %g, which a state of %s results can't hold; leave "
          "out return_state, or continue from `state`",
          position, misfit.value.ToDouble(), Name(ResultDType(header.op, header.mapped_dtype()))));
    case Misfit::Kind::kCount:
      return absl::InvalidArgumentError(
          "weight makes the total count too large for a float64; scale the weights down");
  }
  return absl::OkStatus();
}

absl::Status DoesNotFit(Scalar result, DType dtype, int64_t position) {
  return absl::OutOfRangeError(
      absl::StrFormat("result %d is %d, which doesn't fit %s; ask for a wider dtype", position,
                      absl::int128(result.integer()), Name(dtype)));
}

PriorResults PriorResultsOf(const View& view, const std::byte* buffer) {
  static_assert(std::size(PriorResults{}.dims) >= kMaxRank);
  PriorResults prior{buffer + view.offset() * SizeOf(view.dtype()), view.dtype()};
  prior.dims[0] = {1, 0};
  for (int d = view.rank() - 1; d >= 0; --d) {
    const PriorResults::Dim dim{view.shape()[d], view.strides()[d]};
    PriorResults::Dim& inner = prior.dims[prior.rank - 1];
    if (inner.size == 1) {
      inner = dim;
    } else if (dim.size == 1 || Int128{inner.size} * inner.stride == dim.stride) {
      inner.size *= dim.size;
    } else {
      prior.dims[prior.rank++] = dim;
    }
  }
  return prior;
}

absl::Status Continue(State& total, State later) {
  Joining joining = total.header.MakeJoining(total.count);
  TR_ASSIGN_OR_RETURN(total.count, JoinCounts(total.count, later.count));
  if (!total.header.frame) total.header.frame = later.header.frame;
  if (total.cells.size() == 0) std::swap(total.cells, later.cells);
  if (later.cells.size() == 0) return absl::OkStatus();
  Misfit misfit;
  joining.earlier = joining.cells = total.cells.data();
  joining.misfit = &misfit;
  total.header.cell_ops().join(joining, later.cells.data(), 0, total.header.outputs());
  return ToStatus(misfit, total.header);
}

absl::StatusOr<Outcome> Finish(State state, Wanted wanted, const PriorResults& prior) {
  const StateHeader& header = state.header;
  const Finishing& finishing = header.finishing;
  const bool empty = state.cells.size() == 0;
  if (empty && prior.data == nullptr && wanted.output)
    TR_RETURN_IF_ERROR(CheckEmptyHasResult(header));

  Misfit misfit;
  HostBytes results(SizeOfOutcome(header, wanted).output_bytes);
  Joining joining = header.MakeJoining();
  joining.results = wanted.output ? results.data() : nullptr;
  joining.misfit = &misfit;
  joining.prior = prior;
  if (prior.data != nullptr && wanted.state) {
    state.cells = HostBytes(header.outputs() * header.cell_ops().bytes);
    joining.cells = state.cells.data();
  }
  if (!empty && wanted.output) {
    header.cell_ops().join(joining, state.cells.data(), 0, header.outputs());
  } else if (prior.data != nullptr || wanted.output) {
    FinishNothing(joining, header);
  }
  TR_RETURN_IF_ERROR(ToStatus(misfit, header));

  Outcome outcome;
  if (wanted.output) {
    outcome.output = {View::Dense(finishing.dtype, header.footprint.OutputShape(finishing.keepdim)),
                      std::move(results).ToCord()};
  }
  if (wanted.state)
    outcome.state = EncodeState(header, state.count, std::move(state.cells).ToCord());
  return outcome;
}

}  // namespace tensorreduce
