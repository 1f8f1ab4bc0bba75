#include "kernels/reduce_job.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "kernels/fetch.h"
#include "kernels/ops/op_info.h"
#include "kernels/reduce_options.h"
#include "kernels/state_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// An accumulator's dtype acts as out_dtype.
absl::StatusOr<Finishing> ResolveFinishing(Reduction reduction, DType mapped_dtype,
                                           const std::optional<View>& accumulator) {
  // An op that can't take an accumulator gets a better message from CheckAccumulator.
  if (!accumulator || CellOpsFor(reduction.op, mapped_dtype).from_result == nullptr ||
      reduction.post != Function::kNone) {
    return Finishing::Create(reduction, mapped_dtype);
  }
  const DType dtype = accumulator->dtype();
  if (reduction.out_dtype && *reduction.out_dtype != dtype) {
    return absl::InvalidArgumentError(
        absl::StrFormat("reduction.out_dtype is %s, but accumulator.dtype is %s; they must agree",
                        Name(*reduction.out_dtype), Name(dtype)));
  }
  reduction.out_dtype = dtype;
  return Finishing::Create(reduction, mapped_dtype, "accumulator.dtype");
}

Extents KeptShape(const View& input, DimMask reduced) {
  Extents shape;
  for (int d = 0; d < input.rank(); ++d) {
    if ((reduced >> d & 1) == 0) shape.push_back(input.shape()[d]);
  }
  return shape;
}

ReducerSpec SpecOf(const StateHeader& header, int64_t count) {
  return {.op = header.op,
          .dtype = header.dtype,
          .pre = header.pre,
          .skip_nan = header.skip_nan,
          .last_index = header.last_index,
          .correction = header.finishing.correction,
          .count = count};
}

}  // namespace

absl::StatusOr<ReduceJob> ReduceJob::Create(const View& input, const Reduction& reduction,
                                            const ReduceOptions& options) {
  ReduceJob job(input);
  StateHeader& header = job.header_;
  header.op = reduction.op;
  header.dtype = input.dtype();
  header.pre = reduction.pre;
  header.skip_nan = reduction.skip_nan;
  header.last_index = reduction.last_index;
  TR_ASSIGN_OR_RETURN(header.footprint.reduced, ResolveDims(reduction, input.rank()));
  header.footprint.kept_shape = KeptShape(input, header.footprint.reduced);
  TR_ASSIGN_OR_RETURN(header.finishing,
                      ResolveFinishing(reduction, header.mapped_dtype(), options.accumulator));

  TR_ASSIGN_OR_RETURN(const Numbering numbering,
                      NumberElements(input, header.footprint.reduced, options.placement));
  if (InfoOf(SpecOf(header, 0)).indexed) {
    job.numbering_ = numbering;
    header.placed = options.placement.has_value();
  }
  header.frame = options.placement;
  for (int d = 0; header.frame && d < input.rank(); ++d) {
    if ((header.footprint.reduced >> d & 1) != 0) header.frame->origin[d] = 0;
  }
  if (options.weight) {
    TR_RETURN_IF_ERROR(CheckWeight(*options.weight, header));
    job.weight_ = *options.weight;
  }
  TR_RETURN_IF_ERROR(job.ExpectPrior(options));
  job.unfinished_ = options.unfinished;
  job.wanted_ = Wanted::From(options.return_state, options.omit_output || options.unfinished);
  return job;
}

absl::Status ReduceJob::ExpectPrior(const ReduceOptions& options) {
  if (options.clear == false && !options.accumulator && !options.state) {
    return absl::InvalidArgumentError(
        "clear is false, but there is no prior to continue from; send an `accumulator` or a "
        "`state`");
  }
  if (options.accumulator && options.state) {
    return absl::InvalidArgumentError("accumulator and state are both set; send one prior");
  }
  if (options.accumulator) TR_RETURN_IF_ERROR(CheckAccumulator(*options.accumulator, header_));
  if (options.clear == true) return absl::OkStatus();
  if (options.accumulator) accumulator_ = Tensor{*options.accumulator, {}};
  continues_ = options.state;
  return absl::OkStatus();
}

absl::Status ReduceJob::SetPrior(absl::Cord bytes) {
  if (accumulator_) {
    bytes.Flatten();
    accumulator_->data = std::move(bytes);
    return absl::OkStatus();
  }
  TR_ASSIGN_OR_RETURN(State earlier, DecodeState(bytes, "state"));
  if (header_.op == Op::kMean && CanFinishAs(earlier.header.op, Op::kMean))
    header_.op = earlier.header.op;
  TR_RETURN_IF_ERROR(CheckCompatible(earlier.header, header_, "state", "the request"));
  earlier_ = std::make_shared<const State>(std::move(earlier));
  return absl::OkStatus();
}

MemoryNeed ReduceJob::NeedFor(int64_t outputs) const {
  const int result = SizeOf(output_dtype());
  if (sink() == Sink::kResults) {
    return {SaturatingBytes(outputs, result), SaturatingBytes(outputs, result)};
  }
  // A mean may turn out to continue the larger state of a var.
  StateHeader widest = header_;
  if (continues_ && widest.op == Op::kMean) widest.op = Op::kVar;
  const int partial = InfoOf(SpecOf(widest, 0)).partial_bytes;
  return {SaturatingBytes(outputs, widest.cell_ops().bytes + std::max(partial, result)),
          SaturatingBytes(outputs, partial)};
}

ReduceJob ReduceJob::Over(const View& part, int64_t first_output) const {
  ReduceJob job = *this;
  job.input_ = part;
  job.header_.footprint.kept_shape = KeptShape(part, header_.footprint.reduced);
  job.first_output_ = first_output;
  return job;
}

ReducerSpec ReduceJob::spec() const { return SpecOf(header_, input_.size() / header_.outputs()); }

Sink ReduceJob::sink() const {
  const bool plain = separable() && weight_ == 1 && header_.finishing.post == Function::kNone &&
                     header_.finishing.dtype == ResultDType(header_.op, header_.mapped_dtype());
  return plain && input_.size() > 0 ? Sink::kResults : Sink::kPartials;
}

Plan ReduceJob::MakePlan(const Machine& machine) const {
  return PlanReduction(spec(), NormalizeReduction(input_, header_.footprint.reduced, numbering_),
                       sink(), machine);
}

absl::StatusOr<ReduceJob::Raw> ReduceJob::Launch(Lease& lease, const Plan& plan,
                                                 const std::byte* input) const {
  const int each =
      plan.sink == Sink::kResults ? SizeOf(output_dtype()) : InfoOf(plan.spec).partial_bytes;
  TR_ASSIGN_OR_RETURN(Fetched fetched,
                      Fetch(lease, header_.outputs() * each,
                            [&](std::byte* output) { return lease.Reduce(plan, input, output); }));
  return Raw{std::move(fetched.bytes), ToString(plan), fetched.download_seconds};
}

absl::StatusOr<Outcome> ReduceJob::FinishPartials(HostBytes partials) const {
  State state{header_};
  if (input_.size() > 0) {
    state.count = spec().count;
    state.cells = HostBytes(header_.outputs() * header_.cell_ops().bytes);
    SavePartials(spec(), partials.data(), header_.outputs(), state.cells.data());
    partials = {};
  }
  if (weight_ != 1) TR_RETURN_IF_ERROR(Weigh(state, weight_));
  if (earlier_) TR_RETURN_IF_ERROR(Continue(*earlier_, state));
  if (unfinished_) return Outcome{.unfinished = std::make_shared<State>(std::move(state))};
  return Finish(std::move(state), accumulator_ ? &*accumulator_ : nullptr, wanted_, first_output_);
}

absl::StatusOr<Outcome> ReduceJob::Conclude(Raw raw) const {
  Outcome outcome;
  if (sink() == Sink::kResults) {
    outcome.output = {View::Dense(output_dtype(), output_shape()), std::move(raw.bytes).ToCord()};
  } else {
    TR_ASSIGN_OR_RETURN(outcome, FinishPartials(std::move(raw.bytes)));
  }
  outcome.plan = std::move(raw.plan);
  outcome.download_seconds = raw.download_seconds;
  return outcome;
}

absl::StatusOr<Outcome> ReduceJob::Run(Lease& lease, const std::byte* input) const {
  if (input_.size() == 0) return Conclude({});
  TR_ASSIGN_OR_RETURN(Raw raw, Launch(lease, MakePlan(lease.machine()), input));
  return Conclude(std::move(raw));
}

}  // namespace tensorreduce
