// The parts of a request, as the types that jobs take. This checks enum numbers, tensors and their
// limits; whether the parts make sense together is for the jobs to say.

#ifndef TENSORREDUCE_SERVER_REQUEST_H_
#define TENSORREDUCE_SERVER_REQUEST_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/reduce_job.h"
#include "kernels/reduction.h"
#include "server/limits.h"
#include "tensor/tensor.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {

// Without the storage before and after the view. `field` is its path in the request.
absl::StatusOr<Tensor> ReadTensor(const v1::Tensor& message, std::string_view field,
                                  const Limits& limits);
absl::StatusOr<Reduction> ReadReduction(const v1::Reduction& message);
absl::StatusOr<ReduceOptions> ReadReduceOptions(const v1::ReduceRequest& request,
                                                const Limits& limits);
absl::StatusOr<Scan> ReadScan(const v1::ScanRequest& request);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_SERVER_REQUEST_H_
