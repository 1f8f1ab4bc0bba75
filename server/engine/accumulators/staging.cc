#include "server/engine/accumulators/staging.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/runtime/stream_copy.h"
#include "proto/error_reason.h"
#include "server/engine/accumulators/contribution_digest.h"
#include "server/engine/accumulators/probe.h"
#include "server/engine/accumulators/row_major.h"
#include "server/engine/request.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

using running::Addend;

// A larger contribution would leave the caches before it is committed.
constexpr int64_t kCachedBytes = int64_t{8} << 20;

template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

absl::Status CheckRequest(const v1::ContributeRequest& request) {
  if (request.parts().empty()) return Invalid("parts is empty; send at least one tensor");
  if (request.parts_size() > kMaxParts) {
    return OverLimit(absl::ResourceExhaustedError(absl::StrFormat(
                         "parts has %d tensors; the most is %d", request.parts_size(), kMaxParts)),
                     /*flag=*/"");
  }
  if (!v1::ContributeRequest::Replay_IsValid(request.replay()))
    return Invalid("replay is %d, which is unknown", request.replay());
  if (request.form().size() > kMaxFormBytes)
    return Invalid("form has %d bytes; the most is %d", request.form().size(), kMaxFormBytes);
  if (request.has_weight() && !(std::isfinite(request.weight()) && request.weight() > 0))
    return Invalid("weight is %g; it must be finite and positive", request.weight());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Staging> Staging::Open(const v1::ContributeRequest& request,
                                      Accumulator& accumulator, const Inputs& inputs, Call& call) {
  TR_RETURN_IF_ERROR(CheckRequest(request));
  Staging staging(accumulator);
  staging.spill_room_ = std::make_unique<SpillRoom>(inputs.free_spill_bytes());
  staging.contribution_ = {.generation = request.generation(),
                           .id = request.contribution_id(),
                           .replay = static_cast<Contribution::Replay>(request.replay()),
                           .weight = request.has_weight() ? request.weight() : 1,
                           .form = staging.rules_->like.empty() ? request.form() : ""};
  TR_RETURN_IF_ERROR(staging.OpenParts(request, inputs, call));
  TR_RETURN_IF_ERROR(staging.Arrange(request, inputs.backend()));
  return staging;
}

absl::Status Staging::OpenParts(const v1::ContributeRequest& request, const Inputs& inputs,
                                Call& call) {
  const auto open = [&](const v1::ContributeRequest::Part& message, Part& part) -> absl::Status {
    // Both tell the call of their streamed buffers, whatever is wrong.
    absl::StatusOr<OperandFeed> operands =
        OperandFeed::Open(inputs, message.operands(), part.field + ".operands", call);
    TR_ASSIGN_OR_RETURN(Input input, inputs.Open(message.input(), part.field + ".input", call));
    TR_RETURN_IF_ERROR(operands.status());
    part.operands = std::make_unique<OperandFeed>(*std::move(operands));
    if (part.operands->UncountedLabels() != nullptr) {
      return Invalid("%s.operands.groups is unset; contributions must agree on it, so give it",
                     part.field);
    }
    if (message.key().size() > kMaxKeyBytes) {
      return Invalid("%s.key has %d bytes; the most is %d", part.field, message.key().size(),
                     kMaxKeyBytes);
    }
    part.key = message.key();
    part.input = std::make_unique<Input>(std::move(input));
    if (message.has_placement()) part.placement = ReadPlacement(message.placement());
    return rules_->CheckLike(part.key, part.input->view, part.field);
  };
  parts_.resize(request.parts_size());
  absl::Status status;
  for (int i = 0; i < request.parts_size(); ++i) {
    const v1::Tensor& input = request.parts(i).input();
    Part& part = *by_key_.emplace_back(&parts_[i]);
    part.field = absl::StrFormat("parts[%d]", i);
    if (status.ok()) {
      status = open(request.parts(i), part);
      continue;
    }
    const v1::Operands& more = request.parts(i).operands();
    for (const v1::Tensor* tensor :
         {&more.where(), &more.weights(), &more.minus(), &more.by(), &input}) {
      if (tensor->has_streamed_bytes())
        call.Expect(tensor->streamed_bytes(), part.field + ".input.streamed_bytes").IgnoreError();
    }
  }
  TR_RETURN_IF_ERROR(status);

  std::ranges::stable_sort(by_key_, {}, &Part::key);
  if (const auto same = std::ranges::adjacent_find(by_key_, {}, &Part::key);
      same != by_key_.end()) {
    return Invalid("%s and %s both have the key %s; give each its own", same[0]->field,
                   same[1]->field, Quoted(same[0]->key));
  }
  for (const auto& [key, view] : rules_->like) {
    if (!std::ranges::binary_search(by_key_, key, {}, &Part::key))
      return Invalid("parts lacks the key %s, which the accumulator's `like` has", Quoted(key));
  }
  return absl::OkStatus();
}

absl::Status Staging::Arrange(const v1::ContributeRequest& request, Backend& backend) {
  bool has_floats = false;
  bool placed = false;
  bool sparse = false;
  bool has_operands = false;
  const size_t each = rules_->keeps ? 1 : rules_->reductions.size();
  contribution_.parts.resize(parts_.size() * each);
  for (size_t i = 0; i < by_key_.size(); ++i) {
    Part& part = *by_key_[i];
    const View& view = part.input->view;
    part.targets = absl::MakeSpan(contribution_.parts).subspan(i * each, each);
    part.in_file = contribution_.element_bytes;
    contribution_.element_bytes = MemoryNeed::Add(
        contribution_.element_bytes, SaturatingBytes(view.size(), SizeOf(view.dtype())));
    has_floats = has_floats || IsFloat(view.dtype());
    placed = placed || part.placement;
    has_operands = has_operands || part.operands->described().any();
    sparse = sparse || view.span_end() - view.span_begin() > view.size();
  }
  const bool clips = rules_->message.has_clip_norm();
  if (placed && (rules_->keeps || clips))
    return Invalid("a part has a placement, which this accumulator doesn't take");
  if (has_operands && (rules_->keeps || clips)) {
    return Invalid("a part has operands (where, weights, minus or by), but this accumulator %s",
                   clips ? "has a clip_norm" : "keeps its contributions as they are");
  }
  // Unpacking holds all that a view spans, which a log is not worth.
  wants_file_ = (rules_->keeps || !(placed || sparse || has_operands)) &&
                accumulator_->Keeps(contribution_.element_bytes);
  unpacks_ = wants_file_ || clips;
  const auto weight = request.has_weight() ? std::optional(request.weight()) : std::nullopt;
  for (Part& part : parts_) TR_RETURN_IF_ERROR(Plan(part, has_floats, weight, backend));
  return absl::OkStatus();
}

absl::Status Staging::Plan(Part& part, bool beside_floats, std::optional<double> weight,
                           Backend& backend) {
  Input& input = *part.input;
  const std::vector<Reduction> reductions = rules_->For(input.view.dtype(), beside_floats);
  const auto weighs = [](const Reduction& one) { return InfoOf(one.op).Has(kWeighted); };
  // If no op takes it, the job says so.
  const bool weight_is_taken = rules_->keeps || std::ranges::any_of(reductions, weighs);
  std::vector<ReduceJob> jobs;
  std::vector<double> weights;
  const Operands& operands = part.operands->described();
  const DType dtype = input.view.dtype();
  const bool may_leave_none = operands.Has(kWhere) || operands.Has(kWeights);
  if (!rules_->like.empty() && (operands.Has(kBy) || operands.FormedDType(dtype) != dtype ||
                                (may_leave_none && !IsFloat(dtype)))) {
    return AboutKey(part.key,
                    Invalid("`like` fixes each result's shape and dtype, so %s may not have `by`, "
                            "operands that widen %s, or a mask or weights on integers",
                            part.field, Name(dtype)));
  }
  bool as_elements = !operands.any();
  for (const Reduction& reduction : reductions) {
    ReduceOptions options{.weight = weighs(reduction) || !weight_is_taken ? weight : std::nullopt,
                          .placement = part.placement,
                          .unfinished = !rules_->keeps,
                          .host = {.room = spill_room_.get()},
                          .operands = operands};
    const absl::Status valid = ReduceJob::Create(input.view, reduction, options).status();
    if (!valid.ok()) return {valid.code(), absl::StrCat(part.field, ": ", valid.message())};
    if (InfoOf(reduction.op).Has(kGivesIndex) && !part.placement) {
      return Invalid(
          "%s has no placement, so the indices of %s would depend on the order of arrival; say "
          "where it lies in the full tensor (--origin and --full-shape in reducectl)",
          part.field, Name(reduction.op));
    }
    // The weight is applied when the addend joins.
    weights.push_back(std::exchange(options.weight, std::nullopt).value_or(1));
    TR_ASSIGN_OR_RETURN(ReduceJob job, ReduceJob::Create(input.view, reduction, options));
    const Addend addend = Addend::For(job, 1);
    as_elements = as_elements && (addend.elements || addend.count == 0);
    const std::optional<Reduction> probe = ProbeFor(job.header());
    if (probe && !rules_->message.allow_non_finite())
      part.probes.push_back({*probe, job.header(), job.operands()});
    jobs.push_back(std::move(job));
  }

  for (size_t i = 0; i < part.targets.size(); ++i) {
    part.targets[i] = {part.key, part.field,
                       unpacks_      ? Addend::Dense(jobs[i].header(), weights[i])
                       : as_elements ? Addend::AsElements(jobs[i], weights[i])
                                     : Addend::AsCells(jobs[i], weights[i])};
  }
  if (rules_->keeps) {
    // The generation notes only the dtype and the shape, as a count that no element joins.
    TR_ASSIGN_OR_RETURN(const ReduceJob count,
                        ReduceJob::Create(input.view, {.op = Op::kCount, .elementwise = true}));
    part.targets[0].addend = {.header = count.header()};
  }
  if (unpacks_ || as_elements) {
    part.packed = Addend::AsElements(jobs[0], 1);
    // Each starts on a cache line of its own.
    part.in_room = room_bytes_;
    room_bytes_ =
        MemoryNeed::Add(MemoryNeed::Add(room_bytes_, part.targets[0].addend.bytes()), 63) / 64 * 64;
    passing_ = passing_ | (unpacks_ ? NeedForRowMajor(input, part.packed)
                                    : input.source->NeedFor(RangesIn(*input.source, input.span())));
    return absl::OkStatus();
  }
  for (const Probe& probe : part.probes) {
    TR_ASSIGN_OR_RETURN(ReduceJob job, ProbeJob(input.view, probe.reduction, probe.operands));
    jobs.push_back(std::move(job));
  }
  const std::vector<OperandFeed*> feeds(jobs.size(), part.operands.get());
  part.feed.emplace(Feed::ForReductions(input, std::move(jobs), backend, feeds));
  for (const Contribution::Part& target : part.targets) lasting_ += {.host = target.addend.bytes()};
  passing_ = passing_ | (part.feed->need() + part.operands->lasting());
  return absl::OkStatus();
}

MemoryNeed Staging::need() const { return MemoryNeed{.host = room_bytes_} + lasting_ + passing_; }

absl::Status Staging::Reduce(Part& part, Call& call) {
  TR_RETURN_IF_ERROR(part.operands->ReadStreamed(call));
  TR_ASSIGN_OR_RETURN(const std::vector<Fed> results, part.feed->Run(call));
  TR_RETURN_IF_ERROR(part.operands->Finish());
  for (const Fed& result : results) TR_RETURN_IF_ERROR(result.outcome.status());
  auto result = results.begin();
  absl::Status of_weights;
  for (Contribution::Part& target : part.targets) {
    const State& state = *part.cells.emplace_back(result++->outcome->unfinished);
    target.addend.data = state.cells.data();
    target.addend.spills = &state.spills;
    if (part.operands->described().Has(kWeights) && !rules_->message.allow_non_finite())
      of_weights.Update(JudgeWeighted(state));
  }
  for (const Probe& probe : part.probes) {
    const auto& [view, data] = result++->outcome->output.value();
    const std::string bytes(data);
    for (size_t at = 0; at < bytes.size() && contribution_.flaw.ok(); at += SizeOf(view.dtype())) {
      const Scalar found = Scalar::Load(view.dtype(), &bytes[at]);
      contribution_.flaw.Update(AboutKey(part.key, JudgeProbe(found, probe.header)));
    }
  }
  contribution_.flaw.Update(AboutKey(part.key, of_weights));
  return absl::OkStatus();
}

void Staging::RunProbes(const Part& part, const View& view, const std::byte* data,
                        cpu::ThreadPool& pool) {
  for (const auto& [reduction, header, operands] : part.probes) {
    const Scalar found = running::ReduceAll(view, data, reduction, pool);
    contribution_.flaw.Update(AboutKey(part.key, JudgeProbe(found, header)));
  }
}

absl::Status Staging::Copy(Part& part, std::byte* room, cpu::ThreadPool& pool, Call& call) {
  if (!part.packed.elements) return absl::OkStatus();
  const ByteRange span = part.input->span();
  const bool cached = room_bytes_ <= kCachedBytes;
  uint64_t copied = 0;
  TR_RETURN_IF_ERROR(
      ReadInOrder(*part.input->source, span, call, [&](int64_t at, const absl::Cord& bytes) {
        if (cached) {
          CopyCord(bytes, room + (at - span.begin));
        } else {
          copied |= StreamCord(bytes, room + (at - span.begin));
        }
        return absl::OkStatus();
      }));
  const auto maps = [](const Probe& probe) { return probe.header.pre != Function::kNone; };
  if (cached || std::ranges::any_of(part.probes, maps) ||
      MayHoldNonFinite(copied, SizeOf(part.input->view.dtype()))) {
    RunProbes(part, *part.packed.elements, room, pool);
  }
  return absl::OkStatus();
}

absl::Status Staging::Written(const absl::Status& status) {
  if (status.ok()) return status;
  contribution_.kept = nullptr;
  return rules_->keeps ? accumulator_->Unwritten(status) : absl::OkStatus();
}

absl::Status Staging::Unpack(Part& part, std::byte* room, Call& call) {
  const DType dtype = part.input->view.dtype();
  cpu::ThreadPool this_thread(1);
  return ReadRowMajor(*part.input, part.packed, call, [&](int64_t at, std::string_view bytes) {
    const View view = View::Dense(dtype, {std::ssize(bytes) / SizeOf(dtype)});
    const auto* const data = reinterpret_cast<const std::byte*>(bytes.data());
    RunProbes(part, view, data, this_thread);
    if (rules_->message.has_clip_norm() && IsFloat(dtype)) {
      // Unlike l2norm's, a sum's bits are the same on every processor.
      const Reduction norm = {.op = Op::kSum,
                              .out_dtype = DType::kFloat64,
                              .skip_nan = true,
                              .pre = Function::kSquare,
                              .post = Function::kSqrt};
      const long double length = running::ReduceAll(view, data, norm, this_thread).ToDouble();
      part.squares += length * length;
    }
    if (!rules_->keeps) StreamCord(absl::MakeCordFromExternal(bytes, [] {}), room + at);
    if (!contribution_.kept) return absl::OkStatus();
    return Written(contribution_.kept->Write(part.in_file + at, bytes));
  });
}

void Staging::Clip(std::byte* room) {
  long double squares = 0;
  for (const Part* part : by_key_) {
    squares += part->squares;
    if (std::isfinite(part->squares)) continue;
    contribution_.flaw.Update(AboutKey(
        part->key, Invalid("the tensor's norm is infinite, so no scale brings it to clip_norm")));
  }
  const auto scale =
      static_cast<double>(std::min(rules_->message.clip_norm() / std::sqrt(squares), 1.0L));
  if (contribution_.kept) contribution_.kept->scale = scale;
  for (const Part& part : parts_) {
    const auto bytes = static_cast<size_t>(part.targets[0].addend.bytes());
    Scale(part.input->view.dtype(), {room + part.in_room, bytes}, scale);
  }
}

absl::Status Staging::Read(std::byte* room, cpu::ThreadPool& pool, Call& call) {
  if (wants_file_ && !accumulator_->HasCounted(contribution_)) {
    TR_ASSIGN_OR_RETURN(contribution_.kept, accumulator_->Keep(contribution_.element_bytes));
    if (contribution_.kept) contribution_.kept->weight = contribution_.weight;
  }
  const Placement nowhere;
  for (Part& part : parts_) {
    Source& source = *part.input->source;
    std::byte* const own = room + part.in_room;
    for (Contribution::Part& target : part.targets) target.addend.data = own;
    source.StartDigest();
    part.operands->StartDigests();
    TR_RETURN_IF_ERROR(part.feed  ? Reduce(part, call)
                       : unpacks_ ? Unpack(part, own, call)
                                  : Copy(part, own, pool, call));
    TR_ASSIGN_OR_RETURN(const absl::uint128 of_bytes, source.FinishDigest());
    part.digest = PartDigest(part.key, part.input->view, part.placement ? *part.placement : nowhere,
                             of_bytes);
    TR_ASSIGN_OR_RETURN(const ByRole<absl::uint128> of_operands, part.operands->FinishDigests());
    part.digest = WithOperands(part.digest, part.operands->described(), of_operands);
  }
  std::vector<absl::uint128> digests;
  digests.reserve(by_key_.size());
  for (const Part* part : by_key_) digests.push_back(part->digest);
  contribution_.digest = ContributionDigest(contribution_.weight, digests);
  if (rules_->message.has_clip_norm()) Clip(room);
  if (!contribution_.kept || !contribution_.flaw.ok()) return absl::OkStatus();
  return Written(contribution_.kept->Finish());
}

}  // namespace tensorreduce::accumulators
