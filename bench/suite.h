// Times and checks cases on one contender, and prints a TSV row for each.

#ifndef TENSORREDUCE_BENCH_SUITE_H_
#define TENSORREDUCE_BENCH_SUITE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "bench/cases.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce::bench {

// A call may use this much after its output.
inline constexpr int64_t kSpareOutputBytes = 256;

// A contender's way to run one case.
struct Call {
  // Starts every pass, from the base tensor's buffer to a row-major output.
  std::function<absl::Status(const std::byte* input, std::byte* output)> launch;
  std::function<absl::Status()> wait;
  DType output_dtype;
  std::optional<int> launches;
  std::string plan;
  // Above 1 for a peer, which doesn't promise our accuracy.
  double tolerance_scale = 1;
};

using Contender = std::function<absl::StatusOr<Call>(const Case&, Backend&, Lease&)>;

struct SuiteOptions {
  double batch_seconds = 0.01;
  int64_t roof_mebibytes = 1024;
};

struct SuiteResult {
  // Cases that gave a wrong result or didn't run.
  int failures = 0;
  // The case that broke the device, after which this process could run no more.
  std::optional<int> fatal_case;
};

inline constexpr char kHeader[] = "name\tgbs\troof_percent\tmicroseconds\tlaunches\tcheck\tplan";

// Prints the roof, the cases and their geometric means under the columns of kHeader, flushing each
// line. Fails only if the roof can't be measured.
absl::StatusOr<SuiteResult> RunSuite(absl::Span<const NamedCase> cases, const Contender& contender,
                                     Backend& backend, const SuiteOptions& options,
                                     std::ostream& out);

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_SUITE_H_
