// Reads an accumulator back from its database.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_LOAD_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_LOAD_H_

#include "absl/status/statusor.h"
#include "server/engine/accumulators/database.h"
#include "server/engine/accumulators/store.h"

namespace tensorreduce::accumulators {

// DATA_LOSS if it is damaged. The files that it lists are in `folder`, and count against `quota`.
absl::StatusOr<Contents> LoadContents(Database& database, const std::filesystem::path& folder,
                                      Quota& quota);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_LOAD_H_
