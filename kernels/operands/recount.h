// The recount (ops/recount.h) of sums with operands. A doubt is the number of an output in the
// walk: its segment times the kept positions, plus its own.

#ifndef TENSORREDUCE_KERNELS_OPERANDS_RECOUNT_H_
#define TENSORREDUCE_KERNELS_OPERANDS_RECOUNT_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "kernels/operands/plan.h"
#include "kernels/ops/recount.h"

namespace tensorreduce {

class OperandRecounter {
 public:
  // The walk and the loader are the plan's, ready to read. With no joining, sums are only recorded.
  OperandRecounter(const OperandPlan& plan, const Walk& walk, const Loader& loader,
                   const Joining* joining)
      : walk_(walk),
        loader_(loader),
        mean_(plan.spec.op == Op::kMean),
        weight_(joining != nullptr && !mean_ ? joining->weight : 1),
        places_(PlacesFor(plan, joining)) {}

  // They fit kRecountPartWords.
  static Places PlacesFor(const OperandPlan& plan, const Joining* joining) {
    const Loader& loader = plan.loader;
    const auto wide = [&](Role role) {
      return loader.Has(role) && loader.dtypes[role] == DType::kFloat64;
    };
    const Function pre = loader.mapping.pre;
    const bool maps =
        pre != Function::kNone && pre != Function::kSquare && !loader.mapping.in_float;
    // From the last bit of the least value as a float64, to the first of the greatest.
    const auto exponents = [](bool is_wide) {
      return is_wide ? std::pair(-1074, 1025) : std::pair(-201, 130);
    };
    auto [low, high] = exponents(wide(kInput) || wide(kMinus) || maps);
    if (pre == Function::kSquare) low = 2 * low - 54, high *= 2;
    const auto [least, most] = loader.Has(kWeights) ? exponents(wide(kWeights)) : std::pair(-52, 1);
    low += least, high += most;
    const bool mean = plan.spec.op == Op::kMean;
    if (joining != nullptr && !mean && joining->weight != 1) {
      const int exponent = Dyadic::Of(joining->weight).exponent;
      low += exponent, high += exponent + 53;
    }
    if (joining != nullptr && joining->prior.data != nullptr)
      low = std::min(low, -1074), high = std::max(high, 1025);
    // Room for 2^63 elements, and for a product's upper half.
    const auto count = [](int from, int to) { return ((to + 96) >> 5) + 2 - (from >> 5); };
    const int of_weights = (joining != nullptr ? mean : plan.pairs == 2) ? count(least, most) : 0;
    if (joining != nullptr && mean) low -= 32 * (of_weights + 4);
    return {low >> 5, count(low, high) + of_weights, of_weights, least >> 5};
  }

  TR_HOST_DEVICE Places places() const { return places_; }
  // Those of a ledger are its rows.
  TR_HOST_DEVICE Stretch ElementsOf(int64_t doubt) const {
    const int64_t segment = walk_.kept.size.Quotient(doubt);
    return walk_.has_ledger() ? Stretch{segment, 0, Ledger::kRows} : walk_.Whole(segment);
  }
  // Its position in the output.
  TR_HOST_DEVICE int64_t Recorded(int64_t doubt) const { return OutputOf(doubt).step; }

  // Adds every `step`-th element of a part of the output's.
  TR_HOST_DEVICE void Fold(Recount& total, int64_t doubt, Stretch part, int step) const {
    if (walk_.has_ledger()) {
      const int64_t column =
          walk_.Column(part.segment, doubt - part.segment * walk_.kept.size.value());
      for (int64_t row = part.begin; row < part.end; row += step)
        AddRow(total, static_cast<int>(row), column);
      return;
    }
    const bool filtered = walk_.grouping == Walk::Groups::kFiltered;
    FoldEach(doubt, part, step, [&](const Offsets& at) {
      return filtered && loader_.Group(at, nullptr) != part.segment ? nullptr : &total;
    });
  }
  // The same into `*total_of(offsets)`, unless that is null.
  TR_HOST_DEVICE void FoldEach(int64_t doubt, Stretch part, int step, const auto& total_of) const {
    const Offsets output = OutputOf(doubt);
    for (int64_t element = part.begin; element < part.end; element += step) {
      const Offsets at = walk_.Element(output, element, walk_.Member(element));
      Recount* const total = total_of(at);
      if (Taken taken = {}; total != nullptr && loader_.Take(loader_.Load(at), nullptr, taken)) {
        AddProduct(*total, taken);
        AddWeight(*total, taken.weight);
      }
    }
  }

  TR_HOST_DEVICE void Finish(Recount& total, const Joining& joining, int64_t doubt) const {
    const int64_t i = Recorded(doubt);
    total.AddPrior(joining, i);
    if (total.non_finite() != 0) return StoreResult(joining, Scalar::Float(total.non_finite()), i);
    if (!mean_) return StoreExact(joining, total.sum, total.sum.Lead(), i);
    total.sum.Carry();
    const int split = places_.lowest + places_.count - places_.of_weights;
    LongSum sum = total.sum.Part(places_.lowest, split, places_.lowest);
    LongSum weight = total.sum.Part(split, split + places_.of_weights, places_.lowest_of_weights);
    if (weight.Lead().magnitude == 0) return StoreResult(joining, Scalar::Float(NAN), i);
    StoreExact(joining, sum, sum.DivideBy(weight), i);
  }

 private:
  TR_HOST_DEVICE Offsets OutputOf(int64_t doubt) const {
    const int64_t segment = walk_.kept.size.Quotient(doubt);
    return walk_.Output(segment, doubt - segment * walk_.kept.size.value());
  }

  TR_HOST_DEVICE void AddRow(Recount& total, int row, int64_t column) const {
    if (row == Ledger::kCountRow) return AddWeight(total, PairOf(walk_.ledger.Word(row, column)));
    AddProduct(total, {.exact = AsWide(walk_.ledger.Value(row, column)), .weight = {1, 0}});
  }

  TR_HOST_DEVICE void AddProduct(Recount& total, const Taken& taken) const {
    const Pair x = taken.exact.pair;
    if (!std::isfinite(x.hi) || !std::isfinite(taken.weight.hi))
      return total.AddNonFinite(x.hi * taken.weight.hi);
    for (const double weight : {taken.weight.hi, taken.weight.lo}) {
      if (weight == 0) continue;
      const Dyadic factor = Dyadic::Of(weight);
      for (const double part : {x.hi, x.lo}) {
        if (part == 0) continue;
        const Dyadic term = Dyadic::Of(part);
        const Uint128 product = Uint128{term.magnitude} * factor.magnitude;
        const int exponent =
            term.exponent + static_cast<int>(taken.exact.exponent) + factor.exponent;
        for (const int shift : {0, 64}) {
          const Dyadic half = {static_cast<uint64_t>(product >> shift), exponent + shift,
                               term.negative != factor.negative};
          weight_ == 1 ? total.sum.Add(half) : total.sum.AddProduct(half, Dyadic::Of(weight_));
        }
      }
    }
  }

  TR_HOST_DEVICE void AddWeight(Recount& total, Pair weight) const {
    for (const double part : {weight.hi, weight.lo}) {
      if (part == 0 || places_.of_weights == 0) continue;
      Dyadic term = Dyadic::Of(part);
      term.exponent +=
          32 * (places_.lowest + places_.count - places_.of_weights - places_.lowest_of_weights);
      total.sum.Add(term);
    }
  }

  Walk walk_;
  Loader loader_;
  bool mean_;
  double weight_;
  Places places_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_RECOUNT_H_
