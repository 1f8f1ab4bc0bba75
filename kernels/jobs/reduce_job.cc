#include "kernels/jobs/reduce_job.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "absl/strings/str_format.h"
#include "kernels/jobs/fetch.h"
#include "kernels/jobs/reduce_options.h"
#include "kernels/operands/planner.h"
#include "kernels/ops/op_info.h"
#include "kernels/state/state_format.h"
#include "kernels/state/sums.h"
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

// A mean may turn out to continue the larger state of a var.
StateHeader Widest(StateHeader header, bool continues) {
  if (continues && header.op == Op::kMean) header.op = Op::kVar;
  return header;
}

}  // namespace

absl::StatusOr<ReduceJob> ReduceJob::Create(const View& input, const Reduction& reduction,
                                            const ReduceOptions& options) {
  ReduceJob job(input);
  StateHeader& header = job.header_;
  header.op = reduction.op;
  header.pre = reduction.pre;
  header.skip_nan = reduction.skip_nan;
  header.last_index = reduction.last_index;
  TR_RETURN_IF_ERROR(header.SetParameters(reduction));
  TR_ASSIGN_OR_RETURN(const DimMask reduced, ResolveDims(reduction, input.rank()));
  TR_ASSIGN_OR_RETURN(job.operands_, options.operands.Against(input, reduction.op, reduced));
  const Operands& operands = job.operands_;
  if (operands.Has(kWeights) && InfoOf(reduction.op).Has(kCorrected) &&
      options.weight >= kVarianceWeightLimit) {
    return absl::InvalidArgumentError("beside weights, weight must be within float32's range");
  }
  header.dtype = operands.FormedDType(input.dtype());
  header.grouped = operands.Has(kBy);
  header.uneven = header.grouped || operands.Has(kWhere) || operands.Has(kWeights);
  job.SetFootprint(reduced);
  const bool weighs_bins = reduction.op == Op::kHistogram && operands.Has(kWeights);
  Reduction finished = reduction;
  if (weighs_bins) finished.op = Op::kSum;
  TR_ASSIGN_OR_RETURN(
      header.finishing,
      ResolveFinishing(finished, weighs_bins ? DType::kFloat64 : header.mapped_dtype(),
                       weighs_bins ? std::nullopt : options.accumulator));
  if (operands.any()) TR_RETURN_IF_ERROR(CheckGroups(header, input));

  TR_ASSIGN_OR_RETURN(const Numbering numbering, NumberElements(input, reduced, options.placement));
  if (InfoOf(header.op).Has(kGivesIndex)) {
    job.numbering_ = numbering;
    header.placed = options.placement.has_value();
  }
  header.frame = options.placement;
  for (int d = 0; header.frame && d < input.rank(); ++d) {
    if ((reduced >> d & 1) != 0) header.frame->origin[d] = 0;
  }
  if (options.weight) {
    TR_RETURN_IF_ERROR(CheckWeight(*options.weight, header));
    job.weight_ = *options.weight;
    if (header.op != Op::kSum && !std::isfinite(job.weight_ * static_cast<double>(job.count())))
      return ToStatus({.kind = Misfit::Kind::kCount}, header);
  }
  if (header.order) TR_RETURN_IF_ERROR(CheckOrder(header, input, options));
  TR_RETURN_IF_ERROR(job.ExpectPrior(options));
  if (weighs_bins) header.Weigh();
  job.unfinished_ = options.unfinished;
  job.host_ = options.host;
  job.wanted_ = Wanted::From(options.return_state, options.omit_output || options.unfinished);
  return job;
}

void ReduceJob::SetFootprint(DimMask reduced) {
  Footprint& footprint = header_.footprint;
  footprint.reduced = header_.grouped ? reduced << 1 : reduced;
  footprint.kept_shape.clear();
  if (header_.grouped) footprint.kept_shape.push_back(operands_.groups);
  for (int d = 0; d < input_.rank(); ++d) {
    if ((reduced >> d & 1) == 0) footprint.kept_shape.push_back(input_.shape()[d]);
  }
  if (header_.binned) footprint.kept_shape.push_back(header_.binned->bins);
}

int64_t ReduceJob::count() const {
  int64_t count = std::min<int64_t>(input_.size(), 1);
  for (int d = 0; count > 0 && d < input_.rank(); ++d)
    count *= (header_.reduced() >> d & 1) != 0 ? input_.shape()[d] : 1;
  return count;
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
  TR_ASSIGN_OR_RETURN(const State earlier, DecodeState(bytes, "state"));
  if (header_.op == Op::kMean && CanFinishAs(earlier.header.op, Op::kMean))
    header_.op = earlier.header.op;
  TR_RETURN_IF_ERROR(CheckCompatible(earlier.header, header_, "state", "the request"));
  if (!header_.frame) header_.frame = earlier.header.frame;
  prior_ = std::move(bytes);
  TR_RETURN_IF_ERROR(JoinCounts(earlier.count, count()).status());
  prior_count_ = earlier.count;
  return absl::OkStatus();
}

void ReduceJob::SetEdges(std::vector<double> edges) {
  (header_.binned ? header_.binned : header_.order) = std::make_shared<OrderParameters>(
      OrderParameters{.bins = header_.histogram()->bins, .edges = std::move(edges)});
}

int64_t ReduceJob::HostBytesForCells(int64_t outputs) const {
  // The input's cells, and those that they join.
  const int copies = continues_ || weight_ != 1 ? 2 : 1;
  const int64_t prior = accumulator_ && resident_prior_ != nullptr
                            ? accumulator_->span_end() * SizeOf(accumulator_->dtype())
                            : 0;
  return MemoryNeed::Add(
      prior, SaturatingBytes(outputs, SizeOf(output_dtype()) +
                                          copies * Widest(header_, continues_).cell_bytes()));
}

MemoryNeed ReduceJob::NeedFor(int64_t outputs) const {
  const int result = SizeOf(output_dtype());
  if (sink() == Sink::kResults) {
    return {SaturatingBytes(outputs, result), SaturatingBytes(outputs, result)};
  }
  const StateHeader widest = Widest(header_, continues_);
  const int partial = InfoOf(widest.SpecFor(0)).partial_bytes;
  if (!separable()) {
    const int doubt = widest.sums() ? sizeof(int64_t) : 0;
    return {HostBytesForCells(outputs),
            SaturatingBytes(outputs, widest.cell_bytes() + partial + doubt)};
  }
  MemoryNeed need{SaturatingBytes(outputs, result), SaturatingBytes(outputs, result + partial)};
  if (accumulator_ && resident_prior_ == nullptr)
    need += {.backend = accumulator_->span_end() * SizeOf(accumulator_->dtype())};
  return need;
}

ReduceJob ReduceJob::Over(const View& part, int64_t first_output, const Operands& operands) const {
  ReduceJob job = *this;
  job.input_ = part;
  job.operands_ = operands_.TakenFrom(operands);
  job.SetFootprint(header_.reduced());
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

ReducerSpec ReduceJob::spec() const { return header_.SpecFor(count()); }

Sink ReduceJob::sink() const {
  const bool plain =
      !operands_.any() && !has_prior() && !wanted_.state && weight_ == 1 &&
      (header_.op != Op::kProd || !CanMisfit()) && header_.finishing.post == Function::kNone &&
      header_.finishing.dtype == ResultDType(header_.op, header_.SpecFor(0).mapped_dtype());
  return plain ? Sink::kResults : Sink::kJoined;
}

Plan ReduceJob::MakePlan(const Machine& machine) const {
  if (operands_.any())
    return PlanBox(input_, operands_, Extents(input_.rank(), 0), separable(), machine);
  ReducerSpec reducer = spec();
  reducer.bracketed =
      machine.is_gpu() && header_.sums() && separable() && !header_.skip_nan &&
      ResultDType(Op::kSum, header_.mapped_dtype()) == DType::kFloat32 &&
      (output_dtype() != DType::kFloat64 || reducer.count <= machine.tuning.max_bracketed_float64);
  return PlanReduction(reducer, NormalizeReduction(input_, header_.footprint.reduced, numbering_),
                       sink(), machine);
}

Plan ReduceJob::PlanBox(const View& box, const Operands& operands, const Extents& origin,
                        bool finishes, const Machine& machine) const {
  OperandProblem problem = {.spec = spec(),
                            .input = box,
                            .operands = operands_.TakenFrom(operands),
                            .reduced = header_.reduced(),
                            .steps = Extents(box.rank(), 0),
                            .index_offset = numbering_.offset,
                            .label_step = 1,
                            .sparse = header_.sparse(),
                            .pairs = header_.pairs_per_cell(),
                            .finishes = finishes};
  if (const OrderParameters* const histogram = header_.histogram()) {
    problem.edges = histogram->edges;
    problem.label_step = histogram->bins;
    if (header_.order) problem.spec.op = Op::kCount;
  }
  for (int d = box.rank() - 1; d >= 0; --d) {
    const bool reduced = (problem.reduced >> d & 1) != 0;
    if (!reduced) {
      problem.steps[d] = std::exchange(problem.label_step, problem.label_step * input_.shape()[d]);
    } else if (!numbering_.steps.empty()) {
      problem.steps[d] = numbering_.steps[d];
    }
    (reduced ? problem.index_offset : problem.output_offset) += origin[d] * problem.steps[d];
  }
  const auto plan = std::make_shared<OperandPlan>(PlanOperands(problem, machine));
  return {.spec = plan->spec,
          .sink = Sink::kJoined,
          .scratch_bytes = plan->scratch_bytes,
          .operands = plan};
}

bool ReduceJob::CanMisfit(const Plan& plan) const {
  return CanMisfit() || (plan.operands && plan.operands->MayMisfit());
}

bool ReduceJob::CanMisfit() const {
  const DType from = ResultDType(header_.op, header_.mapped_dtype());
  const DType to = output_dtype();
  if (IsFloat(to) || header_.finishing.wrap) return false;
  if (header_.sparse() && header_.op != Op::kAbsMax) return true;
  if (InfoOf(header_.op).result == ResultRule::kTotal) {
    const bool grows =
        header_.op == Op::kProd
            ? header_.dtype != DType::kBool
            : std::bit_width(static_cast<uint64_t>(count())) + 8 * SizeOf(header_.dtype) > 63;
    if (grows || accumulator_ || weight_ != 1) return true;
  }
  if (accumulator_ && InfoOf(header_.op).Has(kCounts)) return true;
  const bool wider = SizeOf(to) > SizeOf(from) && (IsSignedInteger(to) || !IsSignedInteger(from));
  return to != from && from != DType::kBool && !wider;
}

absl::Status ReduceJob::Join(Lease& lease, const Plan& plan, const std::byte* input,
                             std::byte* results, std::byte* misfit) const {
  const std::byte* prior = resident_prior_;
  if (!prior_.empty()) {
    TR_ASSIGN_OR_RETURN(prior, lease.StagePrior(prior_));
  }
  Joining joining = header_.MakeJoining();
  joining.weight = weight_;
  if (accumulator_) joining.prior = PriorResultsOf(*accumulator_, prior);
  joining.results = results;
  joining.misfit = reinterpret_cast<Misfit*>(misfit);
  return lease.Join(plan, input, joining);
}

absl::StatusOr<ReduceJob::Raw> ReduceJob::RawForCells(Lease& lease) const {
  Raw raw{.leftovers = Leftovers{host_}};
  if (!accumulator_ || resident_prior_ == nullptr) return raw;
  const int64_t size = SizeOf(accumulator_->dtype());
  const int64_t begin = accumulator_->span_begin() * size;
  raw.prior = HostBytes(accumulator_->span_end() * size);
  TR_RETURN_IF_ERROR(lease.Download(resident_prior_ + begin, raw.prior.span().subspan(begin)));
  return raw;
}

absl::StatusOr<ReduceJob::Raw> ReduceJob::LaunchCells(Lease& lease, const Plan& plan,
                                                      const std::byte* input) const {
  if (operands_.any()) return absl::InternalError("operand_cells.h makes the cells of operands");
  TR_ASSIGN_OR_RETURN(Raw raw, RawForCells(lease));
  Joining joining = header_.MakeJoining();
  TR_ASSIGN_OR_RETURN(joining.doubts, ReserveDoubts(lease, plan));
  TR_ASSIGN_OR_RETURN(Fetched fetched,
                      Fetch(lease, header_.outputs() * header_.cell_bytes(), [&](std::byte* cells) {
                        joining.cells = cells;
                        return lease.Join(plan, input, joining);
                      }));
  TR_RETURN_IF_ERROR(
      raw.leftovers->Collect(lease, plan, input, joining.doubts, header_, std::identity()));
  raw.bytes = std::move(fetched.bytes);
  raw.plan = ToString(plan);
  raw.download_seconds = fetched.download_seconds;
  return raw;
}

absl::StatusOr<ReduceJob::Raw> ReduceJob::Launch(Lease& lease, const Plan& plan,
                                                 const std::byte* input) const {
  if (!separable()) return LaunchCells(lease, plan, input);
  const bool checked = CanMisfit(plan);
  const auto enqueue = [&](std::byte* output) {
    return Join(lease, plan, input, output, checked ? output + MisfitOffset() : nullptr);
  };
  const int64_t bytes = checked ? MisfitOffset() + int64_t{sizeof(Misfit)} : size().output_bytes;
  TR_ASSIGN_OR_RETURN(Fetched fetched, Fetch(lease, bytes, enqueue));
  if (checked) {
    TR_RETURN_IF_ERROR(
        ToStatus(LoadAs<Misfit>(fetched.bytes.data() + MisfitOffset()), header_, first_output_));
    fetched.bytes.Truncate(size().output_bytes);
  }
  return Raw{std::move(fetched.bytes), plan.operands ? ToString(*plan.operands) : ToString(plan),
             fetched.download_seconds};
}

absl::StatusOr<Outcome> ReduceJob::RunInto(Lease& lease, const Plan& plan, const std::byte* input,
                                           std::byte* results) const {
  if (!separable()) {
    TR_ASSIGN_OR_RETURN(Raw raw, LaunchCells(lease, plan, input));
    TR_ASSIGN_OR_RETURN(const Outcome outcome, ConcludeCells(raw));
    if (outcome.output) TR_RETURN_IF_ERROR(lease.Upload(outcome.output->data, results));
    return Outcome{.state = outcome.state};
  }
  if (!CanMisfit(plan)) {
    TR_RETURN_IF_ERROR(Join(lease, plan, input, results, nullptr));
    return Outcome{};
  }
  Misfit misfit;
  const absl::Span<std::byte> host(reinterpret_cast<std::byte*>(&misfit), sizeof misfit);
  TR_ASSIGN_OR_RETURN(std::byte* const written, lease.OutputFor(host));
  TR_RETURN_IF_ERROR(Join(lease, plan, input, results, written));
  TR_RETURN_IF_ERROR(lease.Download(written, host));
  TR_RETURN_IF_ERROR(ToStatus(misfit, header_, first_output_));
  return Outcome{};
}

absl::StatusOr<Outcome> ReduceJob::ConcludeCells(Raw& raw) const {
  State total;
  if (continues_) {
    TR_ASSIGN_OR_RETURN(total, DecodeState(prior_, "state"));
  }
  // The earlier cells keep their form.
  const bool uneven = continues_ ? total.header.uneven : header_.uneven;
  total.header = header_;
  total.header.uneven = uneven;
  if (raw.leftovers) {
    State later{header_, spec().count, std::move(raw.bytes), {}, WeightOf(spec().count)};
    TR_RETURN_IF_ERROR(AddLeftovers(later, raw.leftovers->sums, host_.pool));
    raw.leftovers.reset();
    TR_RETURN_IF_ERROR(Continue(total, std::move(later), host_, weight_));
  }
  if (unfinished_) return Outcome{.unfinished = std::make_shared<State>(std::move(total))};
  const std::byte* prior = raw.prior.data();
  if (accumulator_ && !prior_.empty())
    prior = reinterpret_cast<const std::byte*>(prior_.TryFlat()->data());
  if (!accumulator_ || prior == nullptr) return Finish(std::move(total), wanted_, host_);
  return Finish(std::move(total), wanted_, host_, PriorResultsOf(*accumulator_, prior));
}

absl::StatusOr<Outcome> ReduceJob::Conclude(Raw raw) const {
  Outcome outcome;
  if (input_.size() == 0 || raw.leftovers) {
    TR_ASSIGN_OR_RETURN(outcome, ConcludeCells(raw));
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
