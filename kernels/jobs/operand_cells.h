// A reduction with operands that keeps a cell for every output in the backend's memory, from piece
// to piece. Labels that are too many to sort at once cut a piece further.

#ifndef TENSORREDUCE_KERNELS_JOBS_OPERAND_CELLS_H_
#define TENSORREDUCE_KERNELS_JOBS_OPERAND_CELLS_H_

#include <memory>

#include "kernels/jobs/piece_work.h"

namespace tensorreduce {

// Whether one plan may do all of the job, which has operands and an input that is not empty.
bool IsOnePlan(const ReduceJob& job, const Plan& plan);

// There is at least one piece. The op has a reducer, or is a histogram that has its edges.
std::unique_ptr<PieceWork> MakeOperandCells(ReduceJob job, const Pieces& pieces,
                                            Allocator& backend);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_OPERAND_CELLS_H_
