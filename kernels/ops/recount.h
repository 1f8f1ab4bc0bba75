// The slow way to a sum, for the outputs that a pass left in doubt: their elements are read again,
// into a LongSum.

#ifndef TENSORREDUCE_KERNELS_OPS_RECOUNT_H_
#define TENSORREDUCE_KERNELS_OPS_RECOUNT_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/ops/converted.h"
#include "kernels/ops/long_sum.h"
#include "kernels/ops/sum_join.h"

namespace tensorreduce {

// The places of the digits that a recount needs.
struct Places {
  // `weight` and `prior` are those of a Joining.
  static Places For(const ReducerSpec& spec, double weight = 1,
                    const PriorResults* prior = nullptr) {
    // From the last bit of its least value as a float64, to the first of its greatest.
    const auto exponents = [](DType dtype) {
      if (!IsFloat(dtype)) return std::pair(0, 64);
      return dtype == DType::kFloat64 ? std::pair(-1074, 1024) : std::pair(-201, 128);
    };
    auto [low, high] = exponents(spec.mapped_dtype());
    if (spec.pre == Function::kSquare) low = 2 * low - 54, high *= 2;
    if (weight != 1) low += Dyadic::Of(weight).exponent, high += Dyadic::Of(weight).exponent + 53;
    if (prior != nullptr && prior->data != nullptr) {
      low = std::min(low, exponents(prior->dtype).first);
      high = std::max(high, exponents(prior->dtype).second);
    }
    // Room for 2^63 elements.
    return {low >> 5, ((high + 64) >> 5) + 2 - (low >> 5)};
  }

  int lowest;
  int count;
  // The last so many hold a second sum, of weights, whose own places start at `lowest_of_weights`.
  int of_weights = 0;
  int lowest_of_weights = 0;
};

// The sum of some of an output's elements. It lives in `Words(places)` words, `stride` apart, and
// two such sums join by adding their words.
class Recount {
 public:
  static constexpr int Words(Places places) { return kCounters + places.count; }

  TR_HOST_DEVICE Recount(int64_t* words, int stride, Places places)
      : sum(words + kCounters * stride, stride, places.lowest),
        words_(words),
        stride_(stride),
        places_(places) {
    for (int i = 0; i < Words(places); ++i) word(i) = 0;
  }

  TR_HOST_DEVICE int64_t& word(int i) const { return words_[i * stride_]; }
  // `other(i)` is word i of another.
  TR_HOST_DEVICE void Join(const auto& other) {
    for (int i = 0; i < Words(places_); ++i) word(i) += other(i);
    sum.Cover(places_.lowest, places_.lowest + places_.count);
  }

  TR_HOST_DEVICE void Omit() const { ++word(0); }
  TR_HOST_DEVICE int64_t omitted() const { return word(0); }
  TR_HOST_DEVICE void AddNonFinite(double x) const {
    if (!(x < 0)) ++word(1);
    if (!(x > 0)) ++word(2);
  }
  // Their sum, or zero if there were none.
  TR_HOST_DEVICE double non_finite() const {
    return Canonical((word(1) > 0 ? INFINITY : 0) - (word(2) > 0 ? INFINITY : 0));
  }

  TR_HOST_DEVICE void AddPrior(const Joining& joining, int64_t i) {
    if (joining.prior.data == nullptr) return;
    const Scalar prior = PriorOfSum(joining, i);
    if (prior.is_float() && !std::isfinite(prior.ToDouble())) {
      AddNonFinite(prior.ToDouble());
    } else {
      sum.Add(Dyadic::Of(prior));
    }
  }

  // Writes the output's position and then its digits, which are int32s.
  TR_HOST_DEVICE void Record(int64_t position, int64_t* record) {
    sum.Carry();
    record[0] = position;
    for (int i = 0; i < places_.count; ++i) record[1 + i] = sum[places_.lowest + i];
  }

  LongSum sum;

 private:
  static constexpr int kCounters = 3;

  int64_t* words_;
  int stride_;
  Places places_;
};

class Recounter {
 public:
  static constexpr int kRun = 8;
  using Elements = Run<uint64_t, kRun>;

  // With no joining, sums are only recorded.
  Recounter(const ReducerSpec& spec, const Joining* joining)
      : spec_(spec),
        element_bytes_(SizeOf(spec.dtype)),
        // It cancels out of a mean.
        weight_(joining != nullptr && spec.op != Op::kMean ? joining->weight : 1),
        places_(Places::For(spec, weight_, joining != nullptr ? &joining->prior : nullptr)) {}

  TR_HOST_DEVICE Places places() const { return places_; }

  TR_HOST_DEVICE uint64_t Load(const std::byte* buffer, int64_t offset) const {
    return LoadAny(buffer, offset, element_bytes_);
  }

  // Adds the first `count`.
  TR_HOST_DEVICE void Fold(Recount& total, Elements run, int count) const {
    const bool floats = IsFloat(spec_.mapped_dtype());
    if (floats) run = std::bit_cast<Elements>(ToDoubles(run));
    for (int i = 0; i < count; ++i) {
      Dyadic term =
          floats ? FromFloat(total, FromWord<double>(run.words[0])) : FromInteger(run.words[0]);
      // Shifting them along keeps the words in a GPU's registers.
      TR_UNROLL
      for (int j = 0; j + 1 < kRun; ++j) run.words[j] = run.words[j + 1];
      if (spec_.op == Op::kAbsSum) term.negative = false;
      if (weight_ == 1) {
        total.sum.Add(term);
      } else {
        total.sum.AddProduct(term, Dyadic::Of(weight_));
      }
    }
  }

  // `total` has all the elements of output i.
  TR_HOST_DEVICE void Finish(Recount& total, const Joining& joining, int64_t i) const {
    total.AddPrior(joining, i);
    const int64_t divisor = spec_.op == Op::kMean ? spec_.count - total.omitted() : 1;
    if (divisor == 0) total.AddNonFinite(NAN);
    if (total.non_finite() != 0) return StoreResult(joining, Scalar::Float(total.non_finite()), i);
    const Leading sum = total.sum.Lead();
    StoreExact(joining, total.sum, divisor == 1 ? sum : sum.DividedBy(divisor), i);
  }

 private:
  // After `pre`, unless that is a square.
  TR_HOST_DEVICE Run<double, kRun> ToDoubles(const Elements& run) const {
    const Function pre = spec_.pre == Function::kSquare ? Function::kNone : spec_.pre;
    if (pre == Function::kNone || spec_.mapped_dtype() == DType::kFloat64)
      return ConvertRun<double>(run, spec_.dtype, pre).run;
    const Run<float, kRun> narrow = ConvertRun<float>(run, spec_.dtype, pre).run;
    Run<double, kRun> wide;
    TR_UNROLL
    for (int i = 0; i < kRun; ++i) wide.words[i] = ToWord(double{narrow[i]});
    return wide;
  }

  // Zero for a value that is not finite, which `total` counts apart.
  TR_HOST_DEVICE Dyadic FromFloat(const Recount& total, double x) const {
    const bool square = spec_.pre == Function::kSquare;
    if (!std::isfinite(x)) [[unlikely]] {
      if (Skips(spec_.skip_nan, x)) {
        total.Omit();
      } else {
        total.AddNonFinite(square || spec_.op == Op::kAbsSum ? std::fabs(x) : x);
      }
      return {};
    }
    if (!square) return Dyadic::Of(x);
    int exponent = 0;
    const double fraction = std::frexp(x, &exponent);
    const double product = fraction * fraction;
    Dyadic term = Dyadic::Of(
        spec_.mapped_dtype() == DType::kFloat64 ? product : double{static_cast<float>(product)});
    term.exponent += 2 * exponent;
    return term;
  }

  TR_HOST_DEVICE Dyadic FromInteger(uint64_t word) const {
    const bool negative = IsSignedInteger(spec_.dtype) && word >> 63 != 0;
    const uint64_t magnitude = (negative ? -word : word) >> (64 - 8 * element_bytes_);
    return {spec_.dtype == DType::kBool && magnitude != 0 ? 1 : magnitude, 0, negative};
  }

  ReducerSpec spec_;
  int element_bytes_;
  double weight_;
  Places places_;
};

// For a pass that finishes its own outputs, what a recount finishes the rest by.
inline Joining PlainJoining(ReducerSpec spec, std::byte* results) {
  spec.dtype = spec.mapped_dtype();
  return {.spec = spec, .results = results};
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_RECOUNT_H_
