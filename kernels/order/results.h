// From the keys that were found to the results, on the host and the device alike.

#ifndef TENSORREDUCE_KERNELS_ORDER_RESULTS_H_
#define TENSORREDUCE_KERNELS_ORDER_RESULTS_H_

#include <cmath>
#include <cstddef>
#include <cstdint>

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
        skip_nan_(elements.skip_nan) {}

  TR_HOST_DEVICE const Ranking& ranking() const { return selection_.ranking; }
  // Whether an output of `count` elements, `valid` of them numbers, has NaN for its results.
  TR_HOST_DEVICE bool IsNan(int64_t valid, int64_t count) const {
    return valid == 0 || (valid < count && !skip_nan_);
  }
  TR_HOST_DEVICE bool AreFinite(uint64_t least, uint64_t greatest) const {
    return values_.AreFinite(least, greatest);
  }
  TR_HOST_DEVICE uint64_t nan() const { return values_.order.all; }

  // That of pair i. Keys of NaNs give NaN, whatever `valid` is.
  TR_HOST_DEVICE void Quantile(int64_t output, int i, uint64_t lower, uint64_t upper,
                               int64_t valid) const {
    Scalar result = values_.order.IsNan(lower) ? Scalar::Float(NAN) : values_(lower);
    if (selection_.approximate) return Bucket(output, i, sketch::CodeOf(result.ToDouble()));
    if (lower != upper && !result.is_nan()) {
      const double between =
          Interpolate(result, values_(upper), ranking().At(i, valid).fraction, narrow());
      result = Scalar::Float(std::isnan(between) ? NAN : between);
    }
    Store(output, ranking().PlaceOf(i), result);
  }
  TR_HOST_DEVICE void Bucket(int64_t output, int i, int code) const {
    Store(output, ranking().PlaceOf(i),
          Scalar::Float(sketch::ValueOf(code, SizeOf(selection_.dtype) <= 4)));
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

 private:
  TR_HOST_DEVICE bool narrow() const {
    return selection_.dtype != DType::kFloat64 && selection_.post == Function::kNone;
  }
  TR_HOST_DEVICE void Store(int64_t output, int64_t place, Scalar result) const {
    if (selection_.post != Function::kNone)
      result = Scalar::Float(Apply(selection_.post, AsWide(result.ToDouble())));
    std::byte* const to = results_ + selection_.axis.At(output, place) * SizeOf(selection_.dtype);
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
};

class TopResults {
 public:
  TopResults(const Elements& elements, const Top& top, const OrderOutput& output)
      : elements_(elements), values_(elements), top_(top), output_(output) {}

  // The element has this ranked key and index, and lies at `offset` of `input`.
  TR_HOST_DEVICE void Write(int64_t output, int64_t place, uint64_t ranked, int64_t index,
                            const std::byte* input, int64_t offset) const {
    const Ordering<uint64_t>& order = values_.order;
    const bool is_float = IsFloat(values_.dtype);
    const bool is_nan = is_float && ranked == order.nan;
    Scalar value = is_nan ? Scalar::Float(NAN) : values_(ranked - order.lift);
    // Both zeros have one key.
    if (is_float && value.ToDouble() == 0) value = Load(input, offset);
    const int64_t at = top_.axis.At(output, place);
    [[maybe_unused]] const bool fits =
        value.Store(top_.dtype, output_.results + at * SizeOf(top_.dtype));
    output_.indices[at] = is_nan && elements_.skip_nan ? -1 : index;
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

// The edge at which a value's bin starts or ends. Requires edges.scale, and a value in some bin.
TR_HOST_DEVICE int NearestEdge(const Edges& edges, double value) {
  const double rounded = MulAdd(value - edges.origin, edges.scale, 0x1.8p52);
  return std::min(static_cast<int>(std::bit_cast<int64_t>(rounded)), edges.top);
}
// The bin of a key that lies in one, for any edges. `starts[i]` is the first key of bin i.
template <typename Word>
TR_HOST_DEVICE int SearchBin(const Edges& edges, const auto& starts, Word key) {
  int bin = 0;
  for (int count = edges.top + 1; count > 1; count -= count / 2) {
    if (starts(bin + count / 2) <= key) bin += count / 2;
  }
  return bin;
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_ORDER_RESULTS_H_
