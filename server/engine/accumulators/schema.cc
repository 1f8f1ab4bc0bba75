#include "server/engine/accumulators/schema.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

// "TRAC".
constexpr int64_t kApplicationId = 0x54524143;

constexpr char kTables[] = R"sql(
CREATE TABLE accumulators (
  name TEXT PRIMARY KEY NOT NULL,
  reduction BLOB NOT NULL,
  create_micros INTEGER NOT NULL,
  expire_micros INTEGER,
  checksum INTEGER NOT NULL,
  allow_non_finite INTEGER NOT NULL,
  generations_checksum INTEGER NOT NULL,
  commits INTEGER NOT NULL,
  options BLOB NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE generations (
  token TEXT PRIMARY KEY NOT NULL,
  accumulator TEXT NOT NULL REFERENCES accumulators ON DELETE CASCADE,
  closed INTEGER NOT NULL,
  contributions_checksum INTEGER NOT NULL,
  tensors_checksum INTEGER NOT NULL,
  held INTEGER NOT NULL,
  kept_checksum INTEGER NOT NULL,
  form BLOB NOT NULL,
  UNIQUE (accumulator, closed)
) STRICT, WITHOUT ROWID;

CREATE TABLE contributions (
  generation TEXT NOT NULL REFERENCES generations ON DELETE CASCADE,
  id BLOB NOT NULL,
  digest BLOB NOT NULL,
  weight REAL,
  PRIMARY KEY (generation, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE kept (
  generation TEXT NOT NULL REFERENCES generations ON DELETE CASCADE,
  position INTEGER NOT NULL,
  file TEXT NOT NULL,
  bytes INTEGER NOT NULL,
  weight REAL NOT NULL,
  scale REAL NOT NULL,
  checksum INTEGER NOT NULL,
  PRIMARY KEY (generation, position)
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

// A commit is one synced append to the log, and nothing is written outside the folder. With an
// exclusive lock the log needs no shared memory, so a full disk doesn't keep it from being read.
constexpr char kSettings[] = R"sql(
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA journal_size_limit = 67108864;
PRAGMA secure_delete = OFF;
PRAGMA temp_store = MEMORY;
PRAGMA foreign_keys = ON;
)sql";

}  // namespace

absl::StatusOr<int64_t> VersionOf(Database& database) {
  TR_RETURN_IF_ERROR(database.RunScript("PRAGMA locking_mode = EXCLUSIVE"));
  int64_t version = 0;
  TR_RETURN_IF_ERROR(database.Query(
      "SELECT application_id, user_version FROM pragma_application_id, pragma_user_version", {},
      [&](Database::Row row) {
        if (row.Integer(0) != kApplicationId)
          return absl::DataLossError("the database is damaged, or belongs to another program");
        version = row.Integer(1);
        if (version >= 1 && version <= kSchemaVersion) return absl::OkStatus();
        return absl::InvalidArgumentError(absl::StrFormat(
            "the database has schema version %d, and this server reads 1 to %d; use a newer server",
            version, kSchemaVersion));
      }));
  return version;
}

absl::Status SetVersion(Database& database) {
  return database.RunScript(absl::StrFormat("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                            kApplicationId, kSchemaVersion));
}

absl::StatusOr<Database> MakeDatabase(const std::string& path) {
  TR_ASSIGN_OR_RETURN(Database database, Database::Open(path, /*make=*/true));
  TR_RETURN_IF_ERROR(database.RunScript(kSettings));
  TR_RETURN_IF_ERROR(database.Transact([&] {
    TR_RETURN_IF_ERROR(database.RunScript(kTables));
    return SetVersion(database);
  }));
  return database;
}

absl::StatusOr<Database> OpenDatabase(const std::string& path) {
  TR_ASSIGN_OR_RETURN(Database database, Database::Open(path));
  TR_RETURN_IF_ERROR(VersionOf(database).status());
  TR_RETURN_IF_ERROR(database.RunScript(kSettings));
  return database;
}

absl::Status CheckLogOfVersion1(const std::string& path, Database& database) {
  int64_t frames = 0;
  TR_RETURN_IF_ERROR(database.Query("PRAGMA wal_checkpoint(NOOP)", {}, [&](Database::Row row) {
    frames = std::max<int64_t>(row.Integer(1), 0);
    return absl::OkStatus();
  }));
  // In SQLite's log, a frame of this turn has the header's two salts, and one that ends a commit
  // has a size. Each has a header of six words, and then a page.
  std::ifstream log(path + "-wal", std::ios::binary);
  std::array<uint32_t, 8> header{};
  std::array<uint32_t, 6> frame{};
  log.read(reinterpret_cast<char*>(&header), sizeof header);
  const int64_t frame_bytes = int64_t{sizeof frame} + be32toh(header[2]);
  int dropped = 0;
  while (log.seekg(int64_t{sizeof header} + frames++ * frame_bytes)
             .read(reinterpret_cast<char*>(&frame), sizeof frame)) {
    if (frame[1] != 0 && frame[2] == header[4] && frame[3] == header[5]) ++dropped;
  }
  // The last may have been cut off as it was written.
  if (dropped <= 1) return absl::OkStatus();
  return absl::DataLossError(absl::StrFormat(
      "its log is damaged, with %d changes beyond that point; restore the folder from a backup",
      dropped));
}

absl::Status CopyFromVersion1(const std::string& path, std::string_view name, Database& database) {
  TR_RETURN_IF_ERROR(database.Run("ATTACH ? AS old", {path}));
  // Outside a transaction of ours, which would lock the old file for writing too.
  TR_RETURN_IF_ERROR(database.Run(
      "INSERT INTO main.accumulators SELECT *, 0, 0, 0, x'' FROM old.accumulators WHERE name = ?",
      {name}));
  TR_RETURN_IF_ERROR(database.Run(
      "INSERT INTO main.generations SELECT *, 0, 0, x'' FROM old.generations WHERE accumulator = ?",
      {name}));
  for (const auto& [table, more] :
       {std::pair{"contributions", ", NULL"}, {"tensors", ""}, {"chunks", ""}}) {
    TR_RETURN_IF_ERROR(database.Run(
        absl::StrFormat("INSERT INTO main.%1$s SELECT *%2$s FROM old.%1$s WHERE generation IN "
                        "(SELECT token FROM main.generations)",
                        table, more)));
  }
  return database.Run("DETACH old");
}

}  // namespace tensorreduce::accumulators
