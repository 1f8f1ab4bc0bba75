// The contract between ops and kernels. An op is written once, for host and device, as a reducer:
//
//   struct Reducer : Algebra {
//     using Element = ...;  // What the input holds.
//     explicit Reducer(const ReducerSpec&);
//     // Maps a run of elements and folds it into `partial`.
//     template <int N> void Fold(Partial& partial, const Run<Element, N>&, Position) const;
//   };
//
// Its base holds all that doesn't depend on the element type, so second passes are shared:
//
//   struct MyAlgebra : ReducerDefaults {
//     using Algebra = MyAlgebra;
//     using Partial = ...;  // Trivially copyable, a multiple of 4 bytes.
//     using Result = ...;   // The op's usual result type, or its bits.
//     Partial Identity() const;
//     Partial Combine(Partial, Partial) const;  // Associative and commutative, up to rounding.
//     Result Finish(Partial) const;
//     void Save(Partial, const auto& use) const;  // Calls `use` with the partial as a cell.
//   };
//
// A cell is one output's share of a stored state (docs/state-format.md), a struct of 8-byte fields.
// It is host-and-device code too, and join.h says how it is used:
//
//   struct MyCell {
//     static MyCell Combine(MyCell earlier, MyCell later, const ReducerSpec&);
//     Scalar Finish(const ReducerSpec&) const;
//     // Where they apply:
//     static MyCell FromResult(double);
//     MyCell Weighted(double weight) const;
//     bool Valid() const;
//   };
//
// A family names the reducer and the cell for each element type T:
//
//   struct MyFamily {
//     template <typename T> using Reducer = ...;  // void: convert T to float64 first.
//     template <typename T> using Cell = ...;  // void: state/sums.h keeps its states.
//     // Optional: another family that runs its scans.
//     using ScanKernels = ...;
//     // Optional: a quicker reducer, for when the spec says `wrap`.
//     template <typename T> using Wrapping = ...;
//   };

#ifndef TENSORREDUCE_KERNELS_OPS_REDUCER_H_
#define TENSORREDUCE_KERNELS_OPS_REDUCER_H_

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/op.h"
#include "tensor/dtype.h"
#include "tensor/portable.h"

namespace tensorreduce {

// The run-time values that a reducer is built from.
struct ReducerSpec {
  Op op = Op::kSum;
  DType dtype = DType::kFloat32;
  Function pre = Function::kNone;
  bool skip_nan = false;
  bool last_index = false;
  bool scan = false;
  // Converts every element to float64 first.
  bool widen = false;
  // Sums narrow floats as bracket.h does, which gives results but no cells.
  bool bracketed = false;
  // An integer result keeps its low bits if it doesn't fit.
  bool wrap = false;
  DType out_dtype = DType::kFloat32;
  double correction = 0;
  // The elements behind each output. When cells combine: those that `later`'s indices follow.
  int64_t count = 0;
  // If any bit is set, `op` is ignored for those of statistics.h. The second mask is their
  // skip_nan.
  uint8_t statistics = 0;
  uint8_t skipping = 0;

  // The dtype that the op sees, once `pre` or `widen` has converted the input.
  constexpr DType mapped_dtype() const {
    if (pre == Function::kNone && !widen) return dtype;
    return IsFloat(dtype) && SizeOf(dtype) <= 4 && !widen ? DType::kFloat32 : DType::kFloat64;
  }
};

struct ReducerDefaults {
  // Fold reads its Position, and the algebra has Partial Rebase(Partial, int64_t index).
  static constexpr bool kIndexed = false;
  // False keeps a rare reducer to the strided kernel, to save build time.
  static constexpr bool kVectorized = true;
  // True keeps it to the rows kernel and the strided one.
  static constexpr bool kRowsOnly = false;
  // The reducer serves scans too.
  static constexpr bool kScans = false;
  // On a GPU it has a second columns kernel, which joins its own results. That spares them a trip
  // through memory, which matters for a common op whose partials are large.
  static constexpr bool kJoinsInColumns = false;
  // In place of Finish it has `bool Settle(Partial, Result&)`, false if the output needs a recount.
  static constexpr bool kDoubts = false;
  // Its scans can overflow, and it has `bool Fits(Partial)`.
  static constexpr bool kOverflows = false;
};

// How many elements the planner gives a partial before it is combined with others, which bounds
// the rounding error of a reducer's running sums. On the CPU it is exact. On a GPU, segments that
// divide unevenly can exceed it by a small factor.
inline constexpr int64_t kMaxChain = int64_t{1} << 16;

inline constexpr int kMaxPartialBytes = 48;

// Element i of a run has the logical index `index + i * step`.
struct Position {
  int64_t index = 0;
  int64_t step = 0;
};

// The register that carries an element: it sits in the top bits, above unspecified ones. One shift
// brings any lane of a loaded vector there, and signs and order need no extension.
template <typename T>
using WordOf = std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>;

template <typename T>
inline constexpr int kSpareBits = 8 * (sizeof(WordOf<T>) - sizeof(T));
template <typename T>
inline constexpr WordOf<T> kElementMask = ~WordOf<T>{0} << kSpareBits<T>;
template <typename T>
inline constexpr WordOf<T> kSignBit = ~(~WordOf<T>{0} >> 1);

template <typename T>
TR_HOST_DEVICE WordOf<T> ToWord(T element) {
  return WordOf<T>{std::bit_cast<UnsignedOfSize<sizeof(T)>>(element)} << kSpareBits<T>;
}
template <typename T>
TR_HOST_DEVICE T FromWord(WordOf<T> word) {
  return std::bit_cast<T>(static_cast<UnsignedOfSize<sizeof(T)>>(word >> kSpareBits<T>));
}

// N elements in registers, N being a power of two of at most 16.
template <typename T, int N>
struct Run {
  WordOf<T> words[N];

  TR_HOST_DEVICE auto operator[](int i) const { return ValueOf(FromWord<T>(words[i])); }

  template <int M>
  TR_HOST_DEVICE Run<T, M> Part(int first) const {
    Run<T, M> part;
    TR_UNROLL
    for (int i = 0; i < M; ++i) part.words[i] = words[first + i];
    return part;
  }
};

// Element `offset` of a buffer, as a reducer wants it in a Run.
template <typename R>
TR_HOST_DEVICE auto LoadWord(const R& reducer, const std::byte* buffer, int64_t offset) {
  if constexpr (requires { reducer.Load(buffer, offset); }) {
    return reducer.Load(buffer, offset);
  } else {
    return ToWord(reinterpret_cast<const typename R::Element*>(buffer)[offset]);
  }
}

// Without a short circuit, which would cost the GPU three more instructions an element.
template <typename Real>
TR_HOST_DEVICE bool Skips(bool skip_nan, Real x) {
  return (static_cast<int>(skip_nan) & static_cast<int>(std::isnan(x))) != 0;
}

// `x`, or `neutral` in place of a NaN that is to be skipped.
template <typename Value>
TR_HOST_DEVICE Value OrIfSkipped(Value x, [[maybe_unused]] bool skip_nan,
                                 [[maybe_unused]] int neutral) {
  if constexpr (std::is_floating_point_v<Value>) {
    if (Skips(skip_nan, x)) return static_cast<Value>(neutral);
  }
  return x;
}

// Combines term(First) ... term(First + N - 1) as a balanced tree.
template <int N, int First = 0, typename Term, typename Combine>
TR_HOST_DEVICE auto Tree(const Term& term, const Combine& combine) {
  if constexpr (N == 1) {
    return term(First);
  } else {
    return combine(Tree<N / 2, First>(term, combine), Tree<N / 2, First + N / 2>(term, combine));
  }
}
template <int N, typename Term>
TR_HOST_DEVICE auto TreeSum(const Term& term) {
  return Tree<N>(term, [](auto a, auto b) { return a + b; });
}
template <int N, typename Term>
TR_HOST_DEVICE auto TreeMax(const Term& term) {
  return Tree<N>(term, [](auto a, auto b) { return a > b ? a : b; });
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_REDUCER_H_
