// The accumulators of a server, by name, and the slots that they share. Thread-safe.
//
//   TR_ASSIGN_OR_RETURN(const auto registry, Registry::Open(options, threads));
//   TR_ASSIGN_OR_RETURN(const auto accumulator, registry->Find("accumulators/model"));

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_REGISTRY_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_REGISTRY_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "server/engine/accumulators/accumulator.h"
#include "server/engine/accumulators/buffers.h"
#include "server/engine/accumulators/options.h"
#include "server/engine/accumulators/slots.h"
#include "server/engine/accumulators/state_folder.h"

namespace tensorreduce::accumulators {

class Registry {
 public:
  // It must not outlive the registry.
  using Handle = std::shared_ptr<Accumulator>;
  // A name, and its accumulator or why that could not be loaded.
  using Entry = std::pair<std::string, absl::StatusOr<Handle>>;

  // Loads what the --state-dir holds, even beyond the quota. A default folder is loaded by the
  // first call instead, and calls are FAILED_PRECONDITION for as long as it can't be. `threads` do
  // the arithmetic; 0 means one for each core.
  static absl::StatusOr<std::unique_ptr<Registry>> Open(
      const Options& options, int threads, std::function<absl::Time()> now = absl::Now);

  // Returns its first generation.
  absl::StatusOr<Snapshot> Create(const Definition& definition);
  absl::StatusOr<Handle> Find(std::string_view name);
  // The first `count` whose names come after `name`.
  absl::StatusOr<std::vector<Entry>> ListAfter(std::string_view name, int count);
  absl::Status Delete(std::string_view name);
  // Frees what has expired, idle buffers and idle databases. Call it now and then.
  void Sweep();
  // For the log: the disk's latest failure since the last call, or OK.
  absl::Status TakeDiskFailure() { return commons_.disk.TakeFailure(); }

  const Options& options() const { return options_; }
  // Contributions that have arrived whole have slots of their own, and wait for no upload.
  Slots& slots(bool whole) { return whole ? whole_slots_ : upload_slots_; }
  // Of the busier kind.
  int slots_held() const { return std::max(whole_slots_.held(), upload_slots_.held()); }
  cpu::ThreadPool& pool() { return commons_.pool; }
  // The calls that are waiting for contributions.
  std::atomic<int>& waiters() { return waiters_; }
  Buffers& buffers() { return buffers_; }
  // Against the quota.
  int64_t bytes() const { return commons_.quota.used(); }
  const Quota& kept_quota() const { return commons_.disk.quota; }

 private:
  Registry(const Options& options, int threads, std::function<absl::Time()> now);

  // Opens the default folder, if it exists or is to be made.
  absl::Status Attach(bool make);
  // These need `change_mutex_` held.
  absl::Status OpenFolder();
  absl::StatusOr<Handle> Load(const StateFolder& folder, const std::string& name);
  absl::Status Remove(const std::string& name);
  void RemoveExpired();

  const Options options_;
  // Before the accumulators, so that it stays locked until they have closed their databases.
  std::optional<StateFolder> folder_;
  std::atomic<bool> attached_ = false;
  Commons commons_;
  Slots whole_slots_;
  Slots upload_slots_;
  Buffers buffers_;
  std::atomic<int> waiters_ = 0;
  // Held while a name comes or goes. Its holder reads `accumulators_` without `mutex_`.
  absl::Mutex change_mutex_;
  mutable absl::Mutex mutex_;
  std::map<std::string, absl::StatusOr<Handle>, std::less<>> accumulators_;
  // No accumulator expires before this. Guarded by `change_mutex_`.
  absl::Time next_expiry_ = absl::InfinitePast();
  absl::Time next_closing_ = absl::InfinitePast();
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_REGISTRY_H_
