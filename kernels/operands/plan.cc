#include "kernels/operands/plan.h"

namespace tensorreduce {

ReducerSpec OperandPlan::FolderSpec() const {
  ReducerSpec own = spec;
  const DType mapped = spec.mapped_dtype();
  own.dtype = IsFloat(mapped)                                     ? DType::kFloat64
              : IsSignedInteger(mapped) && spec.op != Op::kAbsMax ? DType::kInt64
                                                                  : DType::kUint64;
  if (spec.op == Op::kAbsMax) own.op = Op::kMax;
  own.pre = Function::kNone;
  own.skip_nan = own.widen = false;
  return own;
}

}  // namespace tensorreduce
