// What follows from an op's record and its reducer for a given dtype, with the types erased.

#ifndef TENSORREDUCE_KERNELS_OPS_OP_INFO_H_
#define TENSORREDUCE_KERNELS_OPS_OP_INFO_H_

#include <cstdint>
#include <optional>

#include "kernels/ops/op.h"
#include "kernels/ops/reducer.h"
#include "tensor/dtype.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// The op's usual result type over elements of `mapped_dtype`.
DType ResultDType(Op op, DType mapped_dtype);
// The result of no elements, where there is one.
std::optional<Scalar> EmptyResult(Op op, DType mapped_dtype);

struct ReducerInfo {
  int partial_bytes;
  bool vectorized;
  bool rows_only;
  bool joins_in_columns;
};

ReducerInfo InfoOf(const ReducerSpec& spec);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_OP_INFO_H_
