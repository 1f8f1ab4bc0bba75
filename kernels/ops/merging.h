// The reducer of second passes: its elements are the partials that a first pass wrote.

#ifndef TENSORREDUCE_KERNELS_OPS_MERGING_H_
#define TENSORREDUCE_KERNELS_OPS_MERGING_H_

#include <cstddef>
#include <cstdint>

#include "kernels/ops/reducer.h"

namespace tensorreduce {

// `partial`, had each of its elements stood `index` later.
template <typename R>
TR_HOST_DEVICE typename R::Partial Rebased(const R& reducer, typename R::Partial partial,
                                           [[maybe_unused]] int64_t index) {
  if constexpr (R::kIndexed) {
    return reducer.Rebase(partial, index);
  } else {
    return partial;
  }
}

template <typename Partial>
struct Whole;

template <typename Partial, int N>
struct Run<Whole<Partial>, N> {
  Partial words[N];
};

template <typename Algebra>
struct Merging : Algebra {
  using Partial = typename Algebra::Partial;
  using Element = Whole<Partial>;
  static constexpr bool kVectorized = false;
  static constexpr bool kScans = false;

  explicit Merging(const Algebra& algebra) : Algebra(algebra) {}

  TR_HOST_DEVICE Partial Load(const std::byte* buffer, int64_t offset) const {
    return reinterpret_cast<const Partial*>(buffer)[offset];
  }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& partial, const Run<Element, N>& run, Position at) const {
    TR_UNROLL
    for (int i = 0; i < N; ++i) {
      partial = this->Combine(partial, Rebased(*this, run.words[i], at.index + i * at.step));
    }
  }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_MERGING_H_
