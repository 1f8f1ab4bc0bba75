#include "server/engine/accumulators/staging.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/runtime/stream_copy.h"
#include "proto/error_reason.h"
#include "server/engine/digest.h"
#include "server/engine/request.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

constexpr int kMaxParts = 65'536;
constexpr size_t kMaxKeyBytes = 1024;
// A larger contribution would leave the caches before it is committed.
constexpr int64_t kCachedBytes = int64_t{8} << 20;

// What a part takes of the room. Each starts on a cache line of its own.
int64_t Room(const running::Addend& addend) {
  return MemoryNeed::Add(addend.bytes(), 63) / 64 * 64;
}

// Durable accumulators store digests, so what goes into one must stay as it is.
class Description {
 public:
  template <typename Number>
  void Add(Number number) {
    digest_.Add(std::string_view(reinterpret_cast<const char*>(&number), sizeof number));
  }
  void AddList(const Extents& list) {
    Add<int64_t>(std::ssize(list));
    for (const int64_t number : list) Add(number);
  }
  void AddText(std::string_view text) {
    Add<int64_t>(std::ssize(text));
    digest_.Add(text);
  }
  absl::uint128 value() const { return digest_.value(); }

 private:
  Digest digest_;
};

absl::uint128 PartDigest(std::string_view key, const View& view, const Placement& placement,
                         absl::uint128 of_bytes) {
  Description description;
  description.AddText(key);
  description.Add(static_cast<int64_t>(view.dtype()));
  description.AddList(view.shape());
  description.AddList(view.strides());
  description.Add(view.offset());
  description.AddList(placement.origin);
  description.AddList(placement.full_shape);
  description.Add(of_bytes);
  return description.value();
}

// What finds the NaNs and infinities, after `pre`, that would spoil an accumulator's result for
// good. None if an input of this reduction may hold any.
std::optional<Reduction> ProbeFor(const StateHeader& header) {
  const OpInfo& info = InfoOf(header.op);
  if (!IsFloat(header.mapped_dtype()) || info.Has(kCounts) ||
      (header.skip_nan && info.Has(kTakesInfinity))) {
    return std::nullopt;
  }
  // A square overflows only where it is a float64 itself, and outside a sum.
  const bool harmless = header.pre == Function::kSquare &&
                        (header.sums() || header.mapped_dtype() != DType::kFloat64);
  return Reduction{.op = Op::kAbsMax,
                   .skip_nan = header.skip_nan,
                   .pre = harmless ? Function::kNone : header.pre};
}

// INVALID_ARGUMENT if the probe's result shows one that the op can't take.
absl::Status JudgeProbe(Scalar result, const StateHeader& header) {
  const bool nan = result.is_nan() && !header.skip_nan;
  if (!nan && (!std::isinf(result.ToDouble()) || InfoOf(header.op).Has(kTakesInfinity)))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the tensor holds ", nan ? "a NaN" : "an infinity",
      header.pre == Function::kNone ? "" : absl::StrCat(" after ", Name(header.pre)),
      ", which would spoil the ", Name(header.op),
      " for every sender, so none of the contribution counted; an accumulator takes one if it is "
      "created with ",
      nan ? "skip_nan or " : "", "allow_non_finite"));
}

}  // namespace

absl::StatusOr<Staging> Staging::Open(const v1::ContributeRequest& request, const Rules& rules,
                                      const Inputs& inputs, Call& call) {
  const int count = request.parts_size();
  if (count == 0) return absl::InvalidArgumentError("parts is empty; send at least one tensor");
  if (count > kMaxParts) {
    return OverLimit(absl::ResourceExhaustedError(
                         absl::StrFormat("parts has %d tensors; the most is %d", count, kMaxParts)),
                     /*flag=*/"");
  }
  std::vector<int> by_key(count);
  std::iota(by_key.begin(), by_key.end(), 0);
  const auto key = [&](int i) -> const std::string& { return request.parts(i).key(); };
  std::ranges::stable_sort(by_key, {}, key);
  if (const auto same = std::ranges::adjacent_find(by_key, {}, key); same != by_key.end()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("parts[%d] and parts[%d] both have the key %s; give each its own", same[0],
                        same[1], Quoted(key(*same))));
  }

  Staging staging;
  staging.spill_room_ = std::make_unique<SpillRoom>(inputs.free_spill_bytes());
  staging.contribution_ = {.generation = request.generation(), .id = request.contribution_id()};
  if (!v1::ContributeRequest::Replay_IsValid(request.replay()))
    return absl::InvalidArgumentError(
        absl::StrFormat("replay is %d, which is unknown", request.replay()));
  staging.contribution_.replay = static_cast<Contribution::Replay>(request.replay());
  staging.contribution_.parts.resize(count);
  staging.parts_.resize(count);
  for (int i = 0; i < count; ++i) staging.parts_[by_key[i]].position = i;
  absl::Status status;
  for (int i = 0; i < count; ++i) {
    const v1::Tensor& input = request.parts(i).input();
    if (status.ok()) {
      status = staging.Add(request, i, rules, inputs, call);
    } else if (input.has_streamed_bytes()) {
      call.Expect(input.streamed_bytes(), absl::StrFormat("parts[%d].input.streamed_bytes", i))
          .IgnoreError();
    }
  }
  TR_RETURN_IF_ERROR(status);
  return staging;
}

absl::Status Staging::Add(const v1::ContributeRequest& request, int index, const Rules& rules,
                          const Inputs& inputs, Call& call) {
  const v1::ContributeRequest::Part& message = request.parts(index);
  const std::string field = absl::StrFormat("parts[%d]", index);
  if (message.key().size() > kMaxKeyBytes) {
    return absl::InvalidArgumentError(absl::StrFormat("%s.key has %d bytes; the most is %d", field,
                                                      message.key().size(), kMaxKeyBytes));
  }
  Part& part = parts_[index];
  TR_ASSIGN_OR_RETURN(Input opened, inputs.Open(message.input(), field + ".input", call));
  part.input = std::make_unique<Input>(std::move(opened));
  Input& input = *part.input;
  part.placement = ReadPlacement(message.placement());

  const Reduction& reduction = rules.reduction;
  const auto weight = request.has_weight() ? std::optional(request.weight()) : std::nullopt;
  ReduceOptions options{.weight = weight, .unfinished = true, .host = {.room = spill_room_.get()}};
  if (message.has_placement()) options.placement = part.placement;
  const absl::StatusOr<ReduceJob> job = ReduceJob::Create(input.view, reduction, options);
  if (!job.ok())
    return {job.status().code(), absl::StrFormat("%s: %s", field, job.status().message())};
  if (InfoOf(reduction.op).Has(kGivesIndex) && !message.has_placement()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has no placement, so the indices of %s would depend on the order of arrival; say where "
        "it lies in the full tensor (--origin and --full-shape in reducectl)",
        field, Name(reduction.op)));
  }
  const auto addend = running::Addend::For(*job, weight.value_or(1));
  if (const auto probe = ProbeFor(addend.header); probe && !rules.allow_non_finite) {
    TR_ASSIGN_OR_RETURN(part.probe, ReduceJob::Create(input.view, *probe));
  }
  contribution_.parts[part.position] = {message.key(), field, addend};

  if (addend.elements || addend.count == 0) {
    room_bytes_ = MemoryNeed::Add(room_bytes_, Room(addend));
    passing_ = passing_ | input.source->NeedFor(RangesIn(*input.source, input.span()));
    return absl::OkStatus();
  }
  // The weight is applied when the cells join.
  options.weight.reset();
  TR_ASSIGN_OR_RETURN(ReduceJob unweighted, ReduceJob::Create(input.view, reduction, options));
  std::vector<ReduceJob> jobs = {std::move(unweighted)};
  if (part.probe) jobs.push_back(*part.probe);
  part.feed.emplace(Feed::ForReductions(input, std::move(jobs), inputs.backend()));
  kept_ += {.host = addend.bytes()};
  passing_ = passing_ | part.feed->need();
  return absl::OkStatus();
}

MemoryNeed Staging::need() const { return MemoryNeed{.host = room_bytes_} + kept_ + passing_; }

absl::StatusOr<Scalar> Staging::Reduce(Part& part, running::Addend& addend, Call& call) {
  TR_ASSIGN_OR_RETURN(const std::vector<Fed> results, part.feed->Run(call));
  for (const Fed& result : results) TR_RETURN_IF_ERROR(result.outcome.status());
  part.reduced = results[0].outcome->unfinished;
  addend.data = part.reduced->cells.data();
  addend.spills = &part.reduced->spills;
  if (!part.probe) return Scalar::Float(0);
  const std::string found(results[1].outcome->output->data);
  return Scalar::Load(part.probe->output_dtype(), found.data());
}

absl::StatusOr<Scalar> Staging::Copy(const Part& part, running::Addend& addend, std::byte* room,
                                     cpu::ThreadPool& pool, Call& call) const {
  if (addend.count == 0) return Scalar::Float(0);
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
  addend.data = room;
  const bool suspect = cached || addend.header.pre != Function::kNone ||
                       MayHoldNonFinite(copied, SizeOf(addend.header.dtype));
  return part.probe && suspect ? addend.Reduce(*part.probe, pool) : Scalar::Float(0);
}

absl::Status Staging::Read(std::byte* room, cpu::ThreadPool& pool, Call& call) {
  std::vector<absl::uint128> digests(parts_.size());
  for (Part& part : parts_) {
    Source& source = *part.input->source;
    auto& [key, field, addend] = contribution_.parts[part.position];
    source.StartDigest();
    TR_ASSIGN_OR_RETURN(const Scalar found, part.feed ? Reduce(part, addend, call)
                                                      : Copy(part, addend, room, pool, call));
    if (!part.feed) room += Room(addend);
    contribution_.flaw.Update(AboutKey(key, JudgeProbe(found, addend.header)));
    TR_ASSIGN_OR_RETURN(const absl::uint128 of_bytes, source.FinishDigest());
    digests[part.position] = PartDigest(key, part.input->view, part.placement, of_bytes);
  }
  Description whole;
  whole.Add(contribution_.parts[0].addend.weight);
  for (const absl::uint128 digest : digests) whole.Add(digest);
  contribution_.digest = whole.value();
  return absl::OkStatus();
}

}  // namespace tensorreduce::accumulators
