// Cells in host memory, with the type erased. See ops/reducer.h for what a cell is.

#ifndef TENSORREDUCE_KERNELS_STATE_CELLS_H_
#define TENSORREDUCE_KERNELS_STATE_CELLS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/ops/joining.h"
#include "tensor/scalar.h"

namespace tensorreduce {

struct CellOps {
  int bytes;
  bool (*valid)(const std::byte* cells, int64_t count);
  // Carries out `joining` on this thread for the outputs [first, end) of `cells`, which may be the
  // joining's own.
  void (*join)(const Joining& joining, const std::byte* cells, int64_t first, int64_t end);
  // Makes a result into a cell, for an op that continues. False if the cell can't hold it.
  bool (*hold)(Scalar result, const ReducerSpec&, std::byte* cell);
};

// The specs passed to these have the mapped dtype as their `dtype`. Sums have none: see sums.h.
CellOps CellOpsFor(Op op, DType mapped_dtype, bool sparse);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_STATE_CELLS_H_
