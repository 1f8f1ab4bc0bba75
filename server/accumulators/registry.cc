#include "server/accumulators/registry.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

constexpr absl::Duration kKeepBuffersFor = absl::Seconds(10);

}  // namespace

Registry::Registry(const Options& options, int threads, std::function<absl::Time()> now)
    : options_(options),
      commons_{options.max_contributions, std::move(now), Quota(options.max_bytes),
               cpu::ThreadPool(threads)},
      slots_(options.staging_slots),
      buffers_(options.staging_slots) {}

absl::StatusOr<std::unique_ptr<Registry>> Registry::Open(const Options& options, int threads,
                                                         std::function<absl::Time()> now) {
  std::unique_ptr<Registry> registry(new Registry(options, threads, std::move(now)));
  Commons& commons = registry->commons_;
  const auto load = [&]() -> absl::Status {
    TR_ASSIGN_OR_RETURN(commons.store, Store::Open(options.state_dir));
    TR_ASSIGN_OR_RETURN(std::vector<Contents> all, commons.store->Load(commons.now()));
    for (Contents& contents : all) {
      const auto accumulator = std::make_shared<Accumulator>(commons, std::move(contents));
      registry->accumulators_[accumulator->definition().name] = accumulator;
    }
    return absl::OkStatus();
  };
  if (const absl::Status status = options.state_dir.empty() ? absl::OkStatus() : load();
      !status.ok()) {
    return absl::Status(
        status.code(),
        absl::StrFormat("--state-dir %s: %s", Quoted(options.state_dir), status.message()));
  }
  return registry;
}

absl::StatusOr<Snapshot> Registry::Create(const Definition& definition) {
  const absl::MutexLock change_lock(change_mutex_);
  RemoveExpired();
  if (accumulators_.contains(definition.name)) {
    return absl::AlreadyExistsError(
        absl::StrFormat("%s exists; use it, or delete it first", definition.name));
  }
  Quota::Share room(commons_.quota);
  TR_RETURN_IF_ERROR(room.Resize(Accumulator::OwnBytes(definition)));
  const std::string token = NewToken();
  const auto accumulator =
      std::make_shared<Accumulator>(commons_, Contents{definition, {.token = token}});
  room.Force(0);
  if (commons_.store != nullptr) TR_RETURN_IF_ERROR(commons_.store->Create(definition, token));
  next_expiry_ = std::min(next_expiry_, definition.expire_time);
  const absl::MutexLock lock(mutex_);
  accumulators_[definition.name] = accumulator;
  return Snapshot{.generation = token, .bytes = Accumulator::OwnBytes(definition)};
}

absl::StatusOr<Registry::Handle> Registry::Find(std::string_view name) const {
  const absl::ReaderMutexLock lock(mutex_);
  const auto found = accumulators_.find(name);
  if (found == accumulators_.end() || found->second->expired()) return NoSuchAccumulator(name);
  return found->second;
}

std::vector<Registry::Handle> Registry::ListAfter(std::string_view name, int count) const {
  std::vector<Handle> page;
  const absl::ReaderMutexLock lock(mutex_);
  for (auto at = accumulators_.upper_bound(name);
       at != accumulators_.end() && std::ssize(page) < count; ++at) {
    if (!at->second->expired()) page.push_back(at->second);
  }
  return page;
}

absl::Status Registry::Delete(std::string_view name) {
  const absl::MutexLock change_lock(change_mutex_);
  TR_ASSIGN_OR_RETURN(const Handle accumulator, Find(name));
  return Remove(accumulator);
}

void Registry::Sweep() {
  buffers_.Trim(kKeepBuffersFor);
  const absl::MutexLock change_lock(change_mutex_);
  RemoveExpired();
}

absl::Status Registry::Remove(const Handle& accumulator) {
  TR_RETURN_IF_ERROR(accumulator->Remove());
  const absl::MutexLock lock(mutex_);
  accumulators_.erase(accumulator->definition().name);
  return absl::OkStatus();
}

void Registry::RemoveExpired() {
  if (commons_.now() < next_expiry_) return;
  next_expiry_ = absl::InfiniteFuture();
  for (auto at = accumulators_.begin(); at != accumulators_.end();) {
    const Handle accumulator = (at++)->second;
    if (!accumulator->expired() || !Remove(accumulator).ok())
      next_expiry_ = std::min(next_expiry_, accumulator->definition().expire_time);
  }
}

}  // namespace tensorreduce::accumulators
