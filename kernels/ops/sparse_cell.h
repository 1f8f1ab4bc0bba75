// The cell of a min, max or absmax in which a mask or labels may leave an output no element.

#ifndef TENSORREDUCE_KERNELS_OPS_SPARSE_CELL_H_
#define TENSORREDUCE_KERNELS_OPS_SPARSE_CELL_H_

#include <cmath>
#include <cstdint>

#include "kernels/ops/join.h"

namespace tensorreduce {

template <typename Cell>
struct SparseCell {
  // It means nothing unless `filled` is 1.
  Cell cell;
  uint64_t filled;

  TR_HOST_DEVICE bool Valid() const { return filled <= 1; }
};

template <typename Cell>
TR_HOST_DEVICE void Join(const Joining& joining, SparseCell<Cell> own, int64_t i) {
  const ReducerSpec& spec = joining.spec;
  if (joining.earlier != nullptr) {
    const auto earlier = LoadAs<SparseCell<Cell>>(joining.earlier + i * sizeof own);
    if (own.filled == 0) {
      own = earlier;
    } else if (earlier.filled != 0) {
      own.cell = Cell::Combine(earlier.cell, own.cell, spec);
    }
  }
  Scalar result = IsFloat(spec.dtype) ? Scalar::Float(NAN) : Scalar::Integer(0);
  const bool has_prior = joining.prior.data != nullptr;
  if (own.filled != 0) {
    result = has_prior ? JoinPrior(joining, own.cell, i) : own.cell.Finish(spec);
  } else if (has_prior) {
    result = LoadPrior(joining.prior, i);
    own.filled = spec.skip_nan && result.is_nan() ? 0 : 1;
    if constexpr (requires { Cell::FromResult(0.0); }) {
      own.cell = Cell::FromResult(result.ToDouble());
    } else if (joining.cells != nullptr && own.filled != 0 && !own.cell.Hold(result, spec)) {
      Report(joining, Misfit::Kind::kCell, result, i);
    }
  } else if (joining.results != nullptr && !IsFloat(spec.dtype) && spec.op != Op::kAbsMax) {
    if (IsFloat(spec.out_dtype)) result = Scalar::Float(NAN);
    if (!result.is_float()) Report(joining, Misfit::Kind::kNothing, result, i);
  }
  if (joining.results != nullptr) StoreResult(joining, result, i);
  if (joining.cells != nullptr) StoreAs(joining.cells + i * sizeof own, own);
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_SPARSE_CELL_H_
