// How an Accumulator's generations are waited for, read and closed.

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "proto/error_reason.h"
#include "server/engine/accumulators/accumulator.h"
#include "server/engine/accumulators/round.h"
#include "tensor/status_macros.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::accumulators {
namespace {

constexpr absl::Duration kCheckEvery = absl::Milliseconds(100);

}  // namespace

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

}  // namespace tensorreduce::accumulators
