#include "tests/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "tensor/scalar.h"

namespace tensorreduce::reference {
namespace {

constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

// Reads a tensor's buffer by element.
class Reader {
 public:
  explicit Reader(const Tensor& tensor) : dtype_(tensor.view.dtype()), data_(tensor.data) {
    data_.Flatten();
  }

  Scalar operator[](int64_t at) const {
    return Scalar::Load(dtype_, data_.TryFlat()->data() + at * SizeOf(dtype_));
  }

 private:
  DType dtype_;
  absl::Cord data_;
};

// Some of a view's dims.
struct Axes {
  // How far the element at a row-major position lies from the first.
  int64_t Distance(int64_t position) const {
    int64_t distance = 0;
    for (size_t d = shape.size(); d-- > 0; position /= shape[d]) {
      distance += position % shape[d] * strides[d];
    }
    return distance;
  }

  void Walk(int64_t at, absl::FunctionRef<void(int64_t)> visit, size_t d = 0) const {
    if (d == shape.size()) return visit(at);
    for (int64_t i = 0; i < shape[d]; ++i) Walk(at + i * strides[d], visit, d + 1);
  }

  int64_t size() const { return ElementCount(shape).value(); }

  Extents shape;
  Extents strides;
};

bool IsReduced(const Reduction& reduction, int d, int rank) {
  if (reduction.dims.empty()) return !reduction.elementwise;
  return std::ranges::any_of(reduction.dims, [&](int dim) { return dim == d || dim + rank == d; });
}

Axes Select(const View& view, const Reduction& reduction, bool reduced) {
  Axes axes;
  for (int d = 0; d < view.rank(); ++d) {
    if (IsReduced(reduction, d, view.rank()) != reduced) continue;
    axes.shape.push_back(view.shape()[d]);
    axes.strides.push_back(view.strides()[d]);
  }
  return axes;
}

Scalar ElementAt(const Reader& reader, const View& view, int64_t position) {
  return reader[view.offset() + Axes{view.shape(), view.strides()}.Distance(position)];
}

DType UnsignedLike(DType dtype) {
  for (const DType other : kAllDTypes) {
    if (IsUnsignedInteger(other) && SizeOf(other) == SizeOf(dtype)) return other;
  }
  return dtype;
}

// The greatest value, or infinity where there is one; and likewise the least.
Real Extreme(DType dtype, bool greatest) {
  if (IsFloat(dtype))
    return (greatest ? 1 : -1) * (dtype == DType::kFloat8E4M3FN ? 448 : kInfinity);
  if (dtype == DType::kBool) return greatest;
  const Real values = std::ldexp(Real{1}, 8 * SizeOf(dtype));
  if (IsUnsignedInteger(dtype)) return greatest ? values - 1 : 0;
  return greatest ? values / 2 - 1 : -values / 2;
}

// Overflow gives infinity, even in the dtype that stores it as NaN.
Real Round(Real x, DType dtype) {
  if (!IsFloat(dtype) || !std::isfinite(x)) return x;
  const auto near = static_cast<double>(x);
  if (dtype == DType::kFloat64) return near;
  // Rounding to odd keeps a near tie from becoming one.
  const bool moves = near != x && std::isfinite(near) && (std::bit_cast<uint64_t>(near) & 1) == 0;
  const Scalar scalar =
      Scalar::Float(moves ? std::nextafter(near, x > near ? HUGE_VAL : -HUGE_VAL) : near);
  uint64_t element = 0;
  const bool stored = scalar.Store(dtype, &element);
  const double rounded = Scalar::Load(dtype, &element).ToDouble();
  return stored && !std::isnan(rounded) ? rounded : std::copysign(kInfinity, x);
}

bool Allows(const Expected& want, DType dtype, Real got) {
  const Real low = Round(want.low, dtype);
  const Real high = Round(want.high, dtype);
  if (std::isnan(got)) {
    return std::isnan(want.value) || want.or_nan ||
           (dtype == DType::kFloat8E4M3FN && (std::isinf(low) || std::isinf(high)));
  }
  if (got == 0 && want.signed_zero && std::signbit(got) != std::signbit(want.value)) return false;
  return low <= got && got <= high;
}

// An answer with its dtype and no elements yet.
absl::StatusOr<Answer> Begin(const Reduction& reduction, DType input, std::optional<DType> asked) {
  const std::optional<DType> usual = ResultType(reduction, input);
  if (!usual) return absl::InvalidArgumentError("a bit op on floats");
  if (asked && IsFloat(*usual) && !IsFloat(*asked)) {
    return absl::InvalidArgumentError("a float result as an integer");
  }
  return Answer{.dtype = asked.value_or(*usual)};
}

absl::StatusOr<Answer> IfInRange(Answer answer, bool wrap) {
  if (IsFloat(answer.dtype)) return answer;
  const Real least = Extreme(answer.dtype, false);
  const Real greatest = Extreme(answer.dtype, true);
  for (Expected& element : answer.elements) {
    if (wrap) {
      const auto bits = static_cast<uint64_t>(static_cast<Int128>(element.value));
      element.value = element.low = element.high = ToReal(Scalar::Load(answer.dtype, &bits));
    }
    if (element.value < least || element.value > greatest) {
      return absl::OutOfRangeError(
          absl::StrFormat("%.0Lf doesn't fit %s", element.value, Name(answer.dtype)));
    }
  }
  return answer;
}

}  // namespace

std::optional<DType> ResultType(const Reduction& reduction, DType input) {
  const DType element = ElementType(input, reduction.pre);
  const DType real = IsFloat(element) && SizeOf(element) < 8 ? DType::kFloat32 : DType::kFloat64;
  DType result = DType::kInt64;
  switch (reduction.op) {
    case Op::kSum:
    case Op::kAbsSum:
    case Op::kProd:
      if (IsFloat(element)) result = real;
      if (IsUnsignedInteger(element)) result = DType::kUint64;
      break;
    case Op::kMin:
    case Op::kMax:
      result = element;
      break;
    case Op::kAbsMax:
      result = IsSignedInteger(element) ? UnsignedLike(element) : element;
      break;
    case Op::kMean:
    case Op::kVar:
    case Op::kStd:
    case Op::kL2Norm:
    case Op::kLogSumExp:
      result = real;
      break;
    case Op::kBitAnd:
    case Op::kBitOr:
    case Op::kBitXor:
      if (IsFloat(element)) return std::nullopt;
      result = element;
      break;
    case Op::kAny:
    case Op::kAll:
      result = DType::kBool;
      break;
    default:  // Indices and counts.
      break;
  }
  return reduction.post != Function::kNone && !IsFloat(result) ? DType::kFloat64 : result;
}

absl::StatusOr<Answer> Reduce(const Tensor& input, const Reduction& reduction,
                              const std::optional<Tensor>& accumulator) {
  return ReducePieces({Piece{input}}, reduction, accumulator);
}

absl::StatusOr<Answer> ReducePieces(absl::Span<const Piece> pieces, const Reduction& reduction,
                                    const std::optional<Tensor>& accumulator) {
  const View& first = pieces.front().input.view;
  absl::StatusOr<Answer> answer = Begin(
      reduction, first.dtype(), accumulator ? accumulator->view.dtype() : reduction.out_dtype);
  if (!answer.ok()) return answer;
  for (int d = 0; d < first.rank(); ++d) {
    const bool reduced = IsReduced(reduction, d, first.rank());
    if (!reduced || reduction.keepdim) answer->shape.push_back(reduced ? 1 : first.shape()[d]);
  }

  struct Source {
    Reader reader;
    Axes kept;
    Axes reduced;
    int64_t offset;
    double weight;
  };
  std::vector<Source> sources;
  for (const auto& [input, weight] : pieces) {
    if (input.view.size() == 0) continue;
    sources.push_back({Reader(input), Select(input.view, reduction, false),
                       Select(input.view, reduction, true), input.view.offset(), weight});
  }
  const int64_t outputs = ElementCount(answer->shape).value();
  const Op op = reduction.op;
  if (sources.empty() && outputs > 0 && !accumulator &&
      (op == Op::kMin || op == Op::kMax || op == Op::kArgMin || op == Op::kArgMax)) {
    return absl::InvalidArgumentError("an empty reduction with no identity");
  }

  std::optional<Reader> priors;
  if (accumulator) priors.emplace(*accumulator);
  answer->elements.reserve(outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    Fold fold(reduction, first.dtype());
    if (priors) fold.AddPrior(ElementAt(*priors, accumulator->view, output));
    for (const Source& source : sources) {
      source.reduced.Walk(source.offset + source.kept.Distance(output),
                          [&](int64_t at) { fold.Add(source.reader[at], source.weight); });
    }
    answer->elements.push_back(fold.Result());
  }
  return IfInRange(*std::move(answer), reduction.wrap);
}

absl::StatusOr<Answer> Cumulate(const Tensor& input, const Scan& scan) {
  const View& view = input.view;
  const Reduction reduction = {
      .op = scan.op, .dims = {scan.dim.value_or(0)}, .skip_nan = scan.skip_nan, .wrap = scan.wrap};
  absl::StatusOr<Answer> answer = Begin(reduction, view.dtype(), scan.out_dtype);
  if (!answer.ok()) return answer;
  answer->shape.assign(view.shape().begin(), view.shape().end());
  if (view.size() == 0) return answer;
  answer->elements.resize(view.size());

  const View output = View::Dense(view.dtype(), view.shape());
  const Axes lines = Select(view, reduction, false);
  const Axes output_lines = Select(output, reduction, false);
  const Axes along = Select(view, reduction, true);
  const int64_t output_stride = Select(output, reduction, true).strides[0];
  const int64_t length = along.size();
  const bool starts_from_extreme = scan.exclusive && (scan.op == Op::kMin || scan.op == Op::kMax);
  const Real identity = Extreme(view.dtype(), scan.op == Op::kMin);
  const Reader reader(input);
  for (int64_t line = 0; line < lines.size(); ++line) {
    const int64_t from = view.offset() + lines.Distance(line);
    const int64_t to = output_lines.Distance(line);
    Fold fold(reduction, view.dtype(), /*scan=*/true);
    bool begun = false;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t i = scan.reverse ? length - 1 - step : step;
      const Scalar x = reader[from + i * along.strides[0]];
      Expected& result = answer->elements[to + i * output_stride];
      if (!scan.exclusive) fold.Add(x);
      result = fold.Result();
      if (scan.exclusive) fold.Add(x);
      if (starts_from_extreme && !begun) {
        // Both "starts from the identity" and "NaN until a number comes" describe this output.
        const bool or_nan = scan.skip_nan && IsFloat(view.dtype());
        result = {identity, identity, identity, or_nan};
      }
      begun |= !(scan.skip_nan && x.is_nan());
    }
  }
  return IfInRange(*std::move(answer), scan.wrap);
}

absl::Status Check(const Answer& answer, const Tensor& output) {
  const View& view = output.view;
  if (view.dtype() != answer.dtype || !std::ranges::equal(view.shape(), answer.shape)) {
    return absl::InternalError(absl::StrFormat("got %s %s, wanted %s %s", Name(view.dtype()),
                                               ShapeToString(view.shape()), Name(answer.dtype),
                                               ShapeToString(answer.shape)));
  }
  const Reader reader(output);
  int64_t index = 0;
  int64_t wrong = 0;
  std::string first;
  view.ForEachOffset([&](int64_t at) {
    const Expected& want = answer.elements[index];
    const Real got = ToReal(reader[at]);
    if (!Allows(want, answer.dtype, got) && wrong++ == 0) {
      first = absl::StrFormat("output %d is %.20Lg, wanted %.20Lg", index, got, want.value);
      if (want.low < want.high) {
        absl::StrAppendFormat(&first, " (from %.20Lg to %.20Lg)", want.low, want.high);
      }
    }
    ++index;
  });
  if (wrong == 0) return absl::OkStatus();
  return absl::InternalError(absl::StrFormat("%s; %d of %d are wrong", first, wrong, view.size()));
}

}  // namespace tensorreduce::reference
