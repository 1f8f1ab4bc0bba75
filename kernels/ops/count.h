// any, all and the four counts. Each asks whether an element's magnitude lies in a range.

#ifndef TENSORREDUCE_KERNELS_OPS_COUNT_H_
#define TENSORREDUCE_KERNELS_OPS_COUNT_H_

#include <cstdint>

#include "kernels/ops/integer_cell.h"
#include "kernels/ops/order_key.h"
#include "kernels/ops/reducer.h"

namespace tensorreduce {

template <typename Raw>
struct MagnitudeRange {
  using Word = WordOf<Raw>;

  explicit MagnitudeRange(const ReducerSpec& spec) {
    constexpr Word kUnit = Word{1} << kSpareBits<Raw>;
    const bool is_float = IsFloat(spec.dtype);
    mask = is_float ? kElementMask<Raw> & ~kSignBit<Raw> : kElementMask<Raw>;
    const Word greatest = is_float ? GreatestMagnitude<Word>(spec.dtype) : mask;
    const Word last = spec.skip_nan ? greatest : mask;
    const bool has_infinity = is_float && spec.dtype != DType::kFloat8E4M3FN;

    if (spec.op == Op::kCount) {
      Set(0, last);
    } else if (spec.op == Op::kAny || spec.op == Op::kCountNonzero) {
      Set(kUnit, last);
    } else if (spec.op == Op::kAll) {
      Set(0, 0);  // It looks for a counterexample.
    } else if (spec.op == Op::kCountNan && is_float) {
      Set(greatest + kUnit, mask);
    } else if (spec.op == Op::kCountInf && has_infinity) {
      Set(greatest, greatest);
    } else {
      mask = 0;  // Nothing matches.
      Set(1, 1);
    }
  }

  TR_HOST_DEVICE bool Holds(Word word) const { return Distance(word) <= width; }
  TR_HOST_DEVICE Word Distance(Word word) const { return (word & mask) - low; }

  void Set(Word first, Word last) {
    low = first;
    width = last - first;
  }

  Word mask = 0, low = 0, width = 0;
};

struct CountRule : Adding {
  TR_HOST_DEVICE static bool IsSigned(const ReducerSpec&) { return true; }
};

struct CountAlgebra : ReducerDefaults {
  using Algebra = CountAlgebra;
  using Partial = uint64_t;
  using Result = uint64_t;

  TR_HOST_DEVICE Partial Identity() const { return 0; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a + b; }
  TR_HOST_DEVICE Result Finish(Partial p) const { return p; }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const { use(IntegerCell<CountRule>{p}); }
};

template <typename Raw>
struct Count : CountAlgebra {
  using Element = Raw;

  explicit Count(const ReducerSpec& spec) : range(spec) {}

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<Raw, N>& run, Position) const {
    p += TreeSum<N>([&](int i) { return uint32_t{range.Holds(run.words[i])}; });
  }

  MagnitudeRange<Raw> range;
};

struct TruthRule {
  TR_HOST_DEVICE static bool IsSigned(const ReducerSpec&) { return false; }
  TR_HOST_DEVICE static Scalar Combine(Scalar a, Scalar b, const ReducerSpec& spec) {
    const auto truth = [](Scalar x) { return x.is_float() ? x.ToDouble() != 0 : x.integer() != 0; };
    return Scalar::Integer(spec.op == Op::kAll ? truth(a) && truth(b) : truth(a) || truth(b));
  }
};

// any and all. The partial is the least Distance() seen, which is one instruction an element.
template <typename Raw>
struct Truth : ReducerDefaults {
  using Algebra = Truth;
  using Element = Raw;
  using Partial = WordOf<Raw>;
  using Result = Bool;

  explicit Truth(const ReducerSpec& spec) : range(spec), negate(spec.op == Op::kAll) {}

  TR_HOST_DEVICE Partial Identity() const { return ~Partial{0}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a < b ? a : b; }
  TR_HOST_DEVICE Result Finish(Partial p) const { return {(p <= range.width) != negate}; }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    use(IntegerCell<TruthRule>{Finish(p).bits});
  }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<Raw, N>& run, Position) const {
    TR_UNROLL
    for (int i = 0; i < N; ++i) p = Combine(p, range.Distance(run.words[i]));
  }

  MagnitudeRange<Raw> range;
  bool negate;
};

struct CountFamily {
  template <typename T>
  using Reducer = Count<UnsignedOfSize<sizeof(T)>>;
  template <typename T>
  using Cell = IntegerCell<CountRule>;
};

struct TruthFamily {
  template <typename T>
  using Reducer = Truth<UnsignedOfSize<sizeof(T)>>;
  template <typename T>
  using Cell = IntegerCell<TruthRule>;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_COUNT_H_
