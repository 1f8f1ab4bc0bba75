// The accumulators of a server, by name, and the slots that they share. Thread-safe.
//
//   TR_ASSIGN_OR_RETURN(const std::unique_ptr<Registry> registry, Registry::Open(options,
//   threads)); TR_ASSIGN_OR_RETURN(const auto accumulator, registry->Find("accumulators/model"));

#ifndef TENSORREDUCE_SERVER_ACCUMULATORS_REGISTRY_H_
#define TENSORREDUCE_SERVER_ACCUMULATORS_REGISTRY_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "server/accumulators/accumulator.h"
#include "server/accumulators/buffers.h"
#include "server/accumulators/options.h"
#include "server/accumulators/slots.h"

namespace tensorreduce::accumulators {

class Registry {
 public:
  // It must not outlive the registry.
  using Handle = std::shared_ptr<Accumulator>;

  // Loads what the --state-dir holds, even beyond the quota. `threads` do the arithmetic; 0 means
  // one for each core.
  static absl::StatusOr<std::unique_ptr<Registry>> Open(
      const Options& options, int threads, std::function<absl::Time()> now = absl::Now);

  // Returns its first generation.
  absl::StatusOr<Snapshot> Create(const Definition& definition);
  absl::StatusOr<Handle> Find(std::string_view name) const;
  // The first `count` whose names come after `name`.
  std::vector<Handle> ListAfter(std::string_view name, int count) const;
  absl::Status Delete(std::string_view name);
  // Frees what has expired, and idle buffers. Call it now and then.
  void Sweep();
  // For the log: the disk's latest failure since the last call, or OK.
  absl::Status TakeDiskFailure() {
    return commons_.store ? commons_.store->TakeFailure() : absl::OkStatus();
  }

  const Options& options() const { return options_; }
  Slots& slots() { return slots_; }
  Buffers& buffers() { return buffers_; }
  // Against the quota.
  int64_t bytes() const { return commons_.quota.used(); }

 private:
  Registry(const Options& options, int threads, std::function<absl::Time()> now);

  // These two need `change_mutex_` held.
  absl::Status Remove(const Handle& accumulator);
  void RemoveExpired();

  const Options options_;
  Commons commons_;
  Slots slots_;
  Buffers buffers_;
  // Held while a name comes or goes. Its holder reads `accumulators_` without `mutex_`.
  absl::Mutex change_mutex_;
  mutable absl::Mutex mutex_;
  std::map<std::string, Handle, std::less<>> accumulators_;
  // No accumulator expires before this. Guarded by `change_mutex_`.
  absl::Time next_expiry_ = absl::InfinitePast();
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ACCUMULATORS_REGISTRY_H_
