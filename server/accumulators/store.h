// Accumulators on disk. Each change is synced before it returns OK, and one that fails leaves the
// earlier contents, unless it is UNAVAILABLE and says otherwise. Changes from several threads share
// a transaction.
//
//   TR_ASSIGN_OR_RETURN(std::unique_ptr<Store> store, Store::Open(folder));
//   TR_RETURN_IF_ERROR(store->Save(batch, pool));

#ifndef TENSORREDUCE_SERVER_ACCUMULATORS_STORE_H_
#define TENSORREDUCE_SERVER_ACCUMULATORS_STORE_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/accumulators/database.h"
#include "server/accumulators/generation.h"
#include "server/accumulators/group_queue.h"

namespace tensorreduce::accumulators {

// What never changes in an accumulator.
struct Definition {
  // "accumulators/{id}".
  std::string name;
  // A serialized v1::Reduction.
  std::string reduction;
  // Stored to the microsecond.
  absl::Time create_time;
  absl::Time expire_time = absl::InfiniteFuture();
};

struct Contents {
  Definition definition;
  Generation current;
  std::optional<Generation> previous;
};

class Store {
 public:
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& folder);

  // Leaves out and deletes what has expired. DATA_LOSS if any of the rest is damaged. No other call
  // may be under way.
  absl::StatusOr<std::vector<Contents>> Load(absl::Time now);

  // Replaces any accumulator of that name.
  absl::Status Create(const Definition& definition, std::string_view token);
  absl::Status Delete(std::string_view name);
  // The current generation becomes the previous one.
  absl::Status Reset(std::string_view name, std::string_view next_token);
  // Writes the generation as the batch will leave it.
  absl::Status Save(const Batch& batch, cpu::ThreadPool& pool);

  // The latest failure to write since the last call, or OK.
  absl::Status TakeFailure();

 private:
  struct Change;

  explicit Store(Database database) : database_(std::move(database)) {}

  absl::Status Write(absl::FunctionRef<absl::Status()> work);
  absl::Status Commit(absl::Span<Change* const> changes);

  Database database_;
  GroupQueue<Change> queue_;
  // The log may hold a commit that was reported as failed.
  bool in_doubt_ = false;
  absl::Mutex failure_mutex_;
  absl::Status failure_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ACCUMULATORS_STORE_H_
