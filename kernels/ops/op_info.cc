#include "kernels/ops/op_info.h"

#include <cmath>
#include <cstring>

#include "kernels/ops/families.h"

namespace tensorreduce {
namespace {

bool BothIntegers(Scalar a, Scalar b) { return !a.is_float() && !b.is_float(); }

Scalar Add(Scalar a, Scalar b, const ReducerSpec&) {
  return BothIntegers(a, b) ? Scalar::Integer(a.integer() + b.integer())
                            : Scalar::Float(a.ToDouble() + b.ToDouble());
}

Scalar Multiply(Scalar a, Scalar b, const ReducerSpec&) {
  if (!BothIntegers(a, b)) return Scalar::Float(a.ToDouble() * b.ToDouble());
  // Two uint64s can pass 2^127. Their product then wraps, keeping its low bits and fitting no
  // dtype.
  return Scalar::Integer(
      static_cast<Int128>(static_cast<unsigned __int128>(a.integer()) * b.integer()));
}

Scalar JoinBits(Scalar a, Scalar b, const ReducerSpec& spec) {
  return Scalar::Integer(CombineBits(spec.op, a.integer(), b.integer()));
}

Scalar JoinTruth(Scalar a, Scalar b, const ReducerSpec& spec) {
  return Scalar::Integer(TruthRule::Combine(a.ToDouble() != 0, b.ToDouble() != 0, spec));
}

template <typename Algebra>
void Save(const Algebra& algebra, const std::byte* partials, int64_t count, std::byte* cells) {
  CellWriter out(cells);
  for (int64_t i = 0; i < count; ++i) {
    typename Algebra::Partial partial;
    std::memcpy(&partial, partials + i * sizeof partial, sizeof partial);
    algebra.Save(partial, out);
  }
}

}  // namespace

OpInfo InfoOf(Op op) {
  switch (op) {
#define TR_X(enumerator, number, name, Family, result_rule, empty_rule, joiner, ...) \
  case Op::enumerator:                                                               \
    return {.result = ResultRule::result_rule,                                       \
            .empty = EmptyRule::empty_rule,                                          \
            .join = (joiner),                                                        \
            __VA_ARGS__};
    TR_FOR_EACH_OP(TR_X)  // NOLINT(bugprone-branch-clone)
#undef TR_X
  }
  __builtin_unreachable();
}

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
  return VisitKernels(spec, [&]<typename Ops>(TypeTag<Ops>) {
    return VisitReducer<Ops>(spec, []<typename R>(const R&) {
      return ReducerInfo{sizeof(typename R::Partial), R::kIndexed, R::kVectorized};
    });
  });
}

void SavePartials(const ReducerSpec& spec, const std::byte* partials, int64_t count,
                  std::byte* cells) {
  VisitKernels(spec.op, [&]<typename Ops>(TypeTag<Ops>) {
    VisitReducer<Ops>(spec, [&]<typename R>(const R& reducer) {
      Save<typename R::Algebra>(reducer, partials, count, cells);
    });
  });
}

}  // namespace tensorreduce
