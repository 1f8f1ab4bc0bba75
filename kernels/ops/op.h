// The ops and elementwise functions, listed once. The server, the clients and the benchmarks all
// read an op's facts from its record here; the Python package has a generated copy.

#ifndef TENSORREDUCE_KERNELS_OPS_OP_H_
#define TENSORREDUCE_KERNELS_OPS_OP_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// X(enumerator, number on the wire and in states, name, name of its scan, family of reducers,
//   ResultRule, EmptyRule, OpTraits)
// clang-format off
#define TR_FOR_EACH_OP(X)                                                                                                     \
  X(kSum,          1,  "sum",           "cumsum",       SumFamily,       kTotal,     kZero,     kContinues | kWeighted | kSums) \
  X(kAbsSum,       2,  "abssum",        "",             SumFamily,       kTotal,     kZero,     kContinues | kSums)           \
  X(kProd,         3,  "prod",          "cumprod",      ProdFamily,      kTotal,     kOne,      kContinues)                   \
  X(kMin,          4,  "min",           "cummin",       ExtremeFamily,   kSame,      kError,    kContinues | kTakesInfinity)  \
  X(kMax,          5,  "max",           "cummax",       ExtremeFamily,   kSame,      kError,    kContinues | kTakesInfinity)  \
  X(kAbsMax,       6,  "absmax",        "",             ExtremeFamily,   kMagnitude, kZero,     kContinues)                   \
  X(kBitAnd,       7,  "bitand",        "",             BitsFamily,      kBits,      kAllOnes,  kContinues)                   \
  X(kBitOr,        8,  "bitor",         "",             BitsFamily,      kBits,      kZero,     kContinues)                   \
  X(kBitXor,       9,  "bitxor",        "",             BitsFamily,      kBits,      kZero,     kContinues)                   \
  X(kAny,          10, "any",           "",             TruthFamily,     kBool,      kZero,     kContinues)                   \
  X(kAll,          11, "all",           "",             TruthFamily,     kBool,      kAllOnes,  kContinues)                   \
  X(kMean,         12, "mean",          "",             SumFamily,       kReal,      kNan,      kWeighted | kSums)            \
  X(kVar,          13, "var",           "",             MomentsFamily,   kReal,      kNan,      kWeighted | kCorrected)       \
  X(kStd,          14, "std",           "",             MomentsFamily,   kReal,      kNan,      kWeighted | kCorrected)       \
  X(kL2Norm,       15, "l2norm",        "",             NormFamily,      kReal,      kZero,     kContinues)                   \
  X(kLogSumExp,    16, "logsumexp",     "logcumsumexp", LogSumExpFamily, kReal,      kMinusInf, kContinues | kTakesInfinity)  \
  X(kArgMin,       17, "argmin",        "",             ArgFamily,       kInt64,     kError,    kGivesIndex | kTakesInfinity) \
  X(kArgMax,       18, "argmax",        "",             ArgFamily,       kInt64,     kError,    kGivesIndex | kTakesInfinity) \
  X(kCount,        19, "count",         "",             CountFamily,     kInt64,     kZero,     kContinues | kCounts)         \
  X(kCountNonzero, 20, "count_nonzero", "",             CountFamily,     kInt64,     kZero,     kContinues | kCounts)         \
  X(kCountNan,     21, "count_nan",     "",             CountFamily,     kInt64,     kZero,     kContinues | kCounts)         \
  X(kCountInf,     22, "count_inf",     "",             CountFamily,     kInt64,     kZero,     kContinues | kCounts)

// The order statistics, which have no reducers. kernels/order/ describes them.
#define TR_FOR_EACH_ORDER_OP(X)                                                                        \
  X(kMedian,         23, "median",          "", void, kReal,  kNan,   kOrders | kStateless)             \
  X(kQuantile,       24, "quantile",        "", void, kReal,  kNan,   kOrders | kStateless)             \
  X(kTrimmedMean,    25, "trimmed_mean",    "", void, kReal,  kNan,   kOrders | kStateless)             \
  X(kTopK,           26, "topk",            "", void, kSame,  kError, kOrders | kGivesIndex | kTakesInfinity) \
  X(kHistogram,      27, "histogram",       "", void, kInt64, kZero,  kOrders | kCounts)                \
  X(kApproxQuantile, 28, "approx_quantile", "", void, kReal,  kNan,   kOrders | kTakesInfinity)
// clang-format on

namespace tensorreduce {

enum class Op : uint8_t {
#define TR_X(enumerator, number, ...) enumerator = (number),
  TR_FOR_EACH_OP(TR_X) TR_FOR_EACH_ORDER_OP(TR_X)
#undef TR_X
};

#define TR_X(enumerator, ...) Op::enumerator,
inline constexpr std::array kReducerOps = {TR_FOR_EACH_OP(TR_X)};
inline constexpr std::array kAllOps = {TR_FOR_EACH_OP(TR_X) TR_FOR_EACH_ORDER_OP(TR_X)};
#undef TR_X

// The rows of the table of result types in docs/semantics.md.
enum class ResultRule : uint8_t { kTotal, kSame, kMagnitude, kReal, kBits, kBool, kInt64 };
// The result of no elements.
enum class EmptyRule : uint8_t { kZero, kOne, kAllOnes, kNan, kMinusInf, kError };

enum OpTrait : uint16_t {
  // An earlier result can be its prior.
  kContinues = 1 << 0,
  // It takes `weight`.
  kWeighted = 1 << 1,
  // It takes `correction`. Such ops share their states, which also hold the mean.
  kCorrected = 1 << 2,
  // It takes `placement` and, unless it orders, `last_index`.
  kGivesIndex = 1 << 3,
  // No value, not even a NaN, can spoil its result.
  kCounts = 1 << 4,
  // An infinity is an element like any other.
  kTakesInfinity = 1 << 5,
  // It is an exact sum, rounded once.
  kSums = 1 << 6,
  // It is an order statistic.
  kOrders = 1 << 7,
  // It needs all of an output's elements at once, and so has no state.
  kStateless = 1 << 8,
};

struct OpInfo {
  bool Has(OpTrait trait) const { return (traits & trait) != 0; }
  // min, max or absmax.
  bool IsExtreme() const {
    return !Has(kOrders) && (result == ResultRule::kSame || result == ResultRule::kMagnitude);
  }

  Op op;
  std::string_view name;
  // Empty if it has no scan.
  std::string_view scan;
  ResultRule result;
  EmptyRule empty;
  int traits;
};

const OpInfo& InfoOf(Op op);
// False for a number on the wire that is no op.
bool OpHas(int number, OpTrait trait);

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

// What a quantile is when its rank lies between two elements. Numbered as on the wire.
enum class QuantileMethod : uint8_t { kLinear = 0, kLower, kHigher, kNearest, kMidpoint };

// Lower case, as in messages: "abssum", "count_nonzero", "rsqrt".
std::string_view Name(Op op);
std::string_view Name(Function function);

std::optional<Op> OpFromNumber(int number);
std::optional<Op> OpFromName(std::string_view name);
std::optional<Op> OpFromScanName(std::string_view name);
std::optional<Function> FunctionFromNumber(int number);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_OP_H_
