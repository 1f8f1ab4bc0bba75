#include "server/engine/accumulators/generation.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <random>

#include "absl/strings/str_format.h"
#include "kernels/state/sums.h"
#include "proto/error_reason.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

// Cells are written anew once the log is this many times their size. Writing them takes about as
// long as logging three times as much.
constexpr int64_t kLogToState = 16;

int64_t ChargeOf(const KeptList& list) {
  int64_t bytes = 0;
  for (const std::shared_ptr<Kept>& kept : list) bytes += Kept::Charge(kept->bytes());
  return bytes;
}

// What an id and a member cost, with the tables that hold them.
int64_t IdBytes(std::string_view id) { return 128 + std::ssize(id); }
absl::int128 MemberBytes(std::string_view key, const running::Tally& tally) {
  return absl::int128(tally.bytes()) + tally.spill_bytes + 512 + std::ssize(key);
}

}  // namespace

void Generation::CountBytes() {
  kept_bytes = ChargeOf(kept);
  bytes = std::ssize(form);
  for (const auto& [id, digest] : digests) bytes += IdBytes(id);
  for (const auto& [key, total] : members)
    bytes += static_cast<int64_t>(MemberBytes(key, total.tally));
}

absl::Status AboutKey(std::string_view key, const absl::Status& status) {
  if (status.ok() || key.empty()) return status;
  return Reworded(status, absl::StrFormat("key %s: %s", Quoted(key), status.message()));
}

double RoundedWeight(const Terms& weight) {
  HostSum sum;
  sum.AddTerms(weight);
  return sum.Lead().ToDouble(/*narrow=*/false);
}

std::string NewToken() {
  std::random_device random("/dev/urandom");
  return absl::StrFormat("%08x%08x%08x%08x", random(), random(), random(), random());
}

std::optional<absl::uint128> Batch::Find(std::string_view id) const {
  if (const auto found = generation_.digests.find(id); found != generation_.digests.end())
    return found->second;
  const auto found = std::ranges::find(contributions_, id, &Contribution::id);
  if (found == contributions_.end()) return std::nullopt;
  return (*found)->digest;
}

absl::Status Batch::CheckKeys(const Contribution& contribution) const {
  const auto [part, member] = std::ranges::mismatch(
      contribution.parts, members(), {}, &Contribution::Part::key, &Generation::Member::key);
  const bool parts_ended = part == contribution.parts.end();
  const bool members_ended = member == members().end();
  if (parts_ended && members_ended) return absl::OkStatus();
  const bool extra = members_ended || (!parts_ended && part->key < member->key);
  return absl::InvalidArgumentError(
      absl::StrFormat("%s; every contribution to a generation has the keys of the first",
                      extra ? absl::StrFormat("%s.key is %s, which the accumulator doesn't have",
                                              part->field, Quoted(part->key))
                            : absl::StrFormat("parts lacks the key %s", Quoted(member->key))));
}

absl::Status Batch::Add(const Contribution& contribution,
                        absl::FunctionRef<absl::Status(int64_t)> approve) {
  TR_RETURN_IF_ERROR(contribution.flaw);
  const bool first = members().empty();
  if (!first) TR_RETURN_IF_ERROR(CheckKeys(contribution));

  std::vector<running::Tally> tallies;
  tallies.reserve(contribution.parts.size());
  absl::int128 after =
      bytes() + IdBytes(contribution.id) + (first ? std::ssize(contribution.form) : 0);
  for (const auto& [key, field, addend] : contribution.parts) {
    const size_t i = tallies.size();
    const running::Tally before = first            ? running::Tally{addend.header}
                                  : steps_.empty() ? members()[i].total.tally
                                                   : steps_[i].to;
    absl::StatusOr<running::Tally> next = before.With(addend, field);
    TR_RETURN_IF_ERROR(AboutKey(key, next.status()));
    after += MemberBytes(key, *next) - (first ? 0 : MemberBytes(key, before));
    tallies.push_back(*std::move(next));
  }
  const auto saturated =
      static_cast<int64_t>(std::min<absl::int128>(after, std::numeric_limits<int64_t>::max()));
  TR_RETURN_IF_ERROR(approve(saturated));

  weight_ = weight();
  if (weight_) weight_ = AddWeights(*weight_, WeightOf(1), contribution.weight);
  if (first) {
    form_ = contribution.form;
    for (const Contribution::Part& part : contribution.parts)
      first_members_.push_back({part.key, {running::Tally{part.addend.header}}});
  }
  steps_.resize(tallies.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    steps_[i].from = &members()[i].total;
    steps_[i].addends.push_back(&contribution.parts[i].addend);
    steps_[i].to = std::move(tallies[i]);
  }
  contributions_.push_back(&contribution);
  bytes_ = saturated;
  return absl::OkStatus();
}

bool Batch::ShouldLog() const {
  if (std::ranges::any_of(contributions_, std::logical_not(), &Contribution::kept)) return false;
  int64_t state = 0;
  for (const running::Step& step : steps_) state += step.to.bytes();
  const int64_t files = std::ssize(generation_.kept) + std::ssize(contributions_);
  // With no cells, only the files hold the elements.
  return state == 0 || files * contributions_[0]->kept->bytes() / kLogToState <= state;
}

absl::Status Batch::Prepare(cpu::ThreadPool& pool,
                            absl::FunctionRef<absl::Status(int64_t)> approve) {
  for (running::Step& step : steps_)
    TR_RETURN_IF_ERROR(
        step.Prepare(pool, [&](int64_t growth) { return approve(bytes_ += growth); }));
  for (const Contribution* contribution : contributions_) ids_.push_back(contribution->id);
  if (!ShouldLog()) return absl::OkStatus();
  kept_ = generation_.kept;
  for (const Contribution* contribution : contributions_) kept_.push_back(contribution->kept);
  return absl::OkStatus();
}

void Batch::Publish(Generation& generation) noexcept {
  // Moving a vector leaves its elements where the steps point.
  if (generation.members.empty()) {
    generation.members = std::move(first_members_);
    generation.form = std::move(form_);
  }
  for (size_t i = 0; i < steps_.size(); ++i) Settle(steps_[i], generation.members[i].total);
  generation.bytes = bytes();
  generation.weight = std::move(weight_);
  // Files that are no longer needed go with the batch, and not under a lock.
  std::swap(generation.kept, kept_);
  generation.kept_bytes = ChargeOf(generation.kept);
  for (size_t i = 0; i < ids_.size(); ++i)
    generation.digests.emplace(std::move(ids_[i]), contributions_[i]->digest);
}

}  // namespace tensorreduce::accumulators
