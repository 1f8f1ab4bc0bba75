// Order statistics with operands. A bounded box of elements is formed at a time, with a NaN for
// each that takes no part, and the usual kernels then skip those.

#ifndef TENSORREDUCE_KERNELS_JOBS_FORMED_ORDER_H_
#define TENSORREDUCE_KERNELS_JOBS_FORMED_ORDER_H_

#include <memory>

#include "kernels/jobs/piece_work.h"

namespace tensorreduce {

// There is at least one piece, and a histogram has its edges.
std::unique_ptr<PieceWork> MakeFormedOrder(ReduceJob job, const Pieces& pieces, Allocator& backend);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_FORMED_ORDER_H_
