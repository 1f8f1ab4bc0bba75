// A reduction whose input comes in pieces.
//
// Where each piece completes the next stretch of the output, that is all that is ever held.
// Otherwise partials stay in the backend's memory, and each piece is joined to those it touches.

#ifndef TENSORREDUCE_KERNELS_JOBS_PIECEWISE_REDUCTION_H_
#define TENSORREDUCE_KERNELS_JOBS_PIECEWISE_REDUCTION_H_

#include <memory>

#include "absl/types/span.h"
#include "kernels/jobs/piece_work.h"
#include "kernels/jobs/pieces.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce {

// The most elements that a piece of the job's input should have.
int64_t MaxPieceElements(const ReduceJob& job, const Backend& backend);

// `pieces` are of the job's input, in any order. `backend` must outlive the result.
std::unique_ptr<PieceWork> ReduceInPieces(ReduceJob job, const Pieces& pieces, Backend& backend);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_PIECEWISE_REDUCTION_H_
