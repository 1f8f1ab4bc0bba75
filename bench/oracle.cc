#include "bench/oracle.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "bench/parallel.h"
#include "tests/reference_fold.h"

namespace tensorreduce::bench {
namespace {

// Holds every 64-bit integer, and sums with 11 bits more than float64.
using Wide = long double;

constexpr int64_t kRunLength = 1 << 10;
constexpr int64_t kPieceLength = 1 << 20;

// What any op needs to know of consecutive elements. Each op fills in only its own fields.
struct Summary {
  Wide sum = 0;
  Wide magnitudes = 0;
  Wide squares = 0;
  Wide product = 1;
  // The greatest key, and where it first stands. Minima negate the key.
  Wide best = -std::numeric_limits<Wide>::infinity();
  int64_t position = 0;
  // The whole of an integer sum, product, bitwise result or count.
  uint64_t bits = 0;
};

// The elements of one output: the first `length`, in row-major order, of the reduced dims.
struct Line {
  int64_t offset;
  int64_t length;
};

Line LineOf(const Case& spec, int64_t output) {
  Line line{spec.view.offset(), 1};
  for (int d = spec.view.rank() - 1; d >= 0; --d) {
    const int64_t size = spec.view.shape()[d];
    const bool reduced = std::ranges::binary_search(spec.dims, d);
    if (reduced) {
      line.length *= spec.scan ? output % size + 1 : size;
    } else {
      line.offset += output % size * spec.view.strides()[d];
    }
    if (!reduced || spec.scan) output /= size;
  }
  return line;
}

bool UsesIntegers(const Case& spec) {
  constexpr std::array kStatistics = {Op::kMean, Op::kVar, Op::kStd, Op::kL2Norm, Op::kLogSumExp};
  return !IsFloat(spec.view.dtype()) && spec.pre == Function::kNone &&
         std::ranges::count(kStatistics, spec.op) == 0;
}

// V is double or Int128.
template <typename V>
class Oracle {
 public:
  Oracle(const Case& spec, const RandomData& data)
      : spec_(spec),
        data_(data),
        single_(IsFloat(spec.view.dtype()) && spec.view.dtype() != DType::kFloat64) {}

  Summary Identity() const {
    if (spec_.op == Op::kBitAnd) return {.bits = ~uint64_t{0}};
    return {.bits = spec_.op == Op::kProd ? 1U : 0U};
  }

  Summary Summarize(const Line& line, int64_t begin, int64_t end) const {
    std::array<V, kRunLength> run;
    // Variances are summed about the line's first element, so that little cancels.
    V pivot = 0;
    if (spec_.op == Op::kVar || spec_.op == Op::kStd) Gather(line, 0, {&pivot, 1});
    Summary total = Identity();
    for (int64_t at = begin; at < end; at += kRunLength) {
      const absl::Span<V> values(run.data(), std::min(kRunLength, end - at));
      Gather(line, at, values);
      Append(total, SummarizeRun(values, at, pivot));
    }
    return total;
  }

  void Append(Summary& total, Summary next) const {
    if (spec_.op == Op::kLogSumExp && total.best != next.best) {
      (total.best < next.best ? total : next).sum *= std::exp(-std::fabs(total.best - next.best));
    }
    total.sum += next.sum;
    total.magnitudes += next.magnitudes;
    total.squares += next.squares;
    total.product *= next.product;
    if (next.best > total.best) total.best = next.best, total.position = next.position;
    total.bits = CombineBits(total.bits, next.bits);
  }

  Expectation Finish(const Summary& s, int64_t length) const {
    const auto n = static_cast<Wide>(length);
    // Devices round `pre` differently, by a few units in the last place.
    const Wide pre_error = spec_.pre == Function::kNone ? 0 : single_ ? 0x1p-21 : 0x1p-50;
    const Wide sum_error = (single_ ? 0x1p-19 : 0x1p-45) + pre_error;
    Wide sum_tolerance = sum_error * s.magnitudes;
    if (data_.distribution() == Distribution::kWhole)
      sum_tolerance = std::min(sum_tolerance, 0.25L);
    const auto near = [](Wide value, Wide tolerance) {
      return Expectation{Scalar::Float(static_cast<double>(value)), static_cast<double>(tolerance)};
    };
    const auto exactly = [](Int128 value) { return Expectation{Scalar::Integer(value)}; };
    switch (spec_.op) {
      case Op::kSum:
      case Op::kAbsSum:
        if (kIntegers) return exactly(s.bits);
        return near(spec_.op == Op::kSum ? s.sum : s.magnitudes, sum_tolerance);
      case Op::kProd:
        if (kIntegers) return exactly(s.bits);
        return near(s.product, n * (0x1p-53 + pre_error) * std::fabs(s.product));
      case Op::kMin:
      case Op::kMax:
      case Op::kAbsMax: {
        const Wide extreme = spec_.op == Op::kMin ? -s.best : s.best;
        if (kIntegers) return exactly(static_cast<Int128>(extreme));
        return near(extreme, pre_error * std::fabs(extreme));
      }
      case Op::kMean:
        return near(s.sum / n, sum_tolerance / n);
      case Op::kVar:
      case Op::kStd: {
        const Wide variance = (s.squares - s.sum * s.sum / n) / n;
        const Wide result = spec_.op == Op::kVar ? variance : std::sqrt(variance);
        return near(result, (single_ ? 1e-5 : 1e-9) * result);
      }
      case Op::kL2Norm:
        return near(std::sqrt(s.squares), sum_error * std::sqrt(s.squares));
      case Op::kLogSumExp: {
        const Wide result = std::isinf(s.best) ? s.best : s.best + std::log(s.sum);
        return near(result, (single_ ? 1e-5 : 1e-12) * std::max<Wide>(1, std::fabs(result)));
      }
      case Op::kArgMin:
      case Op::kArgMax:
        return exactly(s.position);
      case Op::kAny:
        return exactly(s.bits > 0);
      case Op::kAll:
        return exactly(s.bits == static_cast<uint64_t>(length));
      case Op::kBitAnd:
      case Op::kBitOr:
      case Op::kBitXor:
      case Op::kCount:
      case Op::kCountNonzero:
      case Op::kCountNan:
      case Op::kCountInf:
        return exactly(s.bits);
      default:  // No case file has an order statistic.
        __builtin_unreachable();
    }
  }

 private:
  static constexpr bool kIntegers = std::is_same_v<V, Int128>;

  static V Abs(V x) { return std::max(x, -x); }

  uint64_t CombineBits(uint64_t a, uint64_t b) const {
    switch (spec_.op) {
      case Op::kProd:
        return a * b;
      case Op::kBitAnd:
        return a & b;
      case Op::kBitOr:
        return a | b;
      case Op::kBitXor:
        return a ^ b;
      default:
        return a + b;
    }
  }

  // The line's elements from `position` on, after `pre`.
  void Gather(const Line& line, int64_t position, absl::Span<V> values) const {
    const Extents& shape = spec_.view.shape();
    const Extents& strides = spec_.view.strides();
    const int64_t inner_size = spec_.dims.empty() ? 1 : shape[spec_.dims.back()];
    const int64_t inner_stride = spec_.dims.empty() ? 0 : strides[spec_.dims.back()];
    for (absl::Span<V> rest = values; !rest.empty();) {
      int64_t offset = line.offset;
      int64_t outer = position;
      for (auto d = spec_.dims.rbegin(); d != spec_.dims.rend(); outer /= shape[*d++]) {
        offset += outer % shape[*d] * strides[*d];
      }
      const int64_t count = std::min<int64_t>(rest.size(), inner_size - position % inner_size);
      data_.Read(offset, inner_stride, rest.first(count));
      rest.remove_prefix(count);
      position += count;
    }
    if constexpr (!kIntegers) {
      if (spec_.pre == Function::kNone) return;
      for (V& x : values) {
        x = reference::Apply<double>(spec_.pre, x);
        if (single_) x = static_cast<float>(x);
      }
    }
  }

  Summary SummarizeRun(absl::Span<const V> values, int64_t position, V pivot) const {
    Summary s = Identity();
    const auto find_best = [&](auto key) {
      const auto best = std::ranges::max_element(values, {}, key);
      s.best = static_cast<Wide>(key(*best));
      s.position = position + (best - values.begin());
    };
    const auto count = [&](auto test) { s.bits = std::ranges::count_if(values, test); };
    switch (spec_.op) {
      case Op::kMin:
      case Op::kArgMin:
        find_best([](V x) { return -x; });
        break;
      case Op::kMax:
      case Op::kArgMax:
        find_best([](V x) { return x; });
        break;
      case Op::kAbsMax:
        find_best([](V x) { return Abs(x); });
        break;
      case Op::kLogSumExp:
        find_best([](V x) { return x; });
        for (const V x : values) s.sum += std::exp(static_cast<double>(x - s.best));
        break;
      case Op::kAny:
      case Op::kAll:
      case Op::kCountNonzero:
        count([](V x) { return x != 0; });
        break;
      case Op::kCount:
        s.bits = values.size();
        break;
      case Op::kCountNan:
        count([](V x) { return std::isnan(static_cast<double>(x)); });
        break;
      case Op::kCountInf:
        count([](V x) { return std::isinf(static_cast<double>(x)); });
        break;
      default:
        Accumulate(values, pivot, s);
    }
    return s;
  }

  void Accumulate(absl::Span<const V> values, V pivot, Summary& s) const {
    if constexpr (kIntegers) {
      uint64_t bits = s.bits;
      for (const V x : values) bits = CombineBits(bits, spec_.op == Op::kAbsSum ? Abs(x) : x);
      s.bits = bits;
    } else if (spec_.op == Op::kProd) {
      for (const V x : values) s.product *= x;
    } else {
      for (const V x : values) {
        const Wide shifted = Wide{x} - pivot;
        s.sum += shifted;
        s.magnitudes += std::fabs(shifted);
        s.squares += shifted * shifted;
      }
    }
  }

  const Case& spec_;
  const RandomData& data_;
  // Whether the bounds are float32's rather than float64's.
  bool single_;
};

template <typename V>
std::vector<Expectation> ExpectAs(const Case& spec, const RandomData& data,
                                  absl::Span<const int64_t> outputs) {
  struct Piece {
    Line line;
    int64_t begin;
    Summary summary;
  };
  std::vector<Piece> pieces;
  for (const int64_t output : outputs) {
    const Line line = LineOf(spec, output);
    for (int64_t at = 0; at < line.length; at += kPieceLength) pieces.push_back({line, at});
  }
  const Oracle<V> oracle(spec, data);
  ParallelFor(std::ssize(pieces), [&](int64_t i) {
    auto& [line, begin, summary] = pieces[i];
    summary = oracle.Summarize(line, begin, std::min(begin + kPieceLength, line.length));
  });
  std::vector<Expectation> expectations;
  Summary total;
  for (const auto& [line, begin, summary] : pieces) {
    if (begin == 0) total = oracle.Identity();
    oracle.Append(total, summary);
    if (begin + kPieceLength >= line.length)
      expectations.push_back(oracle.Finish(total, line.length));
  }
  return expectations;
}

}  // namespace

int64_t OutputCount(const Case& spec) {
  return spec.scan ? spec.view.size() : spec.view.size() / LineOf(spec, 0).length;
}

std::vector<Expectation> Expect(const Case& spec, const RandomData& data,
                                absl::Span<const int64_t> outputs) {
  return UsesIntegers(spec) ? ExpectAs<Int128>(spec, data, outputs)
                            : ExpectAs<double>(spec, data, outputs);
}

}  // namespace tensorreduce::bench
