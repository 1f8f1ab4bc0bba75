// Sums whose elements have weights of their own, or may be absent: sum, abssum and mean.

#ifndef TENSORREDUCE_KERNELS_OPERANDS_WEIGHED_SUM_H_
#define TENSORREDUCE_KERNELS_OPERANDS_WEIGHED_SUM_H_

#include <cmath>
#include <cstdint>

#include "kernels/operands/loader.h"
#include "kernels/operands/walk.h"
#include "kernels/ops/bracket.h"
#include "kernels/ops/sum_join.h"

namespace tensorreduce {

struct WeighedSum {
  Estimate sum;
  // Of the elements that took part.
  Estimate weight;
};

// As AddToCell in sum_join.h, but either both pairs take their share or neither does.
TR_HOST_DEVICE bool AddToPairs(const Joining& joining, WeighedSum own, int pairs, int64_t i) {
  const int64_t at = i * pairs * static_cast<int64_t>(sizeof(Pair));
  Pair earlier[2] = {};
  for (int k = 0; k < pairs && joining.earlier != nullptr; ++k)
    earlier[k] = LoadAs<Pair>(joining.earlier + at + k * sizeof(Pair));
  const Estimate sum = Estimate{earlier[0].hi, earlier[0].lo, 0} + own.sum;
  Estimate weight = Estimate{earlier[1].hi, earlier[1].lo, 0} + own.weight;
  // Any positive weight gives such a sum's mean.
  if (!std::isfinite(sum.hi) && !weight.IsExact()) weight = {1, 0, 0};
  const bool exact = sum.IsExact() && (pairs == 1 || weight.IsExact());
  StoreAs(joining.cells + at, exact ? Pair{sum.hi, sum.lo} : earlier[0]);
  if (pairs == 2)
    StoreAs(joining.cells + at + sizeof(Pair), exact ? Pair{weight.hi, weight.lo} : earlier[1]);
  return exact;
}

// Carries out a joining for output i. False if that needs a recount.
TR_HOST_DEVICE_OUTLINED bool JoinWeighed(const Joining& joining, WeighedSum own, int pairs,
                                         int64_t i) {
  if (joining.cells != nullptr) return AddToPairs(joining, own, pairs, i);
  Estimate value = own.sum;
  if (joining.spec.op == Op::kMean) {
    Estimate& weight = own.weight;
    if (!weight.IsExact() && std::isfinite(value.hi)) {
      if (!(weight.slack < weight.hi * 0x1p-10)) return false;
      // The divisor's doubt becomes the sum's.
      const double share = weight.slack / weight.hi;
      value.slack += 2 * (std::fabs(value.hi) + std::fabs(value.lo) + value.slack) * share;
      value.slack += value.hi != 0 || value.lo != 0 ? 0x1p-1074 : 0;
      weight.slack = 0;
    }
    value = Denominator(weight).MeanOf(value);
  } else if (joining.weight != 1) {
    value = value * joining.weight;
  }
  if (joining.prior.data != nullptr) value = value + EstimateOf(PriorOfSum(joining, i));
  return StoreSum(joining, value, i);
}

// Carries out a joining for one output of a ledger.
TR_HOST_DEVICE void JoinFromLedger(const Walk& walk, const Joining& joining, int64_t column) {
  const int64_t kept = walk.groups.Quotient(column);
  const int64_t segment = column - kept * walk.segments;
  const WeighedSum own = {walk.ledger.Sum(column),
                          EstimateOfInteger(walk.ledger.Word(Ledger::kCountRow, column))};
  if (!JoinWeighed(joining, own, 0, walk.Output(segment, kept).step))
    joining.doubts.Add(segment * walk.kept.size.value() + kept);
}

TR_HOST_DEVICE_OUTLINED Estimate PlusProduct(Estimate sum, Wide x, Pair weight) {
  if (!std::isfinite(x.pair.hi) || !std::isfinite(weight.hi)) return sum + x.pair.hi * weight.hi;
  bool lost = x.exponent != 0;
  for (const double a : {x.pair.hi, x.pair.lo}) {
    for (const double b : {weight.hi, weight.lo}) {
      if (a == 0 || b == 0 || lost) continue;
      const Pair product = ExactProduct(a, b);
      lost = !std::isfinite(product.hi) || Underflows(a, product.hi);
      if (!lost) sum = sum + product.hi + product.lo;
    }
  }
  return lost ? sum + Estimate::Unknown() : sum;
}

// For any elements. See folders.h for what a folder is.
struct SumFolder {
  using Partial = WeighedSum;

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const {
    return {a.sum + b.sum, a.weight + b.weight};
  }
  TR_HOST_DEVICE void Add(Partial& p, const Taken& taken, int64_t) const {
    const Pair x = taken.exact.pair;
    if (weighted || taken.exact.exponent != 0) {
      p.sum = PlusProduct(p.sum, taken.exact, taken.weight);
    } else {
      p.sum = p.sum + x.hi;
      if (x.lo != 0) p.sum = p.sum + x.lo;
    }
    if (!mean) return;
    p.weight = p.weight + taken.weight.hi;
    if (taken.weight.lo != 0) p.weight = p.weight + taken.weight.lo;
  }
  TR_HOST_DEVICE bool Finish(Partial p, const Joining& joining, int64_t i) const {
    return JoinWeighed(joining, p, pairs, i);
  }

  bool mean;
  bool weighted;
  int pairs;
};

// For a GPU's results from float32 and narrower, as in bracket.h. kSecond is the operand beside the
// input and its mask, or kInput for none. A product of two such floats is exact.
template <Role kSecond>
struct BracketFolder {
  // Not a Bracket, whose alignment would pad the partial.
  struct Ends {
    TR_HOST_DEVICE void Add(double low, double high) {
      *this = {AddDown(down, low), AddUp(up, high)};
    }
    TR_HOST_DEVICE Estimate ToEstimate() const { return Bracket{down, up}.ToEstimate(); }

    double down;
    double up;
  };
  struct Count {
    TR_HOST_DEVICE Estimate ToEstimate() const { return EstimateOfInteger(value); }

    int64_t value;
  };
  static constexpr bool kWeighted = kSecond == kWeights;
  struct Partial {
    Ends sum;
    std::conditional_t<kWeighted, Ends, Count> weight;
  };

  TR_HOST_DEVICE Partial Identity() const { return {}; }
  TR_HOST_DEVICE Partial Combine(Partial a, Partial b) const {
    a.sum.Add(b.sum.down, b.sum.up);
    if constexpr (kWeighted) {
      a.weight.Add(b.weight.down, b.weight.up);
    } else {
      a.weight.value += b.weight.value;
    }
    return a;
  }
  TR_HOST_DEVICE void Add(Partial& p, const Taken& taken, int64_t) const {
    const Pair x = taken.exact.pair;
    if constexpr (kWeighted) {
      const double product = x.hi * taken.weight.hi;
      p.sum.Add(product, product);
      if (mean) p.weight.Add(taken.weight.hi, taken.weight.hi);
    } else {
      p.sum.Add(kSecond == kMinus ? AddDown(x.hi, x.lo) : x.hi,
                kSecond == kMinus ? AddUp(x.hi, x.lo) : x.hi);
      ++p.weight.value;
    }
  }
  TR_HOST_DEVICE bool Finish(Partial p, const Joining& joining, int64_t i) const {
    auto result = static_cast<float>(p.sum.up);
    bool settled = !mean && (p.sum.down == p.sum.up ||
                             (static_cast<float>(p.sum.down) == result && result != 0));
    if constexpr (!kWeighted) {
      // See Denominator::is_short.
      if (mean && p.sum.down == p.sum.up && p.weight.value < 1 << 28) {
        settled = true;
        result = p.weight.value == 0
                     ? NAN
                     : static_cast<float>(p.sum.up / static_cast<double>(p.weight.value));
      }
    }
    if (!settled || !plain) [[unlikely]]
      return JoinWeighed(joining, {p.sum.ToEstimate(), p.weight.ToEstimate()}, 0, i);
    reinterpret_cast<float*>(joining.results)[i] = result;
    return true;
  }

  bool mean;
  // The results are float32s, with nothing to join.
  bool plain;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_WEIGHED_SUM_H_
