// The ops and elementwise functions, with their numbers on the wire and in states.

#ifndef TENSORREDUCE_KERNELS_OPS_OP_H_
#define TENSORREDUCE_KERNELS_OPS_OP_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "tensor/dtype.h"

namespace tensorreduce {

enum class Op : uint8_t {
  kSum = 1,
  kAbsSum,
  kProd,
  kMin,
  kMax,
  kAbsMax,
  kBitAnd,
  kBitOr,
  kBitXor,
  kAny,
  kAll,
  kMean,
  kVar,
  kStd,
  kL2Norm,
  kLogSumExp,
  kArgMin,
  kArgMax,
  kCount,
  kCountNonzero,
  kCountNan,
  kCountInf,
};

enum class Function : uint8_t {
  kNone = 0,
  kAbs,
  kSquare,
  kSqrt,
  kRsqrt,
  kExp,
  kLog,
  kReciprocal,
  kSigmoid,
};

// Lower case, as in messages: "abssum", "count_nonzero", "rsqrt".
std::string_view Name(Op op);
std::string_view Name(Function function);

std::optional<Op> OpFromNumber(int number);
std::optional<Op> OpFromName(std::string_view name);
std::optional<Function> FunctionFromNumber(int number);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_OP_H_
