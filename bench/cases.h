// The benchmark's case files, in the format of docs/benchmarks.md.

#ifndef TENSORREDUCE_BENCH_CASES_H_
#define TENSORREDUCE_BENCH_CASES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/ops/op.h"
#include "tensor/view.h"

namespace tensorreduce::bench {

struct Case {
  Op op;
  bool scan;
  Function pre;
  // Not empty.
  View view;
  // Ascending and within the view's rank. A scan has exactly one.
  std::vector<int> dims;
  // These three are for a float sum alone.
  Function post = Function::kNone;
  std::optional<DType> out_dtype;
  // The result joins a row-major accumulator of PriorAt.
  bool prior = false;
  // The other statistics of `reducectl stats` are computed too, over the same dims.
  bool with_stats = false;
};

inline double PriorAt(int64_t output) { return static_cast<double>(output % 61 + 1); }

struct NamedCase {
  // Escaped, so safe to print.
  std::string name;
  absl::StatusOr<Case> spec;
};

// One entry for each row; a wrong row holds its error, so that the others can still run. Only a
// wrong header fails the whole file. `shrink` divides the first of each base shape's largest dims.
absl::StatusOr<std::vector<NamedCase>> ParseCases(std::string_view tsv, int64_t shrink = 1);

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_CASES_H_
