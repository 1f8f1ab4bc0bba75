#include "kernels/state/finish.h"

#include <algorithm>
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
      return absl::OutOfRangeError(
          absl::StrFormat("result %d is %d, which doesn't fit %s; ask for a wider dtype", position,
                          absl::int128(misfit.value.integer()), Name(header.finishing.dtype)));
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

PriorResults PriorResultsOf(const View& view, const std::byte* buffer) {
  static_assert(std::size(PriorResults{}.dims) >= kMaxRank);
  Dims dims;
  for (int d = view.rank() - 1; d >= 0; --d) dims.push_back({view.shape()[d], view.strides()[d]});
  PriorResults prior{buffer + view.offset() * SizeOf(view.dtype()), view.dtype(), 0};
  for (const Dim& dim : Merged(dims)) prior.dims[prior.rank++] = {dim.size, dim.stride};
  return prior;
}

void JoinCells(const StateHeader& header, const Joining& joining, const std::byte* cells,
               cpu::ThreadPool* pool) {
  constexpr int64_t kBlock = 4096;
  const int64_t outputs = header.outputs();
  const auto join = [&, ops = header.cell_ops()](int64_t begin, int64_t end) {
    ops.join(joining, cells, begin * kBlock, std::min(end * kBlock, outputs));
  };
  if (pool == nullptr) return join(0, CeilDiv(outputs, kBlock));
  pool->ForEachRange(CeilDiv(outputs, kBlock), join);
}

absl::Status Continue(State& total, State later, cpu::ThreadPool* pool) {
  Joining joining = total.header.MakeJoining(total.count);
  TR_ASSIGN_OR_RETURN(total.count, JoinCounts(total.count, later.count));
  if (!total.header.frame) total.header.frame = later.header.frame;
  if (total.cells.size() == 0) std::swap(total.cells, later.cells);
  if (later.cells.size() == 0) return absl::OkStatus();
  Misfit misfit;
  joining.earlier = joining.cells = total.cells.data();
  joining.misfit = &misfit;
  JoinCells(total.header, joining, later.cells.data(), pool);
  return ToStatus(misfit, total.header);
}

absl::StatusOr<Outcome> Finish(State state, Wanted wanted, cpu::ThreadPool* pool,
                               const PriorResults& prior) {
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
    JoinCells(header, joining, state.cells.data(), pool);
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
