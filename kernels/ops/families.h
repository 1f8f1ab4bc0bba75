// From run-time values to reducer and cell types.
//
//   VisitReducer<SumFamily>(spec, [&](const auto& reducer) { return Launch(reducer, ...); });

#ifndef TENSORREDUCE_KERNELS_OPS_FAMILIES_H_
#define TENSORREDUCE_KERNELS_OPS_FAMILIES_H_

#include <cstdint>
#include <type_traits>

#include "kernels/ops/arg.h"
#include "kernels/ops/bits.h"
#include "kernels/ops/bracket.h"
#include "kernels/ops/converted.h"
#include "kernels/ops/count.h"
#include "kernels/ops/extreme.h"
#include "kernels/ops/logsumexp.h"
#include "kernels/ops/moments.h"
#include "kernels/ops/norm.h"
#include "kernels/ops/prod.h"
#include "kernels/ops/reducer.h"
#include "kernels/ops/sum.h"

namespace tensorreduce {

template <typename Family, typename T>
concept Wraps = requires { typename Family::template Wrapping<T>; };
template <typename Family, typename T>
auto WrappingReducer(const ReducerSpec& spec) {
  return typename Family::template Wrapping<T>(spec);
}

// Calls `visit(reducer)` with the reducer of `Family` that serves `spec`.
template <typename Family, typename Visitor>
auto VisitReducer(const ReducerSpec& spec, Visitor&& visit) {
  using OfFloat = typename Family::template Reducer<float>;
  using OfDouble = typename Family::template Reducer<double>;
  if constexpr (!requires { Family::kNeverConverts; }) {
    if (spec.pre != Function::kNone || spec.widen) {
      if constexpr (!requires { Family::kNarrowFloatsOnly; }) {
        if (spec.mapped_dtype() == DType::kFloat64)
          return visit(ConvertedAny<OfDouble, double>(spec));
      }
      if (SizeOf(spec.dtype) == 4) return visit(Converted<OfFloat, float, uint32_t>(spec));
      if (SizeOf(spec.dtype) == 2) return visit(Converted<OfFloat, float, uint16_t>(spec));
      return visit(ConvertedAny<OfFloat, float>(spec));
    }
  }
  return VisitDType(spec.dtype, [&]<typename T>(TypeTag<T>) {
    using Reducer = typename Family::template Reducer<T>;
    if constexpr (Wraps<Family, T>) {
      if (spec.wrap) return visit(WrappingReducer<Family, T>(spec));
    }
    if constexpr (std::is_void_v<Reducer>) {
      ReducerSpec widened = spec;
      widened.widen = true;
      // Named by way of T, or nvcc would compile it for a family that never comes here.
      return visit(std::enable_if_t<sizeof(T) != 0, ConvertedAny<OfDouble, double>>(widened));
    } else {
      return visit(Reducer(spec));
    }
  });
}

// Calls `visit(TypeTag<Family>{})` with the family of `op`.
template <typename Visitor>
auto VisitFamily(Op op, Visitor&& visit) {
  switch (op) {
#define TR_X(enumerator, number, name, scan, Family, ...) \
  case Op::enumerator:                                    \
    return visit(TypeTag<Family>{});
    TR_FOR_EACH_OP(TR_X)
#undef TR_X
    default:
      // An order statistic has no family.
      __builtin_unreachable();
  }
}

// Likewise with the family whose kernels run a reduction.
template <typename Visitor>
auto VisitReductionKernels(const ReducerSpec& spec, Visitor&& visit) {
  return spec.bracketed ? visit(TypeTag<BracketFamily>{}) : VisitFamily(spec.op, visit);
}

// Likewise for scans.
template <typename Visitor>
auto VisitScanKernels(Op op, Visitor&& visit) {
  return VisitFamily(op, [&]<typename Family>(TypeTag<Family>) {
    if constexpr (requires { typename Family::ScanKernels; }) {
      return visit(TypeTag<typename Family::ScanKernels>{});
    } else {
      return visit(TypeTag<Family>{});
    }
  });
}

// Either of those, as `spec` asks.
template <typename Visitor>
auto VisitKernels(const ReducerSpec& spec, Visitor&& visit) {
  return spec.scan ? VisitScanKernels(spec.op, visit) : VisitReductionKernels(spec, visit);
}

// The first result of an exclusive scan: the identity, even where skipping NaNs would make it NaN.
template <typename R>
typename R::Result ScanIdentity(ReducerSpec spec) {
  spec.skip_nan = false;
  const R reducer(spec);
  return reducer.Finish(reducer.Identity());
}

// Calls `visit(TypeTag<Cell>{})` with the cell that stores `op` over elements of `mapped_dtype`.
template <typename Visitor>
auto VisitCell(Op op, DType mapped_dtype, Visitor&& visit) {
  return VisitFamily(op, [&]<typename Family>(TypeTag<Family>) {
    return IsFloat(mapped_dtype) ? visit(TypeTag<typename Family::template Cell<double>>{})
                                 : visit(TypeTag<typename Family::template Cell<int64_t>>{});
  });
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_FAMILIES_H_
