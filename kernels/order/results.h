// From the keys that were found to the results, on the host and the device alike.

#ifndef TENSORREDUCE_KERNELS_ORDER_RESULTS_H_
#define TENSORREDUCE_KERNELS_ORDER_RESULTS_H_

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "kernels/ops/estimate.h"
#include "kernels/ops/function.h"
#include "kernels/order/exact_means.h"
#include "kernels/order/sketch.h"
#include "kernels/order/task.h"

namespace tensorreduce {

class SelectionResults {
 public:
  SelectionResults(const Elements& elements, const Selection& selection, std::byte* results)
      : values_(elements),
        places_(elements.key_dtype),
        selection_(selection),
        results_(results),
        skip_nan_(elements.skip_nan),
        bytes_(SizeOf(selection.dtype)),
        plain_(!selection.approximate && selection.post == Function::kNone),
        exact_doubles_(IsFloat(elements.key_dtype) || elements.key_bytes() < 8) {}

  TR_HOST_DEVICE const Ranking& ranking() const { return selection_.ranking; }
  // Whether an output of `count` elements, `valid` of them numbers, has NaN for its results.
  TR_HOST_DEVICE bool IsNan(int64_t valid, int64_t count) const {
    return valid == 0 || (valid < count && !skip_nan_);
  }
  TR_HOST_DEVICE bool AreFinite(uint64_t least, uint64_t greatest) const {
    return values_.AreFinite(least, greatest);
  }
  TR_HOST_DEVICE uint64_t nan() const { return values_.order.all; }

  // That of pair i. Keys of NaNs give NaN.
  TR_HOST_DEVICE void Quantile(int64_t output, int i, uint64_t lower, uint64_t upper,
                               double fraction) const {
    Scalar result = values_.order.IsNan(lower) ? Scalar::Float(NAN) : values_(lower);
    if (selection_.approximate) return Bucket(output, i, sketch::CodeOf(result.ToDouble()));
    if (lower != upper && !result.is_nan()) {
      const double between = Interpolate(result, values_(upper), fraction, narrow());
      result = Scalar::Float(std::isnan(between) ? NAN : between);
    }
    Store(output, ranking().PlaceOf(i), result);
  }
  // The same for two numbers in an everyday request, in far fewer steps. False for any other.
  template <typename Word>
  TR_HOST_DEVICE bool QuantileQuickly(int64_t output, int i, const Ordering<Word>& order,
                                      const Valuer<Word>& value, Word lower, Word upper,
                                      double fraction) const {
    const int64_t at = selection_.axis.At(output, ranking().PlaceOf(i));
    if (plain_ && lower == upper && selection_.dtype == values_.dtype) {
      KeyArray{results_, bytes_}.Set(at, WideKey(order.Decode(lower)));
      return true;
    }
    const bool wide = selection_.dtype == DType::kFloat64;
    if (!plain_ || !exact_doubles_ || !(wide || selection_.dtype == DType::kFloat32) ||
        !AreFinite(WideKey(lower), WideKey(upper)))
      return false;
    double x = value(order.Decode(lower));
    if (lower != upper)
      x = Interpolate(Scalar::Float(x), Scalar::Float(value(order.Decode(upper))), fraction, !wide);
    wide ? StoreAs(results_ + at * 8, x) : StoreAs(results_ + at * 4, RoundTo<float>(x));
    return true;
  }
  TR_HOST_DEVICE void Bucket(int64_t output, int i, int code) const {
    Store(output, ranking().PlaceOf(i), Scalar::Float(sketch::ValueOf(code, selection_.dtype)));
  }
  // `digits` hold the clamped sum, or else that of the elements which stay.
  TR_HOST_DEVICE void Trimmed(int64_t output, uint64_t least, uint64_t greatest, int64_t valid,
                              int64_t* digits, bool clamped = true) const {
    if (values_.order.IsNan(least)) return Store(output, 0, Scalar::Float(NAN));
    const int64_t cut = ranking().At(0, valid).lower;
    const double mean = TrimmedMean(places_, digits, values_(least), values_(greatest),
                                    valid - 2 * cut, clamped ? cut : 0, narrow());
    Store(output, 0, Scalar::Float(std::isnan(mean) ? NAN : mean));
  }
  // From the sum of the elements which stay. False if that is too close to a tie to tell.
  TR_HOST_DEVICE bool TrimmedQuickly(int64_t output, Pair sum, int64_t staying) const {
    const Ends ends =
        EndsOf(Divide({sum.hi, sum.lo, 0}, {static_cast<double>(staying), 0, 0}), narrow());
    if (ends.low == ends.high) Store(output, 0, Scalar::Float(ends.high));
    return ends.low == ends.high;
  }
  // `key(rank)` is a word. Those of the two ends are where a sort would put them, and the elements
  // which stay lie between. `valid` is 0 if the result is NaN.
  template <typename Word>
  TR_HOST_DEVICE void TrimmedOfKeys(int64_t output, const Ordering<Word>& order,
                                    const Valuer<Word>& value, const auto& key,
                                    int64_t valid) const {
    if (valid == 0) return Store(output, 0, Scalar::Float(NAN));
    const int64_t first = ranking().At(0, valid).lower;
    const int64_t last = valid - 1 - first;
    const uint64_t least = WideKey(key(first));
    const uint64_t greatest = WideKey(key(last));
    int64_t spilled[TrimPlaces::kMost];
    TrimSum sum(places_, spilled);
    if (AreFinite(least, greatest)) {
      for (int64_t rank = first; rank <= last; ++rank) sum.Add(value, order.Decode(key(rank)));
      if (!sum.spilled() && TrimmedQuickly(output, sum.pair(), last - first + 1)) return;
    }
    int64_t digits[TrimPlaces::kMost];
    for (int i = 0; i < places_.count; ++i) digits[i] = 0;
    sum.Flush([&](int i, int64_t digit) { digits[i] += digit; });
    Trimmed(output, least, greatest, valid, digits, /*clamped=*/false);
  }

 private:
  TR_HOST_DEVICE bool narrow() const {
    return selection_.dtype != DType::kFloat64 && selection_.post == Function::kNone;
  }
  TR_HOST_DEVICE void Store(int64_t output, int64_t place, Scalar result) const {
    if (selection_.post != Function::kNone)
      result = Scalar::Float(Apply(selection_.post, AsWide(result.ToDouble())));
    std::byte* const to = results_ + selection_.axis.At(output, place) * bytes_;
    if (selection_.dtype == DType::kFloat32 && result.is_float())
      return StoreAs(to, RoundTo<float>(result.ToDouble()));
    // An integer dtype is the input's own.
    [[maybe_unused]] const bool fits = result.Store(selection_.dtype, to);
  }

  KeyValues values_;
  TrimPlaces places_;
  Selection selection_;
  std::byte* results_;
  bool skip_nan_;
  int bytes_;
  bool plain_;
  bool exact_doubles_;
};

class TopResults {
 public:
  TopResults(const Elements& elements, const Top& top, const OrderOutput& output)
      : elements_(elements), values_(elements), top_(top), output_(output) {}

  // The element has this ranked key and index, and lies at `offset` of `input`.
  TR_HOST_DEVICE void Write(int64_t output, int64_t place, uint64_t ranked, int64_t index,
                            const std::byte* input, int64_t offset) const {
    const Ordering<uint64_t>& order = values_.order;
    const bool is_float = order.bias != 0;
    const bool is_nan = is_float && ranked == order.nan;
    const int64_t at = top_.axis.At(output, place);
    output_.indices[at] = is_nan && elements_.skip_nan ? -1 : index;
    // Both zeros have one key.
    const bool is_zero = is_float && ranked - order.lift == order.zero;
    if (top_.dtype == values_.dtype && !is_nan && !is_zero) [[likely]]
      return KeyArray{output_.results, 8 - order.spare / 8}.Set(at,
                                                                order.Decode(ranked - order.lift));
    const Scalar value = is_nan    ? Scalar::Float(NAN)
                         : is_zero ? Load(input, offset)
                                   : values_(ranked - order.lift);
    [[maybe_unused]] const bool fits =
        value.Store(top_.dtype, output_.results + at * SizeOf(top_.dtype));
  }

 private:
  TR_HOST_DEVICE Scalar Load(const std::byte* input, int64_t offset) const {
    const Run<uint64_t, 1> element = {LoadAny(input, offset, SizeOf(elements_.dtype))};
    if (!elements_.converts()) return values_.OfWord(element.words[0]);
    return Scalar::Float(elements_.key_bytes() == 4
                             ? ConvertRun<float>(element, elements_.dtype, elements_.pre).run[0]
                             : ConvertRun<double>(element, elements_.dtype, elements_.pre).run[0]);
  }

  Elements elements_;
  KeyValues values_;
  Top top_;
  OrderOutput output_;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_RESULTS_H_
