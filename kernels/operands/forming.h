// Order statistics read a bounded box of elements that Lease::Form has made of the operands.

#ifndef TENSORREDUCE_KERNELS_OPERANDS_FORMING_H_
#define TENSORREDUCE_KERNELS_OPERANDS_FORMING_H_

#include <cmath>
#include <cstdint>

#include "kernels/operands/plan.h"

namespace tensorreduce {

// Writes the element at `at` to its step among the results, whose dtype is the joining's out_dtype:
// float32, float64 or a 64-bit integer. The joining's cells, if there are any, get its group as an
// int32, or -1 if it takes no part. Otherwise such an element is a NaN.
TR_HOST_DEVICE void FormElement(const Loader& loader, const Offsets& at, const Loader::Words& words,
                                const Joining& joining) {
  Taken taken = {};
  const int64_t group = loader.Has(kBy) ? loader.Group(at, joining.misfit) : 0;
  const bool present = group >= 0 && loader.Take(words, joining.misfit, taken);
  const DType dtype = joining.spec.out_dtype;
  if (joining.cells != nullptr) {
    StoreAs(joining.cells + at.step * 4, static_cast<int32_t>(present ? group : -1));
  } else if (present && std::isnan(taken.real)) {
    Report(joining, Misfit::Kind::kNan, Scalar::Float(NAN), 1);
  }
  if (!IsFloat(dtype)) return StoreAs(joining.results + at.step * 8, taken.whole);
  if (present && loader.integers && !loader.magnitude && taken.exact.pair.lo != 0) {
    const Pair x = taken.exact.pair;
    Report(joining, Misfit::Kind::kInexact,
           Scalar::Integer(static_cast<Int128>(x.hi) + static_cast<int64_t>(x.lo)), 0);
  }
  const double real = present ? taken.real : NAN;
  dtype == DType::kFloat32 ? StoreAs(joining.results + at.step * 4, static_cast<float>(real))
                           : StoreAs(joining.results + at.step * 8, real);
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_FORMING_H_
