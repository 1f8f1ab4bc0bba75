#include "kernels/jobs/reduce_job.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "kernels/jobs/fetch.h"
#include "kernels/jobs/reduce_options.h"
#include "kernels/ops/op_info.h"
#include "kernels/state/state_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

// An accumulator's dtype acts as out_dtype.
absl::StatusOr<Finishing> ResolveFinishing(Reduction reduction, DType mapped_dtype,
                                           const std::optional<View>& accumulator) {
  // An op that can't take an accumulator gets a better message from CheckAccumulator.
  if (!accumulator || !InfoOf(reduction.op).Has(kContinues) || reduction.post != Function::kNone) {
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
  if (InfoOf(header.op).Has(kGivesIndex)) {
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
  accumulator_ = options.accumulator;
  continues_ = options.state;
  return absl::OkStatus();
}

absl::Status ReduceJob::SetPrior(absl::Cord bytes) {
  if (accumulator_) {
    bytes.Flatten();
    prior_ = std::move(bytes);
    return absl::OkStatus();
  }
  TR_ASSIGN_OR_RETURN(State earlier, DecodeState(bytes, "state"));
  if (header_.op == Op::kMean && CanFinishAs(earlier.header.op, Op::kMean))
    header_.op = earlier.header.op;
  TR_RETURN_IF_ERROR(CheckCompatible(earlier.header, header_, "state", "the request"));
  if (!header_.frame) header_.frame = earlier.header.frame;
  earlier_count_ = earlier.count;
  prior_ = std::move(earlier.cells).ToCord();
  return JoinCounts(earlier_count_, input_.size() == 0 ? 0 : spec().count).status();
}

MemoryNeed ReduceJob::NeedFor(int64_t outputs) const {
  const int result = SizeOf(output_dtype());
  if (sink() == Sink::kResults) {
    return {SaturatingBytes(outputs, result), SaturatingBytes(outputs, result)};
  }
  // A mean may turn out to continue the larger state of a var.
  StateHeader widest = header_;
  if (continues_ && widest.op == Op::kMean) widest.op = Op::kVar;
  const int cell = widest.cell_ops().bytes;
  const int written = result + (wanted_.state ? cell : 0);
  MemoryNeed need{SaturatingBytes(outputs, written),
                  SaturatingBytes(outputs, written + InfoOf(widest.SpecFor(0)).partial_bytes +
                                               (continues_ ? cell : 0))};
  if (accumulator_ && resident_prior_ == nullptr)
    need += {.backend = accumulator_->span_end() * SizeOf(accumulator_->dtype())};
  return need;
}

ReduceJob ReduceJob::Over(const View& part, int64_t first_output) const {
  ReduceJob job = *this;
  job.input_ = part;
  job.header_.footprint.kept_shape = KeptShape(part, header_.footprint.reduced);
  job.first_output_ = first_output;
  return job;
}

void ReduceJob::NarrowPrior(const Extents& origin) {
  if (!accumulator_) return;
  const bool keepdim = accumulator_->rank() == input_.rank();
  Extents start;
  for (int d = 0; d < input_.rank(); ++d) {
    if (keepdim || (header_.footprint.reduced >> d & 1) == 0) start.push_back(origin[d]);
  }
  const View part = accumulator_->Box(start, header_.footprint.OutputShape(keepdim));
  const int64_t size = SizeOf(part.dtype());
  prior_ = prior_.Subcord(part.span_begin() * size, (part.span_end() - part.span_begin()) * size);
  if (resident_prior_ != nullptr) resident_prior_ += part.span_begin() * size;
  accumulator_ = part.WithoutPrefix(part.span_begin());
}

ReducerSpec ReduceJob::spec() const { return header_.SpecFor(input_.size() / header_.outputs()); }

Sink ReduceJob::sink() const {
  const bool plain = !has_prior() && !wanted_.state && weight_ == 1 &&
                     header_.finishing.post == Function::kNone &&
                     header_.finishing.dtype == ResultDType(header_.op, header_.mapped_dtype());
  return plain ? Sink::kResults : Sink::kJoined;
}

Plan ReduceJob::MakePlan(const Machine& machine) const {
  return PlanReduction(spec(), NormalizeReduction(input_, header_.footprint.reduced, numbering_),
                       sink(), machine);
}

int64_t ReduceJob::CellsBytes() const {
  return wanted_.state ? header_.outputs() * header_.cell_ops().bytes : 0;
}

int64_t ReduceJob::RestBytes() const {
  return RoundUp(CellsBytes(), alignof(Misfit)) + static_cast<int64_t>(sizeof(Misfit));
}

bool ReduceJob::CanMisfit() const {
  if (continues_ || !std::isfinite(weight_ * static_cast<double>(spec().count))) return true;
  // Counts don't wrap.
  if (accumulator_ && InfoOf(header_.op).Has(kCounts) && !IsFloat(output_dtype())) return true;
  const DType from = ResultDType(header_.op, header_.mapped_dtype());
  const DType to = output_dtype();
  const bool wider = SizeOf(to) > SizeOf(from) && (IsSignedInteger(to) || !IsSignedInteger(from));
  return !IsFloat(to) && to != from && from != DType::kBool && !wider;
}

absl::Status ReduceJob::Join(Lease& lease, const Plan& plan, const std::byte* input,
                             std::byte* results, std::byte* rest) const {
  const std::byte* prior = resident_prior_;
  if (!prior_.empty()) {
    TR_ASSIGN_OR_RETURN(prior, lease.StagePrior(prior_));
  }
  Joining joining = header_.MakeJoining(earlier_count_);
  joining.weight = weight_;
  if (accumulator_) joining.prior = PriorResultsOf(*accumulator_, prior);
  if (continues_) joining.earlier = prior;
  if (wanted_.output) joining.results = results;
  if (wanted_.state) joining.cells = rest;
  joining.misfit = reinterpret_cast<Misfit*>(rest + RestBytes() - sizeof(Misfit));
  return lease.Join(plan, input, joining);
}

absl::StatusOr<ReduceJob::Raw> ReduceJob::Launch(Lease& lease, const Plan& plan,
                                                 const std::byte* input) const {
  const bool joined = plan.sink == Sink::kJoined;
  const auto enqueue = [&](std::byte* output) {
    return joined ? Join(lease, plan, input, output, output + RestOffset())
                  : lease.Reduce(plan, input, output);
  };
  TR_ASSIGN_OR_RETURN(
      Fetched fetched,
      Fetch(lease, joined ? RestOffset() + RestBytes() : size().output_bytes, enqueue));
  return Raw{std::move(fetched.bytes), ToString(plan), fetched.download_seconds};
}

absl::StatusOr<Outcome> ReduceJob::RunInto(Lease& lease, const Plan& plan, const std::byte* input,
                                           std::byte* results) const {
  if (plan.sink != Sink::kJoined) {
    TR_RETURN_IF_ERROR(lease.Reduce(plan, input, results));
    return Outcome{};
  }
  HostBytes rest(RestBytes());
  TR_ASSIGN_OR_RETURN(std::byte* const written, lease.OutputFor(rest.span()));
  TR_RETURN_IF_ERROR(Join(lease, plan, input, results, written));
  if (!wanted_.state && !CanMisfit()) return Outcome{};
  TR_RETURN_IF_ERROR(lease.Download(written, rest.span()));
  return ConcludeJoined(std::move(rest), 0);
}

absl::StatusOr<Outcome> ReduceJob::ConcludeEmpty() const {
  State state{header_, earlier_count_};
  if (continues_) {
    state.cells = HostBytes(static_cast<int64_t>(prior_.size()));
    CopyCord(prior_, state.cells.data());
  }
  if (unfinished_) return Outcome{.unfinished = std::make_shared<State>(std::move(state))};
  if (!accumulator_ || prior_.empty()) return Finish(std::move(state), wanted_, nullptr);
  const auto* const buffer = reinterpret_cast<const std::byte*>(prior_.TryFlat()->data());
  return Finish(std::move(state), wanted_, nullptr, PriorResultsOf(*accumulator_, buffer));
}

absl::StatusOr<Outcome> ReduceJob::ConcludeJoined(HostBytes written, int64_t offset) const {
  const auto misfit = LoadAs<Misfit>(written.data() + written.size() - sizeof(Misfit));
  TR_RETURN_IF_ERROR(ToStatus(misfit, header_, first_output_));
  const int64_t count = earlier_count_ + spec().count;
  if (unfinished_) {
    written.Truncate(CellsBytes());
    return Outcome{.unfinished = std::make_shared<State>(header_, count, std::move(written))};
  }
  const absl::Cord bytes = std::move(written).ToCord();
  Outcome outcome;
  if (offset > 0) {
    outcome.output = {View::Dense(output_dtype(), output_shape()),
                      bytes.Subcord(0, size().output_bytes)};
  }
  if (wanted_.state)
    outcome.state = EncodeState(header_, count, bytes.Subcord(offset, CellsBytes()));
  return outcome;
}

absl::StatusOr<Outcome> ReduceJob::Conclude(Raw raw) const {
  Outcome outcome;
  if (input_.size() == 0) {
    TR_ASSIGN_OR_RETURN(outcome, ConcludeEmpty());
  } else if (sink() == Sink::kJoined) {
    TR_ASSIGN_OR_RETURN(outcome, ConcludeJoined(std::move(raw.bytes), RestOffset()));
  } else {
    outcome.output = {View::Dense(output_dtype(), output_shape()), std::move(raw.bytes).ToCord()};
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
