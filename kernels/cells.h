// The arithmetic of stored cells, with the type erased. See ops/reducer.h for what a cell is.

#ifndef TENSORREDUCE_KERNELS_CELLS_H_
#define TENSORREDUCE_KERNELS_CELLS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/ops/reducer.h"
#include "tensor/scalar.h"

namespace tensorreduce {

inline constexpr int kMaxCellBytes = 40;

struct CellOps {
  int bytes;
  // later[i] = Combine(earlier[i], later[i])
  void (*combine)(const std::byte* earlier, std::byte* later, int64_t count, const ReducerSpec&);
  void (*weigh)(std::byte* cells, int64_t count, double weight);
  bool (*valid)(const std::byte* cells, int64_t count);
  Scalar (*finish)(const std::byte* cell, const ReducerSpec&);
  // False if the cell can't hold the result. Null if the op can't continue from a result.
  bool (*from_result)(Scalar result, std::byte* cell, const ReducerSpec&);
};

// The specs passed to these have the mapped dtype as their `dtype`.
CellOps CellOpsFor(Op op, DType mapped_dtype);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_CELLS_H_
