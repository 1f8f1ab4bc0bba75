// A scan whose input comes in pieces. Where they cut the scanned dim, each sequence's partial is
// carried from piece to piece in the backend's memory.

#ifndef TENSORREDUCE_KERNELS_JOBS_PIECEWISE_SCAN_H_
#define TENSORREDUCE_KERNELS_JOBS_PIECEWISE_SCAN_H_

#include <cstdint>
#include <memory>

#include "kernels/jobs/piece_work.h"
#include "kernels/jobs/pieces.h"
#include "kernels/jobs/scan_job.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce {

// The pieces that ScanInPieces takes, each spanning at most `bytes` of the input.
Pieces CutForScan(const ScanJob& job, int64_t bytes);

// A reverse scan along a dim that is cut has no output to give before its end. `backend` must
// outlive the result.
std::unique_ptr<PieceWork> ScanInPieces(ScanJob job, const Pieces& pieces, Backend& backend);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_PIECEWISE_SCAN_H_
