// A validated scan, ready to run on any backend.

#ifndef TENSORREDUCE_KERNELS_JOBS_SCAN_JOB_H_
#define TENSORREDUCE_KERNELS_JOBS_SCAN_JOB_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/ops/reduction.h"
#include "kernels/plan/scan_plan.h"
#include "kernels/runtime/backend.h"
#include "kernels/state/outcome.h"
#include "tensor/view.h"

namespace tensorreduce {

class ScanJob {
 public:
  // Messages name the fields of ScanRequest. The caller checks size() against its limits.
  static absl::StatusOr<ScanJob> Create(const View& input, const Scan& scan);

  const View& input() const { return input_; }
  int dim() const { return dim_; }
  bool reverse() const { return scan_.reverse; }
  ReducerSpec spec() const;
  OutcomeSize size() const;
  DType output_dtype() const { return output_dtype_; }
  // What the plan writes.
  DType computed_dtype() const { return computed_dtype_; }

  // The same scan of a part of the input. Messages number its outputs from `first_output`.
  ScanJob Over(const View& part, int64_t first_output) const;

  // The plan that Run executes; the input must not be empty. Without an out_dtype it writes the
  // finished output.
  ScanPlan MakePlan(const Machine& machine) const;

  // `input` is the view's buffer, in the backend's memory.
  absl::StatusOr<Outcome> Run(Lease& lease, const std::byte* input,
                              const ScanCarry& carry = {}) const;
  // As ReduceJob::RunInto.
  absl::Status RunInto(Lease& lease, const ScanPlan& plan, const std::byte* input,
                       std::byte* results) const;

 private:
  ScanJob(View input, const Scan& scan, int dim, DType output_dtype);

  // Results reach another dtype as any reduction's do: each is the sum or the max of itself alone.
  ReduceJob Conversion() const;
  // Runs `plan` into `results`. With none, it returns memory of the lease that holds them.
  absl::StatusOr<const std::byte*> Launch(Lease& lease, const ScanPlan& plan,
                                          const std::byte* input, ScanCarry carry,
                                          std::byte* results) const;

  View input_;
  Scan scan_;
  int dim_;
  DType output_dtype_;
  DType computed_dtype_;
  // An integer can be too large for what the plan writes.
  bool can_overflow_ = false;
  int64_t first_output_ = 0;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_SCAN_JOB_H_
