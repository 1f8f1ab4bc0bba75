#include "server/engine/accumulators/accumulator.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "proto/error_reason.h"
#include "server/engine/accumulators/disk.h"
#include "server/engine/stopwatch.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::accumulators {
namespace {

// A commit may have been slow only because it waited for a reader, or for another's turn on the
// disk.
constexpr absl::Duration kMaxPatience = absl::Milliseconds(500);
constexpr absl::Duration kCheckEvery = absl::Milliseconds(100);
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

// A generation, which a reader may keep after the accumulator has let go of it.
struct Accumulator::Round {
  Round(Generation contents, Quota& quota) : generation(std::move(contents)), share(quota) {
    share.Force(generation.bytes);
  }

  bool closed() const { return !next_token.empty(); }

  Generation generation;
  std::string next_token;
  Quota::Share share;
  // Guards the members' data. Taken before the accumulator's `mutex_`; a change holds both.
  mutable absl::Mutex data_mutex;
};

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

Snapshot Accumulator::Summarize(const Round& round) const {
  const Generation& generation = round.generation;
  Snapshot snapshot{.generation = generation.token,
                    .next_generation = round.next_token,
                    .contribution_count = std::ssize(generation.digests),
                    .bytes = generation.bytes + generation.kept_bytes};
  if (generation.weight) snapshot.weight = RoundedWeight(*generation.weight);
  if (round.closed()) return snapshot;
  snapshot.bytes += OwnBytes(definition_);
  for (const std::shared_ptr<Round>& closed : closed_) {
    snapshot.bytes += closed->generation.bytes + closed->generation.kept_bytes;
    if (closed->generation.held) snapshot.held_generation = closed->generation.token;
  }
  return snapshot;
}

Snapshot Accumulator::Outline(const Round& round, Asked asked) const {
  absl::ReleasableMutexLock lock(mutex_);
  Snapshot snapshot = Summarize(round);
  snapshot.form = round.generation.form;
  snapshot.members = DescribeResults(round.generation, rules_);
  if (!asked.ids) return snapshot;
  for (const auto& [id, digest] : round.generation.digests) snapshot.ids.push_back(id);
  lock.Release();
  std::ranges::sort(snapshot.ids);
  return snapshot;
}

absl::StatusOr<Snapshot> Accumulator::Take(const Round& round, Asked asked) const {
  std::optional<absl::ReaderMutexLock> lock(std::in_place, round.data_mutex);
  Snapshot snapshot = Outline(round, asked);
  if (!rules_.keeps) {
    TR_RETURN_IF_ERROR(
        ReadCells(round.generation, rules_, asked.wanted(), commons_.pool, snapshot.members));
  } else if (asked.output) {
    // Files never change, so contributions need not wait while they are read.
    const KeptList files = round.generation.kept;
    const std::vector<KeptTensor> tensors = TensorsInFiles(round.generation);
    lock.reset();
    if (const absl::Status status =
            ReadFiles(files, tensors, rules_, commons_.pool, snapshot.members);
        !status.ok()) {
      // They may have gone with the accumulator.
      TR_RETURN_IF_ERROR(Find("").status());
      return absl::IsDataLoss(status) ? commons_.disk.Report(status) : status;
    }
  }
  return snapshot;
}

absl::StatusOr<std::string> Accumulator::Await(std::string_view token, int64_t count,
                                               absl::Duration timeout,
                                               absl::FunctionRef<absl::Status()> check) const {
  TR_RETURN_IF_ERROR(CheckCount(count, "wait_for asks for a generation of"));
  TR_ASSIGN_OR_RETURN(const std::shared_ptr<Round> round, Find(token));
  const absl::Time deadline = absl::Now() + timeout;
  const auto come = [&] { return std::ssize(round->generation.digests); };
  const auto over = [&] { return come() >= count || round->closed(); };
  for (bool first = true;; first = false) {
    if (!first) TR_RETURN_IF_ERROR(check());
    const absl::ReaderMutexLock lock(mutex_);
    if (mutex_.AwaitWithDeadline(absl::Condition(&over),
                                 std::min(absl::Now() + kCheckEvery, deadline)))
      return round->generation.token;
    TR_RETURN_IF_ERROR(FindLocked("").status());
    if (absl::Now() < deadline) continue;
    return WithReason(
        absl::DeadlineExceededError(absl::StrFormat(
            "only %d of %d contributions have come in time; the round stays open", come(), count)),
        v1::ERROR_REASON_TOO_FEW);
  }
}

absl::StatusOr<Snapshot> Accumulator::Describe() const {
  const absl::ReaderMutexLock lock(mutex_);
  TR_ASSIGN_OR_RETURN(const std::shared_ptr<Round> round, FindLocked(""));
  return Summarize(*round);
}

absl::StatusOr<Snapshot> Accumulator::Read(std::string_view token, Asked asked,
                                           Approve approve) const {
  TR_ASSIGN_OR_RETURN(const std::shared_ptr<Round> round, Find(token));
  Snapshot outline = Outline(*round, asked);
  if (outline.members.empty()) return outline;
  // Later contributions change no size that this approves, but by their ids, spills and sketches.
  TR_RETURN_IF_ERROR(approve(outline));
  if (!asked.output && !asked.state) return outline;
  return Take(*round, asked);
}

absl::StatusOr<Snapshot> Accumulator::Reset(std::string_view token, Asked asked, Approve approve,
                                            bool hold) {
  TR_ASSIGN_OR_RETURN(const std::shared_ptr<Round> round, Find(token));
  // Goes round again if the first contribution comes in between.
  for (;;) {
    const Snapshot outline = Outline(*round, asked);
    if (!outline.members.empty()) TR_RETURN_IF_ERROR(approve(outline));

    // Freed once the locks are released.
    std::vector<std::shared_ptr<Round>> dropped;
    const absl::MutexLock change_lock(change_mutex_);
    if (outline.members.empty() != round->generation.members.empty()) continue;
    TR_RETURN_IF_ERROR(FindLocked("").status());
    // First, so that a result that can't be given leaves the generation open, or held.
    TR_ASSIGN_OR_RETURN(Snapshot snapshot, Take(*round, asked));
    if (round->closed()) {
      if (!hold) TR_RETURN_IF_ERROR(Release(*round));
      return snapshot;
    }
    TR_ASSIGN_OR_RETURN(dropped, Close(hold));
    snapshot.next_generation = round->next_token;
    snapshot.held_generation.clear();
    snapshot.bytes = round->generation.bytes + round->generation.kept_bytes;
    return snapshot;
  }
}

absl::StatusOr<std::vector<std::shared_ptr<Accumulator::Round>>> Accumulator::Close(bool hold) {
  std::vector<std::shared_ptr<Round>> closed = {current_};
  // An empty round is no reason to forget a result, or the ids in it.
  if (current_->generation.digests.empty() && !closed_.empty() &&
      !closed_.back()->generation.digests.empty()) {
    closed.push_back(closed_.back());
  }
  for (const std::shared_ptr<Round>& round : closed_) {
    const Generation& earlier = round->generation;
    if (!earlier.held || earlier.digests.empty() || round == closed.back()) continue;
    return absl::FailedPreconditionError(absl::StrFormat(
        "the result of generation %s was never delivered, and closing another would drop it; reset "
        "that one first",
        earlier.token));
  }
  auto next = std::make_shared<Round>(Generation{.token = NewToken()}, commons_.quota);
  std::string next_token = next->generation.token;
  if (store_ != nullptr) {
    const std::string kept = closed.size() > 1 ? closed.back()->generation.token : "";
    TR_RETURN_IF_ERROR(store_->Reset(next_token, kept, hold));
  }
  for (const std::shared_ptr<Round>& round : closed_) {
    if (round == closed.back()) continue;
    for (const std::shared_ptr<Kept>& kept : round->generation.kept) kept->listed = false;
  }
  const absl::MutexLock lock(mutex_);
  current_->next_token = std::move(next_token);
  current_->generation.held = hold;
  current_ = std::move(next);
  std::swap(closed, closed_);
  return closed;
}

absl::Status Accumulator::Release(Round& round) {
  if (!round.generation.held) return absl::OkStatus();
  if (store_ != nullptr) TR_RETURN_IF_ERROR(store_->Release(round.generation.token));
  const absl::MutexLock lock(mutex_);
  round.generation.held = false;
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
