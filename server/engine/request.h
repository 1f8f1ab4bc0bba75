// The parts of a request, as the types that jobs take. This checks enum numbers;
// whether the parts make sense together is for the jobs to say.

#ifndef TENSORREDUCE_SERVER_ENGINE_REQUEST_H_
#define TENSORREDUCE_SERVER_ENGINE_REQUEST_H_

#include "absl/status/statusor.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/ops/reduction.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

absl::StatusOr<Reduction> ReadReduction(const v1::Reduction& message);
Placement ReadPlacement(const v1::Placement& message);
// All but the accumulator's view.
ReduceOptions ReadReduceOptions(const v1::ReduceRequest& request);
absl::StatusOr<Scan> ReadScan(const v1::ScanRequest& request);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_ENGINE_REQUEST_H_
