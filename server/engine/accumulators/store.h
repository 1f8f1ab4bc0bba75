// One accumulator on disk, in a folder of its own: a database, the files of the contributions that
// it lists, and the number of changes that were acknowledged. SQLite silently drops the end of a
// damaged log, and the number shows that.
//
// Each change is synced before it returns OK, and one that fails leaves the earlier contents,
// unless it is UNAVAILABLE and says otherwise. Thread-safe.
//
//   TR_ASSIGN_OR_RETURN(Contents contents, store.Load());
//   TR_RETURN_IF_ERROR(store.Save(batch, pool));

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STORE_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STORE_H_

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/engine/accumulators/database.h"
#include "server/engine/accumulators/generation.h"

namespace tensorreduce::accumulators {

// What never changes in an accumulator.
struct Definition {
  // "accumulators/{id}".
  std::string name;
  // A serialized v1::Reduction, unless the options have several.
  std::string reduction;
  // Stored to the microsecond.
  absl::Time create_time;
  absl::Time expire_time = absl::InfiniteFuture();
  bool allow_non_finite = false;
  // A serialized v1::Accumulator, with the inputs that have no field here.
  std::string options;
};

struct Contents {
  Definition definition;
  Generation current;
  // The latest first. There are two only if that one is empty.
  std::vector<Generation> closed;
};

// What the stores of a server have in common. It outlives them.
class Disk {
 public:
  Disk(int64_t max_kept_bytes, bool syncs)
      : quota(max_kept_bytes, "max-kept-bytes"), syncs(syncs) {}

  // Returns `status`, and keeps it for the log unless it is OK.
  absl::Status Report(absl::Status status);
  // The latest failure since the last call, or OK.
  absl::Status TakeFailure();

  std::atomic<int> open_databases = 0;
  // These two are for the files of contributions.
  Quota quota;
  const bool syncs;

 private:
  absl::Mutex mutex_;
  absl::Status failure_;
};

class Store {
 public:
  // These two fill an empty folder, with a new accumulator or with one of schema version 1.
  static absl::Status Make(const std::filesystem::path& folder, const Definition& definition,
                           std::string_view token);
  static absl::Status Migrate(const std::filesystem::path& folder, const std::string& old_file,
                              std::string_view name);

  // A store that was just made needs no Load.
  Store(std::filesystem::path folder, Disk& disk) : folder_(std::move(folder)), disk_(disk) {}
  ~Store() { Close(); }

  const std::filesystem::path& folder() const { return folder_; }

  // DATA_LOSS if anything that was acknowledged is damaged or gone. The files of contributions
  // are not yet read.
  absl::StatusOr<Contents> Load();

  // Writes the generation as the batch will leave it.
  absl::Status Save(const Batch& batch, cpu::ThreadPool& pool);
  // Closes the current generation. Of those closed before, only `kept` stays, if it is not empty.
  absl::Status Reset(std::string_view next_token, std::string_view kept, bool held);
  absl::Status Release(std::string_view token);
  // Lets go of the files, so that `erase` frees their space.
  absl::Status Remove(absl::FunctionRef<absl::Status()> erase);

  // Closes the database if it has not changed since the last call. A change opens it again.
  void CloseIfIdle();

 private:
  void RemoveUnlisted(const Contents& contents) const;
  absl::Status Open();
  void Close();
  absl::Status Write(absl::FunctionRef<absl::Status(Database&)> work);

  const std::filesystem::path folder_;
  Disk& disk_;
  absl::Mutex mutex_;
  std::optional<Database> database_;
  int64_t commits_ = 0;
  bool idle_ = true;
  // The log may hold a commit that was reported as failed.
  bool in_doubt_ = false;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_STORE_H_
