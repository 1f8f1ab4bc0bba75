#include "kernels/state/finish.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/operands/operands.h"
#include "kernels/ops/join.h"
#include "kernels/ops/op_info.h"
#include "kernels/state/order_cells.h"
#include "kernels/state/sparse.h"
#include "kernels/state/state_format.h"
#include "kernels/state/sums.h"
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
      Report(joining, Misfit::Kind::kCell, result, i);
    if (joining.results != nullptr) StoreResult(joining, result, i);
  }
}

std::string Roughly(double x) {
  return std::isfinite(x) ? absl::StrFormat("about %g", x) : "beyond float64";
}

HostBytes ZeroCells(const StateHeader& header) {
  HostBytes cells(header.outputs() * header.cell_bytes());
  std::memset(cells.data(), 0, cells.size());
  return cells;
}

absl::Status FinishCells(State& state, const Joining& joining, HostWork host) {
  const bool has_prior = joining.prior.data != nullptr;
  if (!has_prior && joining.results == nullptr) return absl::OkStatus();
  if (!state.header.sums()) return JoinCells(state.header, joining, state.cells.data(), host.pool);
  if (has_prior) TR_RETURN_IF_ERROR(AddPrior(state, joining, host));
  if (joining.results == nullptr) return absl::OkStatus();
  return FinishSums(state.header, state.cells.data(), state.spills, state.weight, joining,
                    host.pool);
}

}  // namespace

OutcomeSize SizeOfOutcome(const StateHeader& header, Wanted wanted, int64_t count) {
  OutcomeSize size = {SaturatingBytes(header.outputs(), header.result_axis().width)};
  if (wanted.state) size.state_bytes = EncodedSize(header, count);
  if (!wanted.output) return size;
  size.output_bytes = SaturatingBytes(size.elements, SizeOf(header.finishing.dtype));
  if (header.op == Op::kTopK) size.second_bytes = SaturatingBytes(size.elements, sizeof(int64_t));
  if (header.histogram() != nullptr)
    size.second_bytes = (header.histogram()->bins + 1) * int64_t{sizeof(double)};
  return size;
}

absl::Status CheckEmptyHasResult(const StateHeader& header) {
  const EmptyRule rule = InfoOf(header.op).empty;
  if (header.outputs() > 0 && rule == EmptyRule::kNan && !IsFloat(header.finishing.dtype)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the input is empty, and a %s of %s has no NaN to give for that",
                        Name(header.op), Name(header.finishing.dtype)));
  }
  if (header.outputs() == 0 || rule != EmptyRule::kError) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("reduction.op is %s, which has no result for an empty input, and no prior "
                      "holds an element; set omit_output to get an empty state",
                      Name(header.op)));
}

absl::Status ToStatus(const Misfit& misfit, const StateHeader& header, int64_t first_output) {
  const int64_t position = first_output + misfit.position();
  const absl::int128 whole = misfit.value.is_float() ? 0 : misfit.value.integer();
  switch (misfit.kind) {
    case Misfit::Kind::kNone:
    case Misfit::Kind::kNan:
      break;
    case Misfit::Kind::kResult:
      return absl::OutOfRangeError(absl::StrFormat(
          "result %d is %s, which doesn't fit %s; ask for a wider dtype%s", position,
          misfit.value.is_float() ? Roughly(misfit.value.ToDouble()) : absl::StrCat(whole),
          Name(header.finishing.dtype),
          CheckWraps(header.op, header.finishing.dtype, "").ok()
              ? " or a float, or set wrap to keep its low bits"
              : ""));
    case Misfit::Kind::kCell:
      return absl::OutOfRangeError(absl::StrFormat(
          "with the accumulator, result %d is %g, which a state of %s results can't hold; leave "
          "out return_state, or continue from `state`",
          position, misfit.value.ToDouble(), Name(ResultDType(header.op, header.mapped_dtype()))));
    case Misfit::Kind::kCount:
      return absl::InvalidArgumentError(
          "weight makes the total count too large for a float64; scale the weights down");
    case Misfit::Kind::kNothing:
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s leaves no element for result %d, and a %s of %s has no NaN to give for that; %s",
          header.grouped ? "`by` or `where`" : "`where`", position, Name(header.op),
          Name(header.finishing.dtype),
          header.order ? "ask for a float out_dtype"
                       : "give `initial` (an accumulator), or ask for a float out_dtype"));
    case Misfit::Kind::kWeight:
      return absl::InvalidArgumentError(
          absl::StrFormat("weights holds %g, but those of a %s must be %s and not negative",
                          misfit.value.ToDouble(), header.binned ? "histogram" : Name(header.op),
                          InfoOf(header.op).Has(kCorrected) ? "within float32's range" : "finite"));
    case Misfit::Kind::kLabel:
      return LabelError(misfit.value, header.footprint.kept_shape[0]);
    case Misfit::Kind::kDifference:
      return absl::OutOfRangeError(absl::StrFormat(
          "`minus` makes the difference %d, which doesn't fit the 64 bits that %s works in; give "
          "one of the two as float64",
          whole, Name(header.op)));
    case Misfit::Kind::kInexact:
      return absl::OutOfRangeError(absl::StrFormat(
          "with `where`, %s works in float64, which can't hold the element %d; subtract a number "
          "near it with `minus`",
          Name(header.op), whole));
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

absl::Status JoinCells(const StateHeader& header, const Joining& joining, const std::byte* cells,
                       cpu::ThreadPool* pool) {
  const CellOps ops = header.cell_ops();
  return ForEachBlock(header.outputs(), pool, [&](int64_t, int64_t first, int count) {
    ops.join(joining, cells, first, first + count);
  });
}

absl::Status Continue(State& total, State later, HostWork host, double weight) {
  const StateHeader& header = total.header;
  if (!header.frame) total.header.frame = later.header.frame;
  if (header.order) return ContinueOrder(total, std::move(later), host);
  if (header.sparse() != later.header.sparse())
    TR_RETURN_IF_ERROR(MakeSparse(header.sparse() ? later : total, host));
  Joining joining = header.MakeJoining(total.count);
  TR_ASSIGN_OR_RETURN(total.count, JoinCounts(total.count, later.count));
  if (header.op == Op::kMean) total.weight = AddWeights(total.weight, later.weight, weight);
  if (!IsFinite(total.weight)) return ToStatus({.kind = Misfit::Kind::kCount}, header);
  if (later.cells.size() == 0) return absl::OkStatus();
  const bool first = total.cells.size() == 0;
  if (first && weight == 1) {
    std::swap(total.cells, later.cells);
    std::swap(total.spills, later.spills);
    return absl::OkStatus();
  }
  if (first) total.cells = ZeroCells(header);
  if (header.sums()) return AddSums(total, later, weight, host);

  Misfit misfit;
  joining.weight = weight;
  joining.cells = total.cells.data();
  joining.earlier = first ? nullptr : joining.cells;
  joining.misfit = &misfit;
  TR_RETURN_IF_ERROR(JoinCells(header, joining, later.cells.data(), host.pool));
  return ToStatus(misfit, header);
}

absl::StatusOr<Outcome> Finish(State state, Wanted wanted, HostWork host,
                               const PriorResults& prior) {
  const StateHeader& header = state.header;
  const Finishing& finishing = header.finishing;
  const bool empty = state.cells.size() == 0;
  if (empty && prior.data == nullptr && wanted.output)
    TR_RETURN_IF_ERROR(CheckEmptyHasResult(header));
  if (header.order) {
    absl::StatusOr<Outcome> outcome =
        wanted.output
            ? FinishOrder(header, {empty ? nullptr : state.cells.data(), state.count}, host)
            : Outcome{};
    if (outcome.ok() && wanted.state) outcome->state = EncodeState(std::move(state));
    return outcome;
  }

  Misfit misfit;
  HostBytes results(SizeOfOutcome(header, wanted, state.count).output_bytes);
  Joining joining = header.MakeJoining();
  joining.results = wanted.output ? results.data() : nullptr;
  joining.misfit = &misfit;
  joining.prior = prior;
  if (prior.data != nullptr && wanted.state) {
    if (empty) state.cells = ZeroCells(header);
    joining.cells = state.cells.data();
  }
  if (!empty || (header.sums() && joining.cells != nullptr)) {
    TR_RETURN_IF_ERROR(FinishCells(state, joining, host));
  } else if (prior.data != nullptr || wanted.output) {
    FinishNothing(joining, header);
  }
  TR_RETURN_IF_ERROR(ToStatus(misfit, header));

  Outcome outcome;
  if (wanted.output) {
    outcome.output = {View::Dense(finishing.dtype, header.footprint.OutputShape(finishing.keepdim)),
                      std::move(results).ToCord()};
    if (header.binned) outcome.second_output = EdgesOf(header);
  }
  if (wanted.state) outcome.state = EncodeState(std::move(state));
  return outcome;
}

}  // namespace tensorreduce
