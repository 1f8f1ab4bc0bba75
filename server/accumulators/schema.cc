#include "server/accumulators/schema.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

// "TRAC".
constexpr int64_t kApplicationId = 0x54524143;
constexpr int64_t kVersion = 1;

constexpr char kTables[] = R"sql(
CREATE TABLE accumulators (
  name TEXT PRIMARY KEY NOT NULL,
  reduction BLOB NOT NULL,
  create_micros INTEGER NOT NULL,
  expire_micros INTEGER,
  checksum INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE generations (
  token TEXT PRIMARY KEY NOT NULL,
  accumulator TEXT NOT NULL REFERENCES accumulators ON DELETE CASCADE,
  closed INTEGER NOT NULL,
  contributions_checksum INTEGER NOT NULL,
  tensors_checksum INTEGER NOT NULL,
  UNIQUE (accumulator, closed)
) STRICT, WITHOUT ROWID;

CREATE TABLE contributions (
  generation TEXT NOT NULL REFERENCES generations ON DELETE CASCADE,
  id BLOB NOT NULL,
  digest BLOB NOT NULL,
  PRIMARY KEY (generation, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE tensors (
  generation TEXT NOT NULL REFERENCES generations ON DELETE CASCADE,
  position INTEGER NOT NULL,
  key BLOB NOT NULL,
  header BLOB NOT NULL,
  form INTEGER NOT NULL,
  count INTEGER NOT NULL,
  weight REAL NOT NULL,
  PRIMARY KEY (generation, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE chunks (
  generation TEXT NOT NULL REFERENCES generations ON DELETE CASCADE,
  position INTEGER NOT NULL,
  first_output INTEGER NOT NULL,
  checksum INTEGER NOT NULL,
  data BLOB NOT NULL,
  PRIMARY KEY (generation, position, first_output)
) STRICT;
)sql";

// A commit is one synced append to the log. Deleting a state doesn't overwrite it, so that it can
// be done on a nearly full disk, and nothing is written outside the folder.
constexpr char kSettings[] = R"sql(
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA journal_size_limit = 67108864;
PRAGMA secure_delete = OFF;
PRAGMA temp_store = MEMORY;
PRAGMA foreign_keys = ON;
)sql";

// So that it outlasts a power cut, as the commits within it do.
absl::Status MakeFolder(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) return absl::OkStatus();
  TR_RETURN_IF_ERROR(MakeFolder(path.parent_path()));
  std::filesystem::create_directory(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "can't make the folder");
  const int parent = open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (parent >= 0) {
    fsync(parent);
    close(parent);
  }
  return absl::OkStatus();
}

// Whether the database is new.
absl::StatusOr<bool> CheckVersion(Database& database) {
  bool is_new = false;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version",
      {}, [&](Database::Row row) {
        is_new = row.Integer(0) == 0 && row.Integer(2) == 0;
        if (is_new) return absl::OkStatus();
        if (row.Integer(0) != kApplicationId) {
          return absl::InvalidArgumentError(
              absl::StrFormat("%s belongs to another program", kDatabaseFile));
        }
        if (row.Integer(1) == kVersion) return absl::OkStatus();
        return absl::InvalidArgumentError(absl::StrFormat(
            "%s has schema version %d, and this server reads version %d; use a newer server",
            kDatabaseFile, row.Integer(1), kVersion));
      }));
  return is_new;
}

absl::Status Prepare(Database& database) {
  // The lock that the first transaction takes is then held until the process ends, however it ends.
  TR_RETURN_IF_ERROR(database.RunScript("PRAGMA locking_mode = EXCLUSIVE"));
  TR_ASSIGN_OR_RETURN(const bool is_new, CheckVersion(database));
  TR_RETURN_IF_ERROR(database.RunScript(kSettings));
  // A killed server may have left a commit unsynced, and retries will now be told that it counted.
  // This syncs the log before anything else, so a full disk may fail the rest.
  database.Run("PRAGMA wal_checkpoint(TRUNCATE)").IgnoreError();
  return database.Transact([&] {
    if (!is_new) return absl::OkStatus();
    return database.RunScript(
        absl::StrFormat("%s PRAGMA application_id = %d; PRAGMA user_version = %d;", kTables,
                        kApplicationId, kVersion));
  });
}

}  // namespace

absl::StatusOr<Database> OpenDatabase(const std::string& folder) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), "can't find the folder");
  TR_RETURN_IF_ERROR(MakeFolder(path));
  TR_ASSIGN_OR_RETURN(Database database, Database::Open(path / kDatabaseFile));
  const absl::Status status = Prepare(database);
  if (absl::IsFailedPrecondition(status))
    return absl::FailedPreconditionError("another server is using it; give each its own folder");
  TR_RETURN_IF_ERROR(status);
  return database;
}

}  // namespace tensorreduce::accumulators
