// sum, abssum and mean.

#ifndef TENSORREDUCE_KERNELS_OPS_SUM_H_
#define TENSORREDUCE_KERNELS_OPS_SUM_H_

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/ops/integer_cell.h"
#include "kernels/ops/reducer.h"
#include "kernels/ops/wide.h"
#include "tensor/scalar.h"

namespace tensorreduce {

struct IntegerSumRule : Adding {
  static constexpr bool kWeighted = true;
  TR_HOST_DEVICE static bool IsSigned(const ReducerSpec& spec) {
    return !IsUnsignedInteger(spec.dtype);
  }
};

struct FloatSumCell {
  Wide sum;

  TR_HOST_DEVICE static FloatSumCell Combine(FloatSumCell a, FloatSumCell b, const ReducerSpec&) {
    return {a.sum + b.sum};
  }
  TR_HOST_DEVICE static FloatSumCell FromResult(double result) {
    return FloatSumCell{{{result, 0}, 0}};
  }
  TR_HOST_DEVICE Scalar Finish(const ReducerSpec&) const { return Scalar::Float(double(sum)); }
  TR_HOST_DEVICE FloatSumCell Weighted(double weight) const { return {sum * weight}; }
  TR_HOST_DEVICE bool Valid() const { return sum.Valid(); }
};

struct MeanCell {
  Wide sum;
  double count;

  TR_HOST_DEVICE static MeanCell Combine(MeanCell a, MeanCell b, const ReducerSpec&) {
    return {a.sum + b.sum, a.count + b.count};
  }
  TR_HOST_DEVICE Scalar Finish(const ReducerSpec&) const { return Scalar::Float(sum / count); }
  TR_HOST_DEVICE MeanCell Weighted(double weight) const { return {sum * weight, count * weight}; }
  TR_HOST_DEVICE bool Valid() const { return sum.Valid() && count >= 0 && std::isfinite(count); }
};

// Sum is double for results in float32, and Wide for results in float64.
template <typename Sum>
class FloatSumAlgebra : public ReducerDefaults {
 public:
  static constexpr bool kJoinsInColumns = true;
  using Algebra = FloatSumAlgebra;
  using Result = std::conditional_t<std::is_same_v<Sum, double>, float, double>;
  struct alignas(16) Partial {
    Sum sum;
    int64_t omitted;
  };

  explicit FloatSumAlgebra(const ReducerSpec& spec)
      : keep_(spec.op == Op::kAbsSum ? ~kSignBit<Result> : kElementMask<Result>),
        skip_nan_(spec.skip_nan),
        mean_(spec.op == Op::kMean),
        count_(spec.count) {}

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const {
    return {a.sum + b.sum, a.omitted + b.omitted};
  }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    return static_cast<Result>(mean_ ? p.sum / static_cast<double>(count_ - p.omitted)
                                     : double(p.sum));
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    if (mean_) return use(MeanCell{AsWide(p.sum), static_cast<double>(count_ - p.omitted)});
    use(FloatSumCell{AsWide(p.sum)});
  }

  // The bits of an element that count: all but the sign, for abssum.
  WordOf<Result> keep() const { return keep_; }

 protected:
  TR_HOST_DEVICE Result Map(Result x) const { return FromWord<Result>(ToWord(x) & keep_); }
  TR_HOST_DEVICE bool Omits(Result x) const { return Skips(skip_nan_, x); }

 private:
  WordOf<Result> keep_;
  bool skip_nan_;
  bool mean_;
  int64_t count_;
};

// float32 and narrower: each run is added in float32 and carried in float64.
template <typename T>
struct FloatSum : FloatSumAlgebra<double> {
  using Element = T;
  using FloatSumAlgebra::FloatSumAlgebra;

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    if constexpr (N > 1) {
      const float sum = TreeSum<N>([&](int i) { return Map(run[i]); });
      if (std::isfinite(sum)) [[likely]] {
        p.sum += sum;
        return;
      }
    }
    // The run overflowed float32, or holds a NaN or an infinity.
    uint32_t omitted = 0;
    TR_UNROLL
    for (int i = 0; i < N; ++i) {
      if (Omits(run[i])) {
        ++omitted;
      } else {
        p.sum += Map(run[i]);
      }
    }
    p.omitted += omitted;
  }
};

struct DoubleSum : FloatSumAlgebra<Wide> {
  using Element = double;
  using FloatSumAlgebra::FloatSumAlgebra;
  static constexpr bool kScans = true;

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<double, N>& run, Position) const {
    const Pair sum = p.sum.pair + TreeSum<N>([&](int i) { return Map(run[i]); });
    if (p.sum.exponent == 0 && std::fabs(sum.hi) < Wide::kLarge) [[likely]] {
      p.sum.pair = sum;
      return;
    }
    TR_UNROLL
    for (int i = 0; i < N; ++i) {
      if (Omits(run[i])) {
        ++p.omitted;
      } else {
        p.sum = AddRescaled(p.sum, AsWide(Map(run[i])));
      }
    }
  }
};

// Total holds the exact sum, which a mean needs; a sum is its low 64 bits.
template <typename Total>
class IntegerSumAlgebra : public ReducerDefaults {
 public:
  using Algebra = IntegerSumAlgebra;
  using Partial = Total;
  using Result = uint64_t;

  explicit IntegerSumAlgebra(const ReducerSpec& spec)
      : abs_(spec.op == Op::kAbsSum),
        mean_(spec.op == Op::kMean),
        count_(static_cast<double>(spec.count)) {}

  TR_HOST_DEVICE Partial Identity() const { return 0; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a + b; }
  TR_HOST_DEVICE Result Finish(Partial p) const {
    return mean_ ? std::bit_cast<Result>(static_cast<double>(p) / count_) : static_cast<Result>(p);
  }
  TR_HOST_DEVICE void Save(Partial p, const auto& use) const {
    if (!mean_) return use(IntegerCell<IntegerSumRule>{static_cast<uint64_t>(p)});
    const auto hi = static_cast<double>(p);
    use(MeanCell{{{hi, static_cast<double>(p - static_cast<Int128>(hi))}, 0}, count_});
  }

  TR_HOST_DEVICE bool abs() const { return abs_; }

 private:
  bool abs_;
  bool mean_;
  double count_;
};

template <typename T>
struct IntegerSum : IntegerSumAlgebra<std::conditional_t<sizeof(T) <= 2, int64_t, Int128>> {
  using Element = T;
  using IntegerSum::IntegerSumAlgebra::IntegerSumAlgebra;
  // Wide enough for one run.
  using RunSum = std::conditional_t<sizeof(T) <= 2, int32_t,
                                    std::conditional_t<sizeof(T) == 4, int64_t, Int128>>;

  template <int N>
  TR_HOST_DEVICE void Fold(typename IntegerSum::Partial& p, const Run<T, N>& run, Position) const {
    if constexpr (std::is_signed_v<T>) {
      if (this->abs()) {
        p += TreeSum<N>([&](int i) { return run[i] < 0 ? -RunSum{run[i]} : RunSum{run[i]}; });
        return;
      }
    }
    p += TreeSum<N>([&](int i) { return RunSum{run[i]}; });
  }
};

// A scan finishes at every element, so it does without abs, counts and exact integer totals.
template <typename T>
struct RunningSum : ReducerDefaults {
  using Algebra = RunningSum;
  using Element = T;
  using Partial = std::conditional_t<kIsFloat<T>, double, uint64_t>;
  using Result = std::conditional_t<kIsFloat<T>, float, uint64_t>;
  static constexpr bool kScans = true;

  explicit RunningSum(const ReducerSpec& spec) : skip_nan(spec.skip_nan) {}

  TR_HOST_DEVICE Partial Identity() const { return 0; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const { return a + b; }
  TR_HOST_DEVICE Result Finish(Partial p) const { return static_cast<Result>(p); }

  template <int N>
  TR_HOST_DEVICE void Fold(Partial& p, const Run<T, N>& run, Position) const {
    p += TreeSum<N>([&](int i) { return static_cast<Partial>(OrIfSkipped(run[i], skip_nan, 0)); });
  }

  bool skip_nan;
};

struct RunningSumFamily {
  template <typename T>
  using Reducer = std::conditional_t<std::is_same_v<T, double>, DoubleSum, RunningSum<T>>;
};

struct SumFamily {
  using ScanKernels = RunningSumFamily;
  template <typename T>
  using Reducer = std::conditional_t<std::is_same_v<T, double>, DoubleSum,
                                     std::conditional_t<kIsFloat<T>, FloatSum<T>, IntegerSum<T>>>;
  template <typename T>
  using Cell = std::conditional_t<kIsFloat<T>, FloatSumCell, IntegerCell<IntegerSumRule>>;
};

struct MeanFamily : SumFamily {
  using Kernels = SumFamily;
  template <typename T>
  using Cell = MeanCell;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_SUM_H_
