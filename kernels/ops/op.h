// The ops and elementwise functions, listed once.

#ifndef TENSORREDUCE_KERNELS_OPS_OP_H_
#define TENSORREDUCE_KERNELS_OPS_OP_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// X(enumerator, number on the wire and in states, name, family of reducers, result type,
//   result of no elements, flags...). See op_info.h.
// clang-format off
#define TR_FOR_EACH_OP(X)                                                                                    \
  X(kSum,          1,  "sum",           SumFamily,       kTotal,     kZero, .weighted = true, .scans = true) \
  X(kAbsSum,       2,  "abssum",        SumFamily,       kTotal,     kZero)                                  \
  X(kProd,         3,  "prod",          ProdFamily,      kTotal,     kOne, .scans = true)                    \
  X(kMin,          4,  "min",           ExtremeFamily,   kSame,      kError, .scans = true)                  \
  X(kMax,          5,  "max",           ExtremeFamily,   kSame,      kError, .scans = true)                  \
  X(kAbsMax,       6,  "absmax",        ExtremeFamily,   kMagnitude, kZero)                                  \
  X(kBitAnd,       7,  "bitand",        BitsFamily,      kBits,      kAllOnes)                               \
  X(kBitOr,        8,  "bitor",         BitsFamily,      kBits,      kZero)                                  \
  X(kBitXor,       9,  "bitxor",        BitsFamily,      kBits,      kZero)                                  \
  X(kAny,          10, "any",           TruthFamily,     kBool,      kZero)                                  \
  X(kAll,          11, "all",           TruthFamily,     kBool,      kAllOnes)                               \
  X(kMean,         12, "mean",          MeanFamily,      kReal,      kNan, .weighted = true)                 \
  X(kVar,          13, "var",           MomentsFamily,   kReal,      kNan, .weighted = true)                 \
  X(kStd,          14, "std",           MomentsFamily,   kReal,      kNan, .weighted = true)                 \
  X(kL2Norm,       15, "l2norm",        NormFamily,      kReal,      kZero)                                  \
  X(kLogSumExp,    16, "logsumexp",     LogSumExpFamily, kReal,      kMinusInf, .scans = true)               \
  X(kArgMin,       17, "argmin",        ArgFamily,       kInt64,     kError)                                 \
  X(kArgMax,       18, "argmax",        ArgFamily,       kInt64,     kError)                                 \
  X(kCount,        19, "count",         CountFamily,     kInt64,     kZero)                                  \
  X(kCountNonzero, 20, "count_nonzero", CountFamily,     kInt64,     kZero)                                  \
  X(kCountNan,     21, "count_nan",     CountFamily,     kInt64,     kZero)                                  \
  X(kCountInf,     22, "count_inf",     CountFamily,     kInt64,     kZero)
// clang-format on

namespace tensorreduce {

enum class Op : uint8_t {
#define TR_X(enumerator, number, ...) enumerator = (number),
  TR_FOR_EACH_OP(TR_X)
#undef TR_X
};

inline constexpr std::array kAllOps = {
#define TR_X(enumerator, ...) Op::enumerator,
    TR_FOR_EACH_OP(TR_X)
#undef TR_X
};

// Numbered as on the wire and in states.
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
