// One round of an accumulator, and the batches of contributions that advance it. No locking here.
//
//   Batch batch(generation);
//   TR_RETURN_IF_ERROR(batch.Add(contribution));
//   TR_RETURN_IF_ERROR(batch.Prepare(pool, approve));
//   batch.Fold(pool);
//   batch.Publish(generation);

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_GENERATION_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_GENERATION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/running/total.h"
#include "server/engine/accumulators/kept.h"

namespace tensorreduce::accumulators {

struct Contribution {
  struct Part {
    std::string key;
    // Its path in the request, for messages.
    std::string field;
    running::Addend addend;
  };

  // What it is if a closed generation counted the same id and digest, as in reduce.proto.
  enum class Replay : uint8_t { kNew, kRefused, kDuplicate };

  std::string generation;
  std::string id;
  // Of everything that decides its effect.
  absl::uint128 digest = 0;
  // At least one, in order of key, and for each key in the order of the reductions.
  std::vector<Part> parts;
  Replay replay = Replay::kNew;
  // Why its values can't join. That is said only if it is no duplicate.
  absl::Status flaw;
  double weight = 1;
  std::string form;
  // The size of its elements, and their file if they have been written out.
  int64_t element_bytes = 0;
  std::shared_ptr<Kept> kept;
};

using KeptList = std::vector<std::shared_ptr<Kept>>;

struct Generation {
  struct Member {
    std::string key;
    running::Total total;
  };

  // Works out `bytes` and `kept_bytes` anew.
  void CountBytes();

  std::string token;
  // As a contribution's parts. None before the first contribution.
  std::vector<Member> members;
  // Of each contribution counted, by id.
  absl::flat_hash_map<std::string, absl::uint128> digests;
  // The sum of their weights, exactly. Schema 1 did not record them.
  std::optional<Terms> weight = Terms{};
  // That of the first.
  std::string form;
  // The contributions that the cells on disk lack, in the order in which they joined. If the
  // members have no cells, that is all of them.
  KeptList kept;
  // What it counts against the quota, and what those count themselves.
  int64_t bytes = 0;
  int64_t kept_bytes = 0;
  // It is closed, and nobody has confirmed that its result was delivered.
  bool held = false;
};

// `status`, with the key that it is about, if there is one.
absl::Status AboutKey(std::string_view key, const absl::Status& status);

// A sum of weights, rounded once.
double RoundedWeight(const Terms& weight);

// 128 random bits, in hexadecimal.
std::string NewToken();

class Batch {
 public:
  // The generation must not change while the batch lives, but by Fold and Publish.
  explicit Batch(const Generation& generation) : generation_(generation) {}

  // The digest that `id` has in the generation or in the batch.
  std::optional<absl::uint128> Find(std::string_view id) const;
  // The generation's size with the batch: contributions, and bytes against the quota.
  int64_t count() const { return std::ssize(generation_.digests) + std::ssize(contributions_); }
  int64_t bytes() const { return contributions_.empty() ? generation_.bytes : bytes_; }
  // The sum of the weights.
  const std::optional<Terms>& weight() const {
    return contributions_.empty() ? generation_.weight : weight_;
  }

  // Takes all of a contribution whose id is new, or else none of it. It joins only if `approve`,
  // given what bytes() would become, says OK. Its parts' data and digest are not yet read.
  absl::Status Add(const Contribution& contribution,
                   absl::FunctionRef<absl::Status(int64_t)> approve);
  // Allocates, so that the rest can't fail. Sums that spill add to bytes(), if `approve` says OK.
  absl::Status Prepare(cpu::ThreadPool& pool, absl::FunctionRef<absl::Status(int64_t)> approve);
  // Overwrites the members' data, which is then unreadable until Publish.
  void Fold(cpu::ThreadPool& pool) noexcept { running::Take(absl::MakeSpan(steps_), pool); }
  // `generation` is the batch's own, and its `digests` have room for count().
  void Publish(Generation& generation) noexcept;

  const Generation& generation() const { return generation_; }
  const std::string& token() const { return generation_.token; }
  // Once it is prepared: the disk is to list the contributions' files, and to keep its cells as
  // they are.
  bool logs() const { return !kept_.empty(); }
  const std::vector<const Contribution*>& contributions() const { return contributions_; }
  // One for each member.
  absl::Span<const running::Step> steps() const { return steps_; }
  const std::string& key(size_t member) const { return members()[member].key; }

 private:
  const std::vector<Generation::Member>& members() const {
    return generation_.members.empty() ? first_members_ : generation_.members;
  }
  absl::Status CheckKeys(const Contribution& contribution) const;
  bool ShouldLog() const;

  const Generation& generation_;
  // The members to be, if the generation has none.
  std::vector<Generation::Member> first_members_;
  std::vector<const Contribution*> contributions_;
  // Copies for the generation to keep.
  std::vector<std::string> ids_;
  std::vector<running::Step> steps_;
  int64_t bytes_ = 0;
  // What the generation will have.
  std::optional<Terms> weight_;
  std::string form_;
  KeptList kept_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_GENERATION_H_
