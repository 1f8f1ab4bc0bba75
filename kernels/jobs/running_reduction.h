// A reduction whose pieces share outputs, or don't complete them in order.

#ifndef TENSORREDUCE_KERNELS_JOBS_RUNNING_REDUCTION_H_
#define TENSORREDUCE_KERNELS_JOBS_RUNNING_REDUCTION_H_

#include <memory>

#include "kernels/jobs/piece_work.h"
#include "kernels/jobs/reduce_job.h"

namespace tensorreduce {

// `backend` must outlive the work.
std::unique_ptr<PieceWork> MakeRunningReduction(ReduceJob job, const Pieces& pieces,
                                                Allocator& backend);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_RUNNING_REDUCTION_H_
