// What the files of a generation's contributions come to.

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_READ_KEPT_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_READ_KEPT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/accumulators/generation.h"

namespace tensorreduce::accumulators {

// What a file holds under one key.
struct KeptTensor {
  std::string key;
  View view;
  int64_t at;
};

// Of a generation whose members are elementwise.
std::vector<KeptTensor> TensorsInFiles(const Generation& generation);

// Joins them to the cells that were loaded.
absl::Status Replay(Generation& generation, cpu::ThreadPool& pool);

// Reduces each tensor across the files. `reductions_for` gives those that apply to a dtype. The
// order of the files doesn't matter.
absl::StatusOr<std::vector<Tensor>> ReduceKept(
    KeptList files, const std::vector<KeptTensor>& tensors,
    absl::FunctionRef<std::vector<Reduction>(DType)> reductions_for, bool whole,
    cpu::ThreadPool& pool);

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_READ_KEPT_H_
