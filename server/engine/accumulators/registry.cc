#include "server/engine/accumulators/registry.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"
#include "server/engine/accumulators/disk.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

constexpr absl::Duration kKeepIdleFor = absl::Seconds(10);

bool HasExpired(const absl::StatusOr<Registry::Handle>& accumulator) {
  return accumulator.ok() && (*accumulator)->expired();
}

int64_t MaxKeptBytes(const Options& options) {
  if (options.max_kept_bytes > 0 || options.state_dir.empty()) return options.max_kept_bytes;
  const auto half = static_cast<int64_t>(SpaceAt(options.state_dir).capacity / 2);
  // Some file systems state no size.
  return half > 0 ? half : std::numeric_limits<int64_t>::max();
}

// With the cells as every listed contribution left them.
absl::StatusOr<Rules> Restore(Contents& contents, cpu::ThreadPool& pool) {
  TR_ASSIGN_OR_RETURN(Rules rules, Rules::Of(contents.definition));
  if (rules.keeps) return rules;
  TR_RETURN_IF_ERROR(Replay(contents.current, pool));
  for (Generation& closed : contents.closed) TR_RETURN_IF_ERROR(Replay(closed, pool));
  return rules;
}

}  // namespace

Registry::Registry(const Options& options, int threads, std::function<absl::Time()> now)
    : options_(options),
      commons_{options.max_contributions, std::move(now),
               Quota(options.max_bytes, "max-accumulator-bytes"), cpu::ThreadPool(threads),
               Disk(MaxKeptBytes(options), !options.temporary_state)},
      whole_slots_(options.staging_slots),
      upload_slots_(options.staging_slots),
      buffers_(options.staging_slots) {}

absl::StatusOr<std::unique_ptr<Registry>> Registry::Open(const Options& options, int threads,
                                                         std::function<absl::Time()> now) {
  std::unique_ptr<Registry> registry(new Registry(options, threads, std::move(now)));
  if (options.state_dir_is_default) return registry;
  if (options.durable()) TR_RETURN_IF_ERROR(registry->OpenFolder());
  registry->attached_ = true;
  return registry;
}

absl::Status Registry::Attach(bool make) {
  if (attached_) return absl::OkStatus();
  const absl::MutexLock change_lock(change_mutex_);
  if (attached_) return absl::OkStatus();
  absl::Status status =
      absl::FailedPreconditionError("neither XDG_STATE_HOME nor HOME names a folder for them");
  if (!options_.state_dir.empty()) {
    if (!make && access(options_.state_dir.c_str(), F_OK) != 0 && errno == ENOENT)
      return absl::OkStatus();
    status = OpenFolder();
  }
  attached_ = status.ok();
  if (status.ok()) return status;
  return commons_.disk.Report(
      {absl::IsDataLoss(status) ? status.code() : absl::StatusCode::kFailedPrecondition,
       absl::StrFormat("the server can't keep accumulators: %s; start it with a --state-dir that "
                       "it can use, or with `--state-dir none` to keep them in memory",
                       status.message())});
}

absl::Status Registry::OpenFolder() {
  absl::StatusOr<StateFolder> folder = StateFolder::Open(options_.state_dir);
  const auto names = folder.ok() ? folder->Names() : folder.status();
  if (!names.ok()) {
    return {names.status().code(), absl::StrFormat("--state-dir %s: %s", Quoted(options_.state_dir),
                                                   names.status().message())};
  }
  decltype(accumulators_) loaded;
  for (const std::string& name : *names) loaded.emplace(name, Load(*folder, name));
  folder_ = *std::move(folder);
  {
    const absl::MutexLock lock(mutex_);
    accumulators_ = std::move(loaded);
  }
  next_expiry_ = absl::InfinitePast();
  RemoveExpired();
  return absl::OkStatus();
}

absl::StatusOr<Registry::Handle> Registry::Load(const StateFolder& folder,
                                                const std::string& name) {
  auto store = std::make_unique<Store>(folder.PathOf(name), commons_.disk);
  absl::StatusOr<Contents> contents = store->Load();
  if (contents.ok() && contents->definition.name != name)
    contents = absl::DataLossError("its folder holds another accumulator");
  absl::StatusOr<Rules> rules =
      contents.ok() ? Restore(*contents, commons_.pool) : contents.status();
  if (rules.ok()) {
    return std::make_shared<Accumulator>(commons_, *std::move(rules), *std::move(contents),
                                         std::move(store));
  }
  const absl::Status& cause = rules.status();
  if (absl::IsResourceExhausted(cause) || absl::IsUnavailable(cause)) {
    return commons_.disk.Report(
        {cause.code(), absl::StrFormat("can't load %s: %s; mend that, and restart the server",
                                       Quoted(name), cause.message())});
  }
  return commons_.disk.Report(absl::DataLossError(
      absl::StrFormat("%s is damaged: %s; delete it, or restore its folder and restart",
                      Quoted(name), cause.message())));
}

absl::StatusOr<Snapshot> Registry::Create(const Definition& definition) {
  TR_ASSIGN_OR_RETURN(Rules rules, Rules::Of(definition));
  TR_RETURN_IF_ERROR(Attach(/*make=*/true));
  const absl::MutexLock change_lock(change_mutex_);
  RemoveExpired();
  if (const auto found = accumulators_.find(definition.name); found != accumulators_.end()) {
    TR_RETURN_IF_ERROR(found->second.status());
    return absl::AlreadyExistsError(
        absl::StrFormat("%s exists; use it, or delete it first", definition.name));
  }
  Quota::Share room(commons_.quota);
  TR_RETURN_IF_ERROR(room.Resize(Accumulator::OwnBytes(definition)));
  const std::string token = NewToken();
  const auto accumulator = std::make_shared<Accumulator>(
      commons_, std::move(rules), Contents{definition, {.token = token}},
      folder_ ? std::make_unique<Store>(folder_->PathOf(definition.name), commons_.disk) : nullptr);
  room.Force(0);
  if (folder_) TR_RETURN_IF_ERROR(commons_.disk.Report(folder_->Create(definition, token)));
  next_expiry_ = std::min(next_expiry_, definition.expire_time);
  const absl::MutexLock lock(mutex_);
  accumulators_.emplace(definition.name, accumulator);
  return Snapshot{.generation = token, .bytes = Accumulator::OwnBytes(definition), .weight = 0};
}

absl::StatusOr<Registry::Handle> Registry::Find(std::string_view name) {
  TR_RETURN_IF_ERROR(Attach(/*make=*/false));
  const absl::ReaderMutexLock lock(mutex_);
  const auto found = accumulators_.find(name);
  if (found == accumulators_.end() || HasExpired(found->second)) return NoSuchAccumulator(name);
  return found->second;
}

absl::StatusOr<std::vector<Registry::Entry>> Registry::ListAfter(std::string_view name, int count) {
  TR_RETURN_IF_ERROR(Attach(/*make=*/false));
  std::vector<Entry> page;
  const absl::ReaderMutexLock lock(mutex_);
  for (auto at = accumulators_.upper_bound(name);
       at != accumulators_.end() && std::ssize(page) < count; ++at) {
    if (!HasExpired(at->second)) page.emplace_back(*at);
  }
  return page;
}

absl::Status Registry::Delete(std::string_view name) {
  TR_RETURN_IF_ERROR(Attach(/*make=*/false));
  const absl::MutexLock change_lock(change_mutex_);
  const auto found = accumulators_.find(name);
  if (found == accumulators_.end() || HasExpired(found->second)) return NoSuchAccumulator(name);
  return Remove(std::string(name));
}

void Registry::Sweep() {
  buffers_.Trim(kKeepIdleFor);
  std::vector<Handle> all;
  {
    const absl::MutexLock change_lock(change_mutex_);
    RemoveExpired();
    if (commons_.disk.open_databases == 0 || commons_.now() < next_closing_) return;
    next_closing_ = commons_.now() + kKeepIdleFor;
    for (const auto& [name, accumulator] : accumulators_) {
      if (accumulator.ok()) all.push_back(*accumulator);
    }
  }
  for (const Handle& accumulator : all) accumulator->CloseStoreIfIdle();
}

absl::Status Registry::Remove(const std::string& name) {
  const absl::StatusOr<Handle> accumulator = accumulators_.at(name);
  const auto erase = [&] { return commons_.disk.Report(folder_->Delete(name)); };
  TR_RETURN_IF_ERROR(accumulator.ok() ? (*accumulator)->Remove(erase) : erase());
  const absl::MutexLock lock(mutex_);
  accumulators_.erase(name);
  return absl::OkStatus();
}

void Registry::RemoveExpired() {
  if (commons_.now() < next_expiry_) return;
  next_expiry_ = absl::InfiniteFuture();
  for (auto at = accumulators_.begin(); at != accumulators_.end();) {
    const auto [name, accumulator] = *at++;
    if (accumulator.ok() && (!HasExpired(accumulator) || !Remove(name).ok()))
      next_expiry_ = std::min(next_expiry_, (*accumulator)->definition().expire_time);
  }
}

}  // namespace tensorreduce::accumulators
