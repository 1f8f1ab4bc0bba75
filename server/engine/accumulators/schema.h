// The databases of a --state-dir. docs/accumulators.md describes their tables.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_SCHEMA_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_SCHEMA_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/engine/accumulators/database.h"

namespace tensorreduce::accumulators {

// The outputs in a row of `chunks`, which holds their cells and then any spills of their blocks.
// For cells of any size it is a power of two, so rows keep their first outputs as sketches grow.
constexpr int64_t ChunkOutputs(int cell_bytes) {
  return std::min<int64_t>(1 << 17, std::bit_floor((8U << 20) / std::max(cell_bytes, 1)));
}

inline constexpr int64_t kSchemaVersion = 2;

// DATA_LOSS if the file is not one of ours, and INVALID_ARGUMENT if it is too new.
absl::StatusOr<int64_t> VersionOf(Database& database);
// Marks a new database as ours, of kSchemaVersion.
absl::Status SetVersion(Database& database);

// The database of one accumulator. A new one has its tables, and no rows.
absl::StatusOr<Database> MakeDatabase(const std::string& path);
absl::StatusOr<Database> OpenDatabase(const std::string& path);

// Version 1 kept no count of its commits, so this looks for those that SQLite passes over.
absl::Status CheckLogOfVersion1(const std::string& path, Database& database);
// Gives a new database the rows that accumulator `name` has in a file of version 1, which held all
// accumulators. Their checksums come along unchecked, so damage is found when they are loaded.
absl::Status CopyFromVersion1(const std::string& path, std::string_view name, Database& database);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_SCHEMA_H_
