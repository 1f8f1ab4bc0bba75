// How contributions join an Accumulator. accumulator_rounds.cc reads and closes its generations.

#include "server/engine/accumulators/accumulator.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "proto/error_reason.h"
#include "server/engine/accumulators/disk.h"
#include "server/engine/accumulators/round.h"
#include "server/engine/stopwatch.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::accumulators {
namespace {

// A commit may have been slow only because it waited for a reader, or for another's turn on the
// disk.
constexpr absl::Duration kMaxPatience = absl::Milliseconds(500);
// A slab has some of each, and so stays within 64 MiB.
constexpr int64_t kMaxKept = 16'384;
// For less, rewriting the cells takes no longer than syncing one more file.
constexpr int64_t kLeastLoggedBytes = 1 << 20;
// A log leaves the disk this many times a contribution's size, which is room for three states.
constexpr int64_t kSpareRoom = 32;

// The answer to an id that `batch` or its generation has, with this digest.
absl::StatusOr<Receipt> Compare(const Contribution& contribution, absl::uint128 digest,
                                const Batch& batch) {
  if (contribution.digest == digest) return Receipt{true, batch.count(), batch.token()};
  return absl::AlreadyExistsError(absl::StrFormat(
      "an earlier contribution with the id %s and other contents has counted, and this one changed "
      "nothing; it can't replace that one, and under a new id it would count beside it",
      Quoted(contribution.id)));
}

absl::Status Ambiguous(const Contribution& contribution, std::string_view counted_in) {
  return absl::FailedPreconditionError(absl::StrFormat(
      "the id %s and these same contents counted in generation %s, which has closed, so this may "
      "be a repeat; to count it again, name the open generation, %s, with `generation` "
      "(--generation in reducectl)",
      Quoted(contribution.id), counted_in, contribution.generation));
}

absl::Status TooLate(std::string_view token) {
  return WithReason(absl::FailedPreconditionError(absl::StrFormat(
                        "generation %s has closed without this contribution", Quoted(token))),
                    v1::ERROR_REASON_GENERATION_CLOSED);
}

}  // namespace

absl::Status NoSuchAccumulator(std::string_view name) {
  return absl::NotFoundError(absl::StrFormat(
      "there is no accumulator %s; it was never created, or was deleted or expired, or was kept "
      "in another --state-dir or in none",
      Quoted(name)));
}

struct Accumulator::Pending {
  const Contribution& contribution;
  absl::FunctionRef<absl::Status()> check;
  // What it keeps if its group is cut short by std::bad_alloc.
  absl::StatusOr<Receipt> result = absl::ResourceExhaustedError("out of memory");
};

Accumulator::Accumulator(Commons& commons, Rules rules, Contents contents,
                         std::unique_ptr<Store> store)
    : commons_(commons),
      definition_(std::move(contents.definition)),
      rules_(std::move(rules)),
      store_(std::move(store)),
      share_(commons.quota),
      current_(std::make_shared<Round>(std::move(contents.current), commons.quota)) {
  share_.Force(OwnBytes(definition_));
  for (Generation& generation : contents.closed) {
    auto round = std::make_shared<Round>(std::move(generation), commons.quota);
    round->next_token = (closed_.empty() ? current_ : closed_.back())->generation.token;
    closed_.push_back(std::move(round));
  }
}

int64_t Accumulator::OwnBytes(const Definition& definition) {
  return 4096 + std::ssize(definition.reduction) + 8 * std::ssize(definition.options);
}

absl::StatusOr<std::shared_ptr<Accumulator::Round>> Accumulator::Find(
    std::string_view token) const {
  const absl::ReaderMutexLock lock(mutex_);
  return FindLocked(token);
}

absl::StatusOr<std::shared_ptr<Accumulator::Round>> Accumulator::FindLocked(
    std::string_view token) const {
  if (current_ == nullptr || expired()) return NoSuchAccumulator(definition_.name);
  if (token.empty() || token == current_->generation.token) return current_;
  for (const std::shared_ptr<Round>& round : closed_) {
    if (token == round->generation.token) return round;
  }
  // docs/accumulators.md promises the ending.
  return WithReason(
      absl::FailedPreconditionError(absl::StrFormat(
          "generation %s is neither the current one of %s nor the one before (unknown generation)",
          Quoted(token), definition_.name)),
      v1::ERROR_REASON_UNKNOWN_GENERATION);
}

std::optional<absl::StatusOr<Receipt>> Accumulator::Repeated(const Contribution& contribution,
                                                             const Round& round) const {
  const Batch settled(round.generation);
  if (const auto digest = settled.Find(contribution.id))
    return Compare(contribution, *digest, settled);
  if (contribution.replay == Contribution::Replay::kNew) return std::nullopt;
  for (const std::shared_ptr<Round>& closed : closed_) {
    const Batch earlier(closed->generation);
    if (earlier.Find(contribution.id) != contribution.digest) continue;
    if (contribution.replay == Contribution::Replay::kRefused)
      return Ambiguous(contribution, earlier.token());
    return Compare(contribution, contribution.digest, earlier);
  }
  return std::nullopt;
}

absl::Status Accumulator::CheckCount(int64_t count, std::string_view subject) const {
  if (rules_.keeps && count > kMaxKept) {
    return OverLimit(absl::ResourceExhaustedError(absl::StrFormat(
                         "%s %d contributions, and one that keeps them has at most %d", subject,
                         count, kMaxKept)),
                     /*flag=*/"");
  }
  if (count <= commons_.max_contributions) return absl::OkStatus();
  return OverLimit(absl::ResourceExhaustedError(absl::StrFormat(
                       "%s %d contributions, and --max-contributions is %d; reset the accumulator "
                       "sooner, or raise the limit",
                       subject, count, commons_.max_contributions)),
                   "max-contributions");
}

absl::Status Accumulator::CheckKept(const Contribution& contribution, const Batch& batch) const {
  if (!(RoundedWeight(batch.weight().value()) + contribution.weight < 0x1p1023))
    return ToStatus({.kind = Misfit::Kind::kCount}, {});
  // A closed round stays until the next closes with something in it, which must be possible.
  const Quota& quota = store_ != nullptr ? commons_.disk.quota : commons_.quota;
  const int64_t bytes =
      SaturatingBytes(batch.count() + 1, Kept::Charge(contribution.element_bytes));
  if (bytes <= quota.limit() / 2) return absl::OkStatus();
  return OverLimit(absl::ResourceExhaustedError(absl::StrFormat(
                       "the round would keep %d bytes, and may have half of the %d that --%s "
                       "allows; reset the accumulator sooner, or raise the limit",
                       bytes, quota.limit(), quota.flag())),
                   quota.flag());
}

absl::Status Accumulator::Admit(const Contribution& contribution, const Round& round, Batch& batch,
                                absl::FunctionRef<absl::Status(int64_t)> charge) const {
  if (round.closed()) return TooLate(contribution.generation);
  TR_RETURN_IF_ERROR(CheckCount(batch.count() + 1, "the generation would have"));
  if (rules_.keeps) TR_RETURN_IF_ERROR(CheckKept(contribution, batch));
  return batch.Add(contribution, charge);
}

bool Accumulator::HasCounted(const Contribution& contribution) const {
  const absl::ReaderMutexLock lock(mutex_);
  const absl::StatusOr<std::shared_ptr<Round>> round = FindLocked(contribution.generation);
  return round.ok() && (*round)->generation.digests.contains(contribution.id);
}

bool Accumulator::Keeps(int64_t bytes) const {
  return rules_.keeps || (rules_.dense && store_ != nullptr && bytes >= kLeastLoggedBytes);
}

absl::StatusOr<std::shared_ptr<Kept>> Accumulator::Keep(int64_t bytes) {
  if (store_ == nullptr) return Kept::Create({}, bytes, commons_.quota, /*syncs=*/false);
  Disk& disk = commons_.disk;
  const auto create = [&] { return Kept::Create(store_->folder(), bytes, disk.quota, disk.syncs); };
  if (rules_.keeps) {
    absl::StatusOr<std::shared_ptr<Kept>> kept = create();
    return kept.ok() || !LimitOf(kept.status()).empty() ? kept : Unwritten(kept.status());
  }
  // Half of the quota is for the accumulators that can't do without.
  const bool room = bytes <= disk.quota.limit() / 2 - disk.quota.used() &&
                    std::cmp_less(bytes, SpaceAt(store_->folder()).available / kSpareRoom);
  return room ? create().value_or(nullptr) : nullptr;
}

absl::Status Accumulator::Unwritten(const absl::Status& cause) {
  // Its folder may have gone with it.
  TR_RETURN_IF_ERROR(Find("").status());
  return commons_.disk.Report(
      {cause.code(),
       absl::StrFormat("can't write to --state-dir, so nothing changed: %s", cause.message())});
}

absl::Status Accumulator::Screen(const Contribution& contribution) const {
  const absl::ReaderMutexLock lock(mutex_);
  TR_ASSIGN_OR_RETURN(const std::shared_ptr<Round> round, FindLocked(contribution.generation));
  Batch trial(round->generation);
  const auto has_id = [&](const std::shared_ptr<Round>& some) {
    return some->generation.digests.contains(contribution.id);
  };
  // Only the digest can tell what these are.
  if (has_id(round) ||
      (contribution.replay != Contribution::Replay::kNew && std::ranges::any_of(closed_, has_id))) {
    return absl::OkStatus();
  }
  return Admit(contribution, *round, trial,
               [&](int64_t bytes) { return round->share.Check(bytes); });
}

absl::StatusOr<Receipt> Accumulator::Commit(const Contribution& contribution,
                                            absl::FunctionRef<absl::Status()> check,
                                            Notice notice) {
  {
    // A retry need not wait for the disk.
    const absl::ReaderMutexLock lock(mutex_);
    TR_ASSIGN_OR_RETURN(const std::shared_ptr<Round> round, FindLocked(contribution.generation));
    if (auto answer = Repeated(contribution, *round)) return *std::move(answer);
  }
  Pending pending{contribution, check};
  const auto commit = [this](absl::Span<Pending* const> group) { CommitTogether(group); };
  const absl::Duration patience =
      notice ? std::min(absl::Seconds(last_commit_seconds_.load()), kMaxPatience)
             : absl::ZeroDuration();
  queue_.Run(pending, commit, std::move(notice), patience);
  return std::move(pending.result);
}

std::optional<Receipt> Accumulator::Recall(std::string_view token, std::string_view id) {
  const absl::MutexLock lock(change_mutex_);
  const absl::StatusOr<std::shared_ptr<Round>> round = FindLocked(token);
  if (!round.ok() || !(*round)->generation.digests.contains(id)) return std::nullopt;
  const Generation& generation = (*round)->generation;
  return Receipt{true, std::ssize(generation.digests), generation.token};
}

void Accumulator::CommitTogether(absl::Span<Pending* const> group) {
  const absl::MutexLock lock(change_mutex_);
  if (current_ == nullptr) {
    for (Pending* pending : group) pending->result = NoSuchAccumulator(definition_.name);
    return;
  }
  if (TryTogether(group)) return;
  // One sender's spills mustn't fail the others.
  for (Pending* pending : group) TryTogether({pending});
}

bool Accumulator::TryTogether(absl::Span<Pending* const> group) {
  Round& open = *current_;
  const absl::Cleanup settle = [&] { open.share.Force(open.generation.bytes); };
  Batch batch(open.generation);
  // Answers that hold only once the batch is in.
  std::vector<std::pair<Pending*, absl::StatusOr<Receipt>>> promised;

  const auto answer = [&](Pending* pending) -> absl::StatusOr<std::optional<Receipt>> {
    const Contribution& contribution = pending->contribution;
    TR_RETURN_IF_ERROR(pending->check());
    TR_ASSIGN_OR_RETURN(const std::shared_ptr<Round> round, FindLocked(contribution.generation));
    if (auto repeated = Repeated(contribution, *round)) return *std::move(repeated);
    if (const auto digest = batch.Find(contribution.id); digest && !round->closed()) {
      promised.emplace_back(pending, Compare(contribution, *digest, batch));
      return std::nullopt;
    }
    absl::Status admitted =
        Admit(contribution, *round, batch, [&](int64_t bytes) { return open.share.Resize(bytes); });
    if (admitted.ok()) {
      promised.emplace_back(pending, Receipt{false, batch.count(), batch.token()});
    } else if (promised.empty() || round->closed()) {
      return admitted;
    } else {
      // It may be the batch that stands in its way.
      promised.emplace_back(pending, admitted);
    }
    return std::nullopt;
  };
  for (Pending* pending : group) {
    const absl::StatusOr<std::optional<Receipt>> known = answer(pending);
    if (!known.ok()) pending->result = known.status();
    if (known.ok() && *known) pending->result = **known;
  }
  if (promised.empty()) return true;
  Stopwatch stopwatch;
  const absl::Status status = Apply(batch, open);
  last_commit_seconds_ = stopwatch.Lap();
  if (absl::IsResourceExhausted(status) && promised.size() > 1) return false;
  for (auto& [pending, result] : promised)
    pending->result = status.ok() ? std::move(result) : status;
  return true;
}

absl::Status Accumulator::Apply(Batch& batch, Round& round) {
  TR_RETURN_IF_ERROR(
      batch.Prepare(commons_.pool, [&](int64_t bytes) { return round.share.Resize(bytes); }));
  {
    const absl::MutexLock lock(mutex_);
    round.generation.digests.reserve(batch.count());
  }
  // Memory changes only once the disk has. The store works the same numbers out a chunk at a time,
  // which costs less than writing them, and needs no second copy of the state.
  if (store_ != nullptr) TR_RETURN_IF_ERROR(store_->Save(batch, commons_.pool));
  const absl::MutexLock data_lock(round.data_mutex);
  batch.Fold(commons_.pool);
  const absl::MutexLock lock(mutex_);
  batch.Publish(round.generation);
  return absl::OkStatus();
}

absl::Status Accumulator::Remove(absl::FunctionRef<absl::Status()> erase) {
  // Freed once the locks are released.
  std::vector<std::shared_ptr<Round>> dropped;
  const absl::MutexLock change_lock(change_mutex_);
  if (store_ != nullptr) {
    const absl::Status status = store_->Remove(erase);
    // What has expired is never loaded.
    if (!expired()) TR_RETURN_IF_ERROR(status);
  }
  const absl::MutexLock lock(mutex_);
  std::swap(dropped, closed_);
  dropped.push_back(std::exchange(current_, nullptr));
  share_.Force(0);
  return absl::OkStatus();
}

void Accumulator::CloseStoreIfIdle() {
  if (store_ != nullptr) store_->CloseIfIdle();
}

}  // namespace tensorreduce::accumulators
