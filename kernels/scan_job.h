// A validated scan, ready to run on any backend.

#ifndef TENSORREDUCE_KERNELS_SCAN_JOB_H_
#define TENSORREDUCE_KERNELS_SCAN_JOB_H_

#include <cstddef>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/backend.h"
#include "kernels/outcome.h"
#include "kernels/reduction.h"
#include "kernels/scan_plan.h"
#include "tensor/view.h"

namespace tensorreduce {

class ScanJob {
 public:
  // Messages name the fields of ScanRequest. The caller checks size() against its limits.
  static absl::StatusOr<ScanJob> Create(const View& input, const Scan& scan);

  OutcomeSize size() const;
  DType output_dtype() const { return output_dtype_; }

  // The plan that Run executes; the input must not be empty. Without an out_dtype it writes the
  // finished output.
  ScanPlan MakePlan(const Machine& machine) const;

  // `input` is the view's buffer, in the backend's memory.
  absl::StatusOr<Outcome> Run(Lease& lease, const std::byte* input) const;

 private:
  ScanJob(View input, const Scan& scan, int dim, DType output_dtype)
      : input_(std::move(input)), scan_(scan), dim_(dim), output_dtype_(output_dtype) {}

  View input_;
  Scan scan_;
  int dim_;
  DType output_dtype_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_SCAN_JOB_H_
