#include "kernels/finish.h"

#include <array>
#include <optional>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_format.h"
#include "kernels/ops/function.h"
#include "kernels/ops/op_info.h"
#include "kernels/state_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

class Finisher {
 public:
  Finisher(State& state, const Tensor* accumulator, Wanted wanted, int64_t first_output)
      : state_(state),
        finishing_(state.header.finishing),
        ops_(state.header.cell_ops()),
        spec_(state.header.CellSpec()),
        info_(InfoOf(finishing_.op)),
        usual_(ResultDType(finishing_.op, spec_.dtype)),
        empty_(state.cells.size() == 0),
        // Without a prior, CheckEmptyHasResult has ruled the fallback out.
        empty_result_(EmptyResult(finishing_.op, spec_.dtype).value_or(Scalar::Float(NAN))),
        wanted_(wanted),
        first_output_(first_output) {
    spec_.op = finishing_.op;
    spec_.correction = finishing_.correction;
    const int64_t outputs = state.header.outputs();
    if (wanted.output) output_ = HostBytes(outputs * SizeOf(finishing_.dtype));
    if (empty_ && accumulator != nullptr && wanted.state)
      state.cells = HostBytes(outputs * ops_.bytes);
  }

  absl::Status Emit(int64_t i, std::optional<Scalar> prior) {
    if (prior && spec_.skip_nan && prior->is_nan() && !empty_) prior.reset();
    const bool as_cell = prior && !empty_ && IsFloat(usual_);
    if (as_cell) JoinCell(*prior, Cell(i));
    Scalar result = empty_ ? empty_result_ : ops_.finish(Cell(i), spec_);
    if (prior && !as_cell) {
      result = JoinResult(*prior, result);
      if (wanted_.state && !ops_.from_result(result, Cell(i), spec_)) {
        return absl::OutOfRangeError(absl::StrFormat(
            "with the accumulator, result %d is %g, which a state of %s results can't hold; "
            "leave out return_state, or continue from `state`",
            i, result.ToDouble(), Name(usual_)));
      }
    }
    if (!wanted_.output) return absl::OkStatus();
    return StoreFinished(result, finishing_, first_output_ + i,
                         output_.data() + i * SizeOf(finishing_.dtype));
  }

  HostBytes TakeOutput() { return std::move(output_); }

 private:
  std::byte* Cell(int64_t i) const { return state_.cells.data() + i * ops_.bytes; }

  // A float's cell has more range and precision than its result, so the prior joins there.
  void JoinCell(Scalar prior, std::byte* cell) const {
    std::array<std::byte, kMaxCellBytes> earlier;
    ops_.from_result(prior, earlier.data(), spec_);
    ops_.combine(earlier.data(), cell, 1, spec_);
  }

  // For an integer result, or an empty input.
  Scalar JoinResult(Scalar prior, Scalar result) const {
    if (spec_.skip_nan && prior.is_nan()) return finishing_.op == Op::kAbsMax ? prior : result;
    if (empty_ && info_.result != ResultRule::kBool) return prior;
    const Scalar joined = info_.join(prior, result, spec_);
    if (info_.result != ResultRule::kTotal || joined.is_float() || finishing_.dtype != usual_)
      return joined;
    const auto wrapped = static_cast<uint64_t>(joined.integer());
    return Scalar::Load(usual_, &wrapped);
  }

  State& state_;
  const Finishing finishing_;
  const CellOps ops_;
  ReducerSpec spec_;
  const OpInfo info_;
  const DType usual_;
  const bool empty_;
  const Scalar empty_result_;
  const Wanted wanted_;
  const int64_t first_output_;
  HostBytes output_;
};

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

absl::Status StoreResult(Scalar result, DType dtype, int64_t position, std::byte* element) {
  if (result.Store(dtype, element)) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrFormat("result %d is %d, which doesn't fit %s; ask for a wider dtype", position,
                      absl::int128(result.integer()), Name(dtype)));
}

absl::Status StoreFinished(Scalar result, const Finishing& finishing, int64_t position,
                           std::byte* element) {
  if (finishing.post != Function::kNone) {
    double value[] = {result.ToDouble()};
    Apply(finishing.post, value);
    result = Scalar::Float(value[0]);
  }
  return StoreResult(result, finishing.dtype, position, element);
}

absl::StatusOr<Outcome> Finish(State state, const Tensor* accumulator, Wanted wanted,
                               int64_t first_output) {
  if (state.cells.size() == 0 && accumulator == nullptr && wanted.output) {
    TR_RETURN_IF_ERROR(CheckEmptyHasResult(state.header));
  }
  Finisher finisher(state, accumulator, wanted, first_output);
  if (accumulator != nullptr) {
    absl::Cord data = accumulator->data;
    const char* const buffer = data.Flatten().data();
    const DType dtype = accumulator->view.dtype();
    absl::Status status;
    int64_t i = 0;
    accumulator->view.ForEachOffset([&](int64_t at) {
      if (status.ok())
        status = finisher.Emit(i++, Scalar::Load(dtype, buffer + at * SizeOf(dtype)));
    });
    TR_RETURN_IF_ERROR(status);
  } else if (wanted.output) {
    const int64_t outputs = state.header.outputs();
    for (int64_t i = 0; i < outputs; ++i) TR_RETURN_IF_ERROR(finisher.Emit(i, std::nullopt));
  }

  Outcome outcome;
  if (wanted.output) {
    const Finishing& finishing = state.header.finishing;
    outcome.output = {
        View::Dense(finishing.dtype, state.header.footprint.OutputShape(finishing.keepdim)),
        finisher.TakeOutput().ToCord()};
  }
  if (wanted.state) outcome.state = EncodeState(std::move(state));
  return outcome;
}

}  // namespace tensorreduce
