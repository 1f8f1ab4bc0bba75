// The results of a generation, from its cells or from its files. The caller keeps it from changing.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_RESULTS_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_RESULTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/engine/accumulators/read_kept.h"
#include "server/engine/accumulators/rules.h"

namespace tensorreduce::accumulators {

// That of one reduction of one key.
struct Result {
  std::string key;
  StateHeader header;
  // The output's.
  DType dtype;
  // The elements behind each output.
  int64_t count = 0;
  int64_t spill_bytes = 0;
  Outcome outcome;
};

// In order of key, and for each key in the order of the reductions. They have no outcomes yet.
std::vector<Result> DescribeResults(const Generation& generation, const Rules& rules);

// These two give those their outcomes.
absl::Status ReadCells(const Generation& generation, const Rules& rules, Wanted wanted,
                       cpu::ThreadPool& pool, std::vector<Result>& results);
absl::Status ReadFiles(const KeptList& files, const std::vector<KeptTensor>& tensors,
                       const Rules& rules, cpu::ThreadPool& pool, std::vector<Result>& results);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_RESULTS_H_
