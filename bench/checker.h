// Checks a sample of a case's outputs, the first and last among them, in the backend's memory.

#ifndef TENSORREDUCE_BENCH_CHECKER_H_
#define TENSORREDUCE_BENCH_CHECKER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "bench/cases.h"
#include "bench/data.h"
#include "bench/oracle.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce::bench {

class Checker {
 public:
  // Computes the right values, which is the slow part. `tolerance_scale` widens the error bounds.
  Checker(const Case& spec, const RandomData& data, DType output_dtype, double tolerance_scale);

  // Makes every sampled output wrong, so that one left unwritten fails.
  absl::Status Poison(Lease& lease, std::byte* output) const;
  // DATA_LOSS, naming the first wrong output, if any is.
  absl::Status Check(Lease& lease, const std::byte* output) const;

 private:
  DType dtype_;
  double tolerance_scale_;
  // The sample is runs of `run_length_` consecutive outputs, so that it takes few transfers.
  int64_t run_length_;
  std::vector<int64_t> outputs_;
  std::vector<Expectation> expectations_;
};

}  // namespace tensorreduce::bench

#endif  // TENSORREDUCE_BENCH_CHECKER_H_
