// Reads accumulators back from their database.

#ifndef TENSORREDUCE_SERVER_ACCUMULATORS_LOAD_H_
#define TENSORREDUCE_SERVER_ACCUMULATORS_LOAD_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/accumulators/database.h"
#include "server/accumulators/store.h"

namespace tensorreduce::accumulators {

// DATA_LOSS, naming the accumulator, if one is damaged.
absl::StatusOr<std::vector<Contents>> LoadUnexpired(Database& database, absl::Time now);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ACCUMULATORS_LOAD_H_
