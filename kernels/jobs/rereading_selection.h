// Quantiles and trimmed means of an input that can be read as often as is needed, in bounded
// memory.
//
// It goes through the outputs a slab at a time. A slab that fits is brought together in the
// backend's memory. Any other is narrowed (order/narrowing.h), which reads it once for each digit.

#ifndef TENSORREDUCE_KERNELS_JOBS_REREADING_SELECTION_H_
#define TENSORREDUCE_KERNELS_JOBS_REREADING_SELECTION_H_

#include <memory>

#include "kernels/jobs/piece_work.h"
#include "kernels/jobs/pieces.h"
#include "kernels/jobs/reduce_job.h"

namespace tensorreduce {

// `limits` are those of the pieces that can be read.
std::unique_ptr<PieceWork> MakeRereadingSelection(const ReduceJob& job, PieceLimits limits,
                                                  Allocator& backend);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_REREADING_SELECTION_H_
