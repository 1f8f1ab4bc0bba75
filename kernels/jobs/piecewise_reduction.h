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

// The pieces for jobs that share an input, each spanning at most `bytes`. They follow memory,
// unless the input is `resident` in the backend's and is better cut into stretches of the output.
Pieces CutForReductions(const View& input, absl::Span<const ReduceJob> jobs,
                        const Allocator& backend, int64_t bytes, bool resident);

// `pieces` are of the job's input, in any order. `backend` must outlive the result.
std::unique_ptr<PieceWork> ReduceInPieces(ReduceJob job, const Pieces& pieces, Allocator& backend);

// Runs any job whose input and operands lie in the backend's memory, and finishes it on the host.
absl::StatusOr<Outcome> ReduceResident(const ReduceJob& job, Lease& lease, Allocator& backend,
                                       const std::byte* input);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_PIECEWISE_REDUCTION_H_
