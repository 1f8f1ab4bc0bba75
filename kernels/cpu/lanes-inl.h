// The contract of a reducer's vector form. A reducer may specialize Lanes to fold one run in each
// lane:
//
//   template <> struct Lanes<MyReducer> : ByWord<Element> or ByValue<Element> {
//     explicit Lanes(const MyReducer&);
//     struct Acc { ... };
//     // `first` is not yet folded; it is there to pick a shift or a reference from.
//     Acc Start(Loaded first) const;
//     // Rows `number` to `number + N - 1` of the runs.
//     template <int N> void Fold(Acc&, const Loaded (&)[N], uint32_t number, int64_t step) const;
//     // The partial of one lane, or of all.
//     std::optional<Partial> Take(const Acc&, OneLane or AllLanes, Taken) const;
//
//     // Optional. Writes the result of each lane's whole reduction, or returns false.
//     bool Finish(const Acc&, Taken, Result*) const;
//     // Optional. The same by a joining, from position `at` on.
//     bool Join(const Acc&, Taken, const Joining&, int64_t at) const;
//     // Optional. True if no more elements can change what all lanes give.
//     bool Settled(const Acc&) const;
//   };
//
// The vector form handles everyday values only. When it meets others (a NaN, an overflow), Take
// returns nothing, and the reducer itself folds those elements again.

// Included once for each instruction set.
#if defined(TENSORREDUCE_KERNELS_CPU_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORREDUCE_KERNELS_CPU_LANES_INL_H_
#undef TENSORREDUCE_KERNELS_CPU_LANES_INL_H_
#else
#define TENSORREDUCE_KERNELS_CPU_LANES_INL_H_
#endif

#include "kernels/cpu/kernel.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorreduce::cpu::HWY_NAMESPACE {

template <typename R>
struct Lanes;

template <typename T>
struct ByWord {
  using Loaded = Words<T>;
  HWY_INLINE static Loaded Load(const T* elements) { return LoadWords(elements); }
};

template <typename T>
struct ByValue {
  using Loaded = Vector<ValueLane<T>>;
  HWY_INLINE static Loaded Load(const T* elements) { return LoadAs<ValueLane<T>>(elements); }
};

// Combines term(First) ... term(First + N - 1) as a balanced tree. Tree can't serve: it is not
// compiled for this instruction set.
template <int N, int First = 0>
HWY_INLINE auto LaneTree(const auto& term, const auto& combine) {
  if constexpr (N == 1) {
    return term(First);
  } else {
    return combine(LaneTree<N / 2, First>(term, combine),
                   LaneTree<N / 2, First + N / 2>(term, combine));
  }
}
template <int N>
HWY_INLINE auto AddTree(const auto& term) {
  return LaneTree<N>(term, [](auto a, auto b) HWY_ATTR { return a + b; });
}
template <int N>
HWY_INLINE auto MaxTree(const auto& term) {
  return LaneTree<N>(term, [](auto a, auto b) HWY_ATTR { return hn::Max(a, b); });
}

struct OneLane {
  int lane;

  HWY_INLINE int first() const { return lane; }
  HWY_INLINE int count(int /*lanes*/) const { return 1; }
  template <int N>
  HWY_INLINE double Sum(const Doubles<N>& x) const {
    return LaneOf<double>(x, lane);
  }
  template <typename V>
  HWY_INLINE hn::TFromV<V> Sum(const V& x) const {
    return LaneOf<hn::TFromV<V>>(x, lane);
  }
  HWY_INLINE auto Max(const auto& x) const { return Sum(x); }
  HWY_INLINE auto Min(const auto& x) const { return Sum(x); }
};

// The lanes took turns along one run, and Start saw its first element in every lane.
struct AllLanes {
  HWY_INLINE int first() const { return 0; }
  HWY_INLINE int count(int lanes) const { return lanes; }
  template <int N>
  HWY_INLINE double Sum(const Doubles<N>& x) const {
    return Sum(N == 1 ? x.parts[0] : x.parts[0] + x.parts[N - 1]);
  }
  template <typename V>
  HWY_INLINE hn::TFromV<V> Sum(const V& x) const {
    return hn::ReduceSum(hn::DFromV<V>(), x);
  }
  template <typename V>
  HWY_INLINE auto Max(const V& x) const {
    return hn::ReduceMax(hn::DFromV<V>(), x);
  }
  template <typename V>
  HWY_INLINE auto Min(const V& x) const {
    return hn::ReduceMin(hn::DFromV<V>(), x);
  }
};

}  // namespace tensorreduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
