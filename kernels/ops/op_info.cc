#include "kernels/ops/op_info.h"

#include <cmath>

#include "kernels/ops/families.h"
#include "kernels/ops/summary.h"

namespace tensorreduce {

DType ResultDType(Op op, DType mapped_dtype) {
  const DType real =
      IsFloat(mapped_dtype) && SizeOf(mapped_dtype) <= 4 ? DType::kFloat32 : DType::kFloat64;
  switch (InfoOf(op).result) {
    case ResultRule::kTotal:
      if (IsFloat(mapped_dtype)) return real;
      return IsUnsignedInteger(mapped_dtype) ? DType::kUint64 : DType::kInt64;
    case ResultRule::kMagnitude:
      for (const DType dtype : kAllDTypes) {
        if (IsSignedInteger(mapped_dtype) && IsUnsignedInteger(dtype) &&
            SizeOf(dtype) == SizeOf(mapped_dtype)) {
          return dtype;
        }
      }
      return mapped_dtype;
    case ResultRule::kSame:
    case ResultRule::kBits:
      return mapped_dtype;
    case ResultRule::kReal:
      return real;
    case ResultRule::kBool:
      return DType::kBool;
    case ResultRule::kInt64:
      return DType::kInt64;
  }
  __builtin_unreachable();
}

std::optional<Scalar> EmptyResult(Op op, DType mapped_dtype) {
  const DType dtype = ResultDType(op, mapped_dtype);
  const uint64_t all_ones = ~uint64_t{0};
  switch (InfoOf(op).empty) {
    case EmptyRule::kZero:
      return Scalar::Integer(0);
    case EmptyRule::kOne:
      return Scalar::Integer(1);
    case EmptyRule::kAllOnes:
      return Scalar::Load(dtype, &all_ones);
    case EmptyRule::kNan:
      return Scalar::Float(NAN);
    case EmptyRule::kMinusInf:
      return Scalar::Float(-INFINITY);
    case EmptyRule::kError:
      break;
  }
  return std::nullopt;
}

ReducerInfo InfoOf(const ReducerSpec& spec) {
  const auto info = [&]<typename Ops>(TypeTag<Ops>) {
    return VisitReducer<Ops>(spec, []<typename R>(const R&) {
      return ReducerInfo{sizeof(typename R::Partial), R::kVectorized, R::kRowsOnly,
                         R::kJoinsInColumns};
    });
  };
  return spec.scan ? VisitScanKernels(spec.op, info) : VisitGpuKernels(spec, info);
}

}  // namespace tensorreduce
