// The sums that a backend's cells could not take exactly, recounted and kept on the host.
//
//   TR_ASSIGN_OR_RETURN(joining.doubts, ReserveDoubts(lease, plan));
//   TR_RETURN_IF_ERROR(lease.Join(plan, input, joining));
//   TR_RETURN_IF_ERROR(leftovers.Collect(lease, plan, input, joining.doubts, header, place));

#ifndef TENSORREDUCE_KERNELS_JOBS_LEFTOVERS_H_
#define TENSORREDUCE_KERNELS_JOBS_LEFTOVERS_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/plan/plan.h"
#include "kernels/runtime/backend.h"
#include "kernels/state/host_work.h"
#include "kernels/state/state.h"

namespace tensorreduce {

// Room for every output of the plan, from Lease::Reserve.
absl::StatusOr<Doubts> ReserveDoubts(Lease& lease, const Plan& plan);

struct Leftovers {
  // `place` gives the output of `header` that a position of the plan stands for. It overwrites the
  // lease's output.
  absl::Status Collect(Lease& lease, const Plan& plan, const std::byte* input, Doubts doubts,
                       const StateHeader& header, absl::FunctionRef<int64_t(int64_t)> place);

  HostWork host;
  Spills sums;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_LEFTOVERS_H_
