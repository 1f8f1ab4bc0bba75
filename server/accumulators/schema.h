// The database of a --state-dir. docs/accumulators.md describes its tables.

#ifndef TENSORREDUCE_SERVER_ACCUMULATORS_SCHEMA_H_
#define TENSORREDUCE_SERVER_ACCUMULATORS_SCHEMA_H_

#include <string>

#include "absl/status/statusor.h"
#include "server/accumulators/database.h"

namespace tensorreduce::accumulators {

inline constexpr char kDatabaseFile[] = "accumulators.sqlite";

// Makes the folder and the database if they are missing. Refuses a file that another server holds,
// that is not such a database or that has a newer schema, and leaves it as it is.
absl::StatusOr<Database> OpenDatabase(const std::string& folder);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ACCUMULATORS_SCHEMA_H_
