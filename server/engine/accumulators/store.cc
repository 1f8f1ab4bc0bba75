#include "server/engine/accumulators/store.h"

#include <algorithm>
#include <set>
#include <system_error>

#include "absl/strings/str_format.h"
#include "kernels/state/state_format.h"
#include "server/engine/accumulators/checksums.h"
#include "server/engine/accumulators/disk.h"
#include "server/engine/accumulators/load.h"
#include "server/engine/accumulators/schema.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

using Blob = Database::Blob;

constexpr char kDatabaseFile[] = "state.sqlite";
constexpr char kCommitsFile[] = "commits";
// Each takes two descriptors and up to 2 MB. Beyond this, one is closed after each change.
constexpr int kMaxOpenDatabases = 32;

constexpr std::string_view kAddGeneration =
    "INSERT INTO generations SELECT ?, name, 0, 0, 0, 0, 0, x'' FROM accumulators";

absl::Status SealGenerations(Database& database) {
  int64_t sum = 0;
  TR_RETURN_IF_ERROR(
      database.Query("SELECT token, closed, held FROM generations", {}, [&](Database::Row row) {
        sum += Checksum(row.Bytes(0), row.Integer(1), row.Integer(2));
        return absl::OkStatus();
      }));
  return database.Run("UPDATE accumulators SET generations_checksum = ?", {sum});
}

absl::Status FillFolder(const std::filesystem::path& folder,
                        absl::FunctionRef<absl::Status(Database&)> fill) {
  TR_ASSIGN_OR_RETURN(Database database, MakeDatabase(folder / kDatabaseFile));
  TR_RETURN_IF_ERROR(fill(database));
  TR_RETURN_IF_ERROR(WriteCount(folder / kCommitsFile, 0));
  return SyncFolder(folder);
}

absl::StatusOr<int64_t> CommitsIn(Database& database) {
  int64_t commits = -1;
  TR_RETURN_IF_ERROR(database.Query("SELECT commits FROM accumulators", {}, [&](Database::Row row) {
    commits = row.Integer(0);
    return absl::OkStatus();
  }));
  return commits;
}

absl::Status ChangesLost(int64_t found, int64_t acknowledged) {
  return absl::DataLossError(
      absl::StrFormat("its database holds %d changes, but %d were acknowledged",
                      std::max<int64_t>(found, 0), acknowledged));
}

// Adds to `checksum` that of the row in `tensors`.
absl::Status SaveTensor(Database& database, const Batch& batch, int64_t position,
                        cpu::ThreadPool& pool, int64_t& checksum) {
  const running::Step& step = batch.steps()[position];
  const running::Tally tally = batch.logs() ? running::Tally{step.to.header} : step.to;
  const std::string header(EncodeState({.header = tally.header, .weight = tally.exact_weight}));
  checksum += Checksum(position, batch.key(position), header, tally);
  TR_RETURN_IF_ERROR(
      database.Run("INSERT INTO tensors VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                   "header = excluded.header, form = excluded.form, count = excluded.count, "
                   "weight = excluded.weight",
                   {batch.token(), position, Blob{batch.key(position)}, Blob{header},
                    static_cast<int64_t>(tally.form), tally.count, tally.weight}));
  if (tally.form == running::Form::kEmpty) return absl::OkStatus();

  const int64_t outputs = tally.header.outputs();
  std::string data;
  const int64_t most = ChunkOutputs(tally.bytes_per_output());
  for (int64_t first = 0; first < outputs; first += most) {
    const int64_t count = std::min(most, outputs - first);
    TR_RETURN_IF_ERROR(step.Preview(first, count, data, pool));
    TR_RETURN_IF_ERROR(
        database.Run("INSERT INTO chunks VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                     "checksum = excluded.checksum, data = excluded.data",
                     {batch.token(), position, first, Checksum(data), Blob{data}}));
  }
  return absl::OkStatus();
}

absl::Status SaveTensors(Database& database, const Batch& batch, cpu::ThreadPool& pool) {
  const Generation& generation = batch.generation();
  const std::string& form =
      generation.members.empty() ? batch.contributions()[0]->form : generation.form;
  int64_t checksum = Checksum(form);
  for (int64_t position = 0; position < std::ssize(batch.steps()); ++position)
    TR_RETURN_IF_ERROR(SaveTensor(database, batch, position, pool, checksum));
  TR_RETURN_IF_ERROR(database.Run("DELETE FROM kept WHERE generation = ?", {batch.token()}));
  return database.Run(
      "UPDATE generations SET tensors_checksum = ?, form = ?, kept_checksum = 0 WHERE token = ?",
      {checksum, Blob{form}, batch.token()});
}

absl::Status SaveContributions(Database& database, const Batch& batch) {
  int64_t of_ids = 0;
  int64_t of_files = 0;
  int64_t position = std::ssize(batch.generation().kept);
  for (const Contribution* contribution : batch.contributions()) {
    of_ids += Checksum(contribution->id, contribution->digest, contribution->weight);
    TR_RETURN_IF_ERROR(database.Run(
        "INSERT INTO contributions VALUES (?, ?, ?, ?)",
        {batch.token(), Blob{contribution->id},
         Blob{Bytes(&contribution->digest, sizeof contribution->digest)}, contribution->weight}));
    if (!batch.logs()) continue;
    const Kept& kept = *contribution->kept;
    of_files += Checksum(position, kept);
    TR_RETURN_IF_ERROR(
        database.Run("INSERT INTO kept VALUES (?, ?, ?, ?, ?, ?, ?)",
                     {batch.token(), position++, kept.path().filename().native(), kept.bytes(),
                      kept.weight, kept.scale, static_cast<int64_t>(kept.checksum)}));
  }
  return database.Run(
      "UPDATE generations SET contributions_checksum = contributions_checksum + ?, "
      "kept_checksum = kept_checksum + ? WHERE token = ?",
      {of_ids, of_files, batch.token()});
}

}  // namespace

absl::Status Disk::Report(absl::Status status) {
  const absl::MutexLock lock(mutex_);
  if (!status.ok()) failure_ = status;
  return status;
}

absl::Status Disk::TakeFailure() {
  const absl::MutexLock lock(mutex_);
  return std::exchange(failure_, absl::OkStatus());
}

absl::Status Store::Make(const std::filesystem::path& folder, const Definition& definition,
                         std::string_view token) {
  Database::Value expiry = nullptr;
  if (definition.expire_time != absl::InfiniteFuture())
    expiry = absl::ToUnixMicros(definition.expire_time);
  return FillFolder(folder, [&](Database& database) {
    return database.Transact([&] {
      TR_RETURN_IF_ERROR(
          database.Run("INSERT INTO accumulators VALUES (?, ?, ?, ?, ?, ?, 0, 0, ?)",
                       {definition.name, Blob{definition.reduction},
                        absl::ToUnixMicros(definition.create_time), expiry, Checksum(definition),
                        int64_t{definition.allow_non_finite}, Blob{definition.options}}));
      TR_RETURN_IF_ERROR(database.Run(kAddGeneration, {token}));
      return SealGenerations(database);
    });
  });
}

absl::Status Store::Migrate(const std::filesystem::path& folder, const std::string& old_file,
                            std::string_view name) {
  return FillFolder(folder, [&](Database& database) {
    TR_RETURN_IF_ERROR(CopyFromVersion1(old_file, name, database));
    return SealGenerations(database);
  });
}

absl::StatusOr<Contents> Store::Load() {
  const absl::MutexLock lock(mutex_);
  TR_ASSIGN_OR_RETURN(const int64_t acknowledged, ReadCount(folder_ / kCommitsFile));
  TR_ASSIGN_OR_RETURN(Database database, OpenDatabase(folder_ / kDatabaseFile));
  TR_ASSIGN_OR_RETURN(commits_, CommitsIn(database));
  if (commits_ < acknowledged) return ChangesLost(commits_, acknowledged);
  TR_ASSIGN_OR_RETURN(Contents contents, LoadContents(database, folder_, disk_.quota));
  database.Trust();
  if (commits_ > acknowledged) {
    // A killed server may have left a commit unsynced, and retries will now be told that it
    // counted. This syncs the log before anything else, so a full disk may fail the rest.
    database.Run("PRAGMA wal_checkpoint(TRUNCATE)").IgnoreError();
    disk_.Report(WriteCount(folder_ / kCommitsFile, commits_)).IgnoreError();
  }
  RemoveUnlisted(contents);
  return contents;
}

// A server that was killed leaves those that it was writing, or was about to remove.
void Store::RemoveUnlisted(const Contents& contents) const {
  std::set<std::filesystem::path> listed;
  const auto list = [&](const Generation& generation) {
    for (const std::shared_ptr<Kept>& kept : generation.kept) listed.insert(kept->path());
  };
  list(contents.current);
  std::ranges::for_each(contents.closed, list);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error); !error && entry != end(entry);
       entry.increment(error)) {
    if (entry->path().extension() == Kept::kSuffix && !listed.contains(entry->path()))
      std::filesystem::remove(entry->path(), error);
  }
}

absl::Status Store::Save(const Batch& batch, cpu::ThreadPool& pool) {
  absl::Status status = Write([&](Database& database) {
    if (!batch.logs() || batch.generation().members.empty())
      TR_RETURN_IF_ERROR(SaveTensors(database, batch, pool));
    return SaveContributions(database, batch);
  });
  const absl::MutexLock lock(mutex_);
  if (batch.logs()) {
    for (const Contribution* contribution : batch.contributions())
      contribution->kept->listed = status.ok() || in_doubt_;
  } else if (status.ok()) {
    for (const std::shared_ptr<Kept>& kept : batch.generation().kept) kept->listed = false;
  }
  return status;
}

absl::Status Store::Reset(std::string_view next_token, std::string_view kept, bool held) {
  return Write([&](Database& database) {
    TR_RETURN_IF_ERROR(database.Run("DELETE FROM generations WHERE closed AND token != ?", {kept}));
    TR_RETURN_IF_ERROR(database.Run("UPDATE generations SET closed = 2 WHERE closed"));
    TR_RETURN_IF_ERROR(database.Run("UPDATE generations SET closed = 1, held = ? WHERE NOT closed",
                                    {int64_t{held}}));
    TR_RETURN_IF_ERROR(database.Run(kAddGeneration, {next_token}));
    return SealGenerations(database);
  });
}

absl::Status Store::Release(std::string_view token) {
  return Write([&](Database& database) {
    TR_RETURN_IF_ERROR(database.Run("UPDATE generations SET held = 0 WHERE token = ?", {token}));
    return SealGenerations(database);
  });
}

absl::Status Store::Remove(absl::FunctionRef<absl::Status()> erase) {
  const absl::MutexLock lock(mutex_);
  Close();
  return erase();
}

void Store::CloseIfIdle() {
  if (!mutex_.try_lock()) return;
  // Opening it again would bring a doubtful commit into effect, on disk alone.
  if (std::exchange(idle_, true) && !in_doubt_) Close();
  mutex_.unlock();
}

absl::Status Store::Open() {
  // An open database would take changes even after its files were deleted.
  TR_RETURN_IF_ERROR(ReadCount(folder_ / kCommitsFile).status());
  if (database_) return absl::OkStatus();
  TR_ASSIGN_OR_RETURN(Database database, OpenDatabase(folder_ / kDatabaseFile));
  TR_ASSIGN_OR_RETURN(const int64_t found, CommitsIn(database));
  if (found != commits_) return ChangesLost(found, commits_);
  database.Trust();
  database_ = std::move(database);
  ++disk_.open_databases;
  return absl::OkStatus();
}

void Store::Close() {
  if (database_) --disk_.open_databases;
  database_.reset();
}

absl::Status Store::Write(absl::FunctionRef<absl::Status(Database&)> work) {
  const absl::MutexLock lock(mutex_);
  idle_ = false;
  absl::Status status = Open();
  if (status.ok()) {
    status = database_->Transact([&] {
      TR_RETURN_IF_ERROR(work(*database_));
      return database_->Run("UPDATE accumulators SET commits = ?", {commits_ + 1});
    });
    // A commit overwrites what a failed one left in the log. So does emptying the log, which also
    // gives back the disk that the attempt filled.
    const bool clean = status.ok() || database_->Run("PRAGMA wal_checkpoint(TRUNCATE)").ok();
    in_doubt_ = !clean && (in_doubt_ || absl::IsUnknown(status));
    if (!in_doubt_ && disk_.open_databases > kMaxOpenDatabases) Close();
  }
  if (status.ok()) {
    // The change stands even if this fails, and the next one's number covers it.
    disk_.Report(WriteCount(folder_ / kCommitsFile, ++commits_)).IgnoreError();
    return status;
  }
  const char* const effect =
      in_doubt_ ? "and a restart may yet bring the change into effect, so repeat the call"
                : "so nothing changed";
  return disk_.Report(
      {in_doubt_ || absl::IsUnknown(status) ? absl::StatusCode::kUnavailable : status.code(),
       absl::StrFormat("can't write to --state-dir, %s: %s", effect, status.message())});
}

}  // namespace tensorreduce::accumulators
