// One accumulator: its current generation, the one before, and, if that was empty, the last one
// that was not. Thread-safe. A call that fails has
// changed nothing in memory, nor on disk unless it says so. Once it is removed or has expired,
// calls are NOT_FOUND.
//
//   TR_RETURN_IF_ERROR(accumulator.Screen(contribution));
//   Accumulator::Notice notice = accumulator.Announce();
//   // Stage the parts, and set their data and the digest.
//   return accumulator.Commit(contribution, still_wanted, std::move(notice));

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_ACCUMULATOR_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_ACCUMULATOR_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/engine/accumulators/generation.h"
#include "server/engine/accumulators/group_queue.h"
#include "server/engine/accumulators/quota.h"
#include "server/engine/accumulators/results.h"
#include "server/engine/accumulators/rules.h"
#include "server/engine/accumulators/store.h"

namespace tensorreduce::accumulators {

// What the accumulators of a server have in common. It outlives them.
struct Commons {
  int64_t max_contributions;
  std::function<absl::Time()> now;
  Quota quota;
  cpu::ThreadPool pool;
  Disk disk;
};

struct Receipt {
  bool duplicate = false;
  int64_t contribution_count = 0;
  // The one that counted it.
  std::string generation;
};

// A generation at one moment.
struct Snapshot {
  using Member = Result;

  std::string generation;
  // The token that followed, if the generation has closed.
  std::string next_generation;
  // The earliest that is held, if this is the current generation.
  std::string held_generation;
  int64_t contribution_count = 0;
  // Against the quotas: the whole accumulator's, or a closed generation's own.
  int64_t bytes = 0;
  // As a contribution's parts.
  std::vector<Member> members;
  std::optional<double> weight;
  std::string form;
  // Sorted, if they were asked for.
  std::vector<std::string> ids;
};

// What a snapshot is to have.
struct Asked {
  bool output = true;
  bool state = false;
  bool ids = false;

  Wanted wanted() const { return {output, state}; }
};

absl::Status NoSuchAccumulator(std::string_view name);

class Accumulator {
  struct Pending;

 public:
  using Notice = GroupQueue<Pending>::Notice;
  // Called at most once, before any output or state is made, with members that lack them. No lock
  // is held, so it may wait for memory.
  using Approve = absl::FunctionRef<absl::Status(const Snapshot&)>;

  // What is held counts against the quota, whether or not there is room. `store` may be null.
  Accumulator(Commons& commons, Rules rules, Contents contents, std::unique_ptr<Store> store);
  // What an accumulator with no contributions counts.
  static int64_t OwnBytes(const Definition& definition);

  const Definition& definition() const { return definition_; }
  const Rules& rules() const { return rules_; }
  bool expired() const { return commons_.now() >= definition_.expire_time; }

  // Fails as Commit would now, as far as that is known without the data and the digest.
  absl::Status Screen(const Contribution& contribution) const;
  // Whether its generation has its id, so that Commit will only compare the digests.
  bool HasCounted(const Contribution& contribution) const;
  // Whether a contribution of so many bytes is worth a file of its own, or needs one.
  bool Keeps(int64_t bytes) const;
  // Room for such a contribution. Null if the accumulator can do without, and the disk is filling.
  absl::StatusOr<std::shared_ptr<Kept>> Keep(int64_t bytes);
  // What to tell a sender whose file could not be written.
  absl::Status Unwritten(const absl::Status& cause);
  // Says that a contribution is being staged, so that a commit can wait a little for it.
  Notice Announce() { return queue_.Announce(); }
  // `check` can still call it off when its turn comes. It may be called on another thread, while
  // this one waits. Without a notice, it waits for no contribution that is being staged.
  absl::StatusOr<Receipt> Commit(const Contribution& contribution,
                                 absl::FunctionRef<absl::Status()> check, Notice notice = nullptr);
  // The receipt of a duplicate, if the id has been counted. Waits for a commit that is under way.
  std::optional<Receipt> Recall(std::string_view token, std::string_view id);

  // The current generation, without its members.
  absl::StatusOr<Snapshot> Describe() const;
  // An empty token means the current generation. This one waits, for as long as `check` gives OK,
  // until the generation has `count` contributions or has closed, and returns its token.
  absl::StatusOr<std::string> Await(std::string_view token, int64_t count, absl::Duration timeout,
                                    absl::FunctionRef<absl::Status()> check) const;
  absl::StatusOr<Snapshot> Read(std::string_view token, Asked asked, Approve approve) const;
  // Reads the generation and closes it, unless it has closed. `hold` holds it if this call closes
  // it, and otherwise changes nothing; a call without `hold` releases it.
  absl::StatusOr<Snapshot> Reset(std::string_view token, Asked asked, Approve approve,
                                 bool hold = false);
  // `erase` deletes its folder. Fails if that does, unless the accumulator has expired.
  absl::Status Remove(absl::FunctionRef<absl::Status()> erase);
  // Call it now and then.
  void CloseStoreIfIdle();

 private:
  struct Round;

  absl::StatusOr<std::shared_ptr<Round>> Find(std::string_view token) const;
  absl::StatusOr<std::shared_ptr<Round>> FindLocked(std::string_view token) const;
  // The answer, if `round` or a closed one has counted it. Needs a lock held.
  std::optional<absl::StatusOr<Receipt>> Repeated(const Contribution& contribution,
                                                  const Round& round) const;
  absl::Status CheckCount(int64_t count, std::string_view subject) const;
  absl::Status CheckKept(const Contribution& contribution, const Batch& batch) const;
  absl::Status Admit(const Contribution& contribution, const Round& round, Batch& batch,
                     absl::FunctionRef<absl::Status(int64_t)> charge) const;
  void CommitTogether(absl::Span<Pending* const> group);
  // False, with nothing changed, if several contributions together found no room.
  bool TryTogether(absl::Span<Pending* const> group);
  absl::Status Apply(Batch& batch, Round& round);
  // These two need `change_mutex_` held. The first returns the rounds that it lets go of.
  absl::StatusOr<std::vector<std::shared_ptr<Round>>> Close(bool hold);
  absl::Status Release(Round& round);
  // Without members, with them but no outcomes, and whole. The first needs `mutex_` held.
  Snapshot Summarize(const Round& round) const;
  Snapshot Outline(const Round& round, Asked asked) const;
  absl::StatusOr<Snapshot> Take(const Round& round, Asked asked) const;

  Commons& commons_;
  const Definition definition_;
  const Rules rules_;
  const std::unique_ptr<Store> store_;
  Quota::Share share_;
  GroupQueue<Pending> queue_;
  // Each contribution that joins a group spares about this much, so it is worth as long a wait.
  std::atomic<double> last_commit_seconds_ = 0;
  // Held throughout a change, and taken before any other lock. Its holder reads without them.
  absl::Mutex change_mutex_;
  // Guards these two, and all of their generations but the members' data. Held briefly.
  mutable absl::Mutex mutex_;
  // Null once it is removed.
  std::shared_ptr<Round> current_;
  // The latest first.
  std::vector<std::shared_ptr<Round>> closed_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_ACCUMULATOR_H_
