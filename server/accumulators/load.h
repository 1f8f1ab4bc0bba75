// Reads an accumulator back from its database.

#ifndef TENSORREDUCE_SERVER_ACCUMULATORS_LOAD_H_
#define TENSORREDUCE_SERVER_ACCUMULATORS_LOAD_H_

#include "absl/status/statusor.h"
#include "server/accumulators/database.h"
#include "server/accumulators/store.h"

namespace tensorreduce::accumulators {

// DATA_LOSS if it is damaged.
absl::StatusOr<Contents> LoadContents(Database& database);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ACCUMULATORS_LOAD_H_
