#include "kernels/reduce_job.h"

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
                                           const std::optional<Tensor>& accumulator) {
  // An op that can't take an accumulator gets a better message from CheckAccumulator.
  if (!accumulator || CellOpsFor(reduction.op, mapped_dtype).from_result == nullptr ||
      reduction.post != Function::kNone) {
    return Finishing::Create(reduction, mapped_dtype);
  }
  const DType dtype = accumulator->view.dtype();
  if (reduction.out_dtype && *reduction.out_dtype != dtype) {
    return absl::InvalidArgumentError(
        absl::StrFormat("reduction.out_dtype is %s, but accumulator.dtype is %s; they must agree",
                        Name(*reduction.out_dtype), Name(dtype)));
  }
  reduction.out_dtype = dtype;
  return Finishing::Create(reduction, mapped_dtype, "accumulator.dtype");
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
  for (int d = 0; d < input.rank(); ++d) {
    if ((header.footprint.reduced >> d & 1) == 0)
      header.footprint.kept_shape.push_back(input.shape()[d]);
  }
  TR_ASSIGN_OR_RETURN(header.finishing,
                      ResolveFinishing(reduction, header.mapped_dtype(), options.accumulator));

  TR_ASSIGN_OR_RETURN(const Numbering numbering,
                      NumberElements(input, header.footprint.reduced, options.placement));
  if (InfoOf(SpecOf(header, 0)).indexed) {
    job.numbering_ = numbering;
    header.placed = options.placement.has_value();
  }
  if (options.weight) {
    TR_RETURN_IF_ERROR(CheckWeight(*options.weight, header));
    job.weight_ = *options.weight;
  }
  TR_RETURN_IF_ERROR(job.SetPrior(options));
  job.wanted_ = Wanted::From(options.return_state, options.omit_output);
  return job;
}

absl::Status ReduceJob::SetPrior(const ReduceOptions& options) {
  if (options.clear == false && !options.accumulator && !options.state) {
    return absl::InvalidArgumentError(
        "clear is false, but there is no prior to continue from; send an `accumulator` or a "
        "`state`");
  }
  if (options.accumulator && options.state) {
    return absl::InvalidArgumentError("accumulator and state are both set; send one prior");
  }
  if (options.accumulator) TR_RETURN_IF_ERROR(CheckAccumulator(options.accumulator->view, header_));
  if (options.clear == true) return absl::OkStatus();

  accumulator_ = options.accumulator;
  if (options.state) {
    TR_ASSIGN_OR_RETURN(State earlier, DecodeState(*options.state, "state"));
    if (header_.op == Op::kMean && CanFinishAs(earlier.header.op, Op::kMean))
      header_.op = earlier.header.op;
    TR_RETURN_IF_ERROR(CheckCompatible(earlier.header, header_, "state", "the request"));
    earlier_ = std::make_shared<const State>(std::move(earlier));
  }
  return absl::OkStatus();
}

bool ReduceJob::FinishesOnBackend() const {
  return !accumulator_ && !earlier_ && !wanted_.state && weight_ == 1 &&
         header_.finishing.post == Function::kNone &&
         header_.finishing.dtype == ResultDType(header_.op, header_.mapped_dtype());
}

Plan ReduceJob::MakePlan(const Machine& machine) const {
  return PlanReduction(SpecOf(header_, input_.size() / header_.outputs()),
                       NormalizeReduction(input_, header_.footprint.reduced, numbering_),
                       FinishesOnBackend() ? Sink::kResults : Sink::kPartials, machine);
}

absl::StatusOr<Outcome> ReduceJob::Run(Lease& lease, const std::byte* input) const {
  State state{header_};
  std::string description = "empty";
  double download_seconds = 0;
  if (input_.size() > 0) {
    const Plan plan = MakePlan(lease.machine());
    const int64_t outputs = header_.outputs();
    const int each =
        plan.sink == Sink::kResults ? SizeOf(output_dtype()) : InfoOf(plan.spec).partial_bytes;
    TR_ASSIGN_OR_RETURN(Fetched fetched, Fetch(lease, outputs * each, [&](std::byte* output) {
                          return lease.Reduce(plan, input, output);
                        }));
    description = ToString(plan);
    download_seconds = fetched.download_seconds;
    if (plan.sink == Sink::kResults) {
      return Outcome{.output = Tensor{View::Dense(output_dtype(), output_shape()),
                                      std::move(fetched.bytes).ToCord()},
                     .plan = description,
                     .download_seconds = download_seconds};
    }
    state.count = plan.spec.count;
    state.cells = HostBytes(outputs * header_.cell_ops().bytes);
    SavePartials(plan.spec, fetched.bytes.data(), outputs, state.cells.data());
  }
  if (weight_ != 1) TR_RETURN_IF_ERROR(Weigh(state, weight_));
  if (earlier_) TR_RETURN_IF_ERROR(Continue(*earlier_, state));
  TR_ASSIGN_OR_RETURN(Outcome outcome,
                      Finish(std::move(state), accumulator_ ? &*accumulator_ : nullptr, wanted_));
  outcome.plan = description;
  outcome.download_seconds = download_seconds;
  return outcome;
}

}  // namespace tensorreduce
