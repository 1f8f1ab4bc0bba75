// An order statistic whose input comes in pieces.
//
// Pieces that have whole outputs are finished one by one. Otherwise an op that has a state builds
// it in one pass, and the others read their input again.

#ifndef TENSORREDUCE_KERNELS_JOBS_PIECEWISE_ORDER_H_
#define TENSORREDUCE_KERNELS_JOBS_PIECEWISE_ORDER_H_

#include <memory>

#include "kernels/jobs/piece_work.h"
#include "kernels/jobs/pieces.h"
#include "kernels/jobs/reduce_job.h"

namespace tensorreduce {

// Whether the job's work on these pieces would be one that rereads.
bool MustReread(const ReduceJob& job, const Pieces& pieces);

// As ReduceInPieces.
std::unique_ptr<PieceWork> OrderInPieces(ReduceJob job, const Pieces& pieces, Allocator& backend);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_PIECEWISE_ORDER_H_
