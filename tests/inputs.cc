#include "tests/inputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace tensorreduce::tests {
namespace {

// Poisoned elements after the view's last.
constexpr int64_t kTail = 19;

void Store(const Scalar& value, DType dtype, char* element) {
  if (!value.Store(dtype, element))
    throw std::invalid_argument("a test value doesn't fit its dtype");
}

Int128 Greatest(DType dtype) {
  if (dtype == DType::kBool) return 1;
  return (Int128{1} << (8 * SizeOf(dtype) - (IsSignedInteger(dtype) ? 1 : 0))) - 1;
}

Int128 Least(DType dtype) { return IsSignedInteger(dtype) ? -Greatest(dtype) - 1 : 0; }

// The integer of `dtype` with these low bits.
Scalar FromBits(DType dtype, uint64_t bits) {
  return dtype == DType::kBool ? Scalar::Integer(bits & 1) : Scalar::Load(dtype, &bits);
}

Scalar Poison(DType dtype, const Reduction& reduction) {
  const Op op = reduction.op;
  const bool wants_least = op == Op::kMin || op == Op::kArgMin;
  if (op == Op::kAll || op == Op::kBitAnd || op == Op::kProd) return Scalar::Integer(0);
  if (!IsFloat(dtype)) {
    return op == Op::kBitOr ? FromBits(dtype, ~uint64_t{0})
                            : Scalar::Integer(wants_least ? Least(dtype) : Greatest(dtype));
  }
  if (op == Op::kCountNan || (!reduction.skip_nan && op != Op::kCountInf))
    return Scalar::Float(kNan);
  return Scalar::Float((wants_least ? -1 : 1) * (dtype == DType::kFloat8E4M3FN ? 448 : kInf));
}

Tensor Build(DType dtype, const Geometry& geometry, const Scalar& poison,
             absl::FunctionRef<Scalar(int64_t, int64_t)> source) {
  const Extents& shape = geometry.shape;
  const int rank = static_cast<int>(shape.size());
  const int64_t bytes = SizeOf(dtype);
  const Extents strides = geometry.strides.empty() ? RowMajorStrides(shape) : geometry.strides;
  const int64_t size = ElementCount(shape).value();

  // How far a step along each dim moves the output and the position.
  Extents outputs(rank, 0);
  Extents positions(rank, 0);
  int64_t last = geometry.offset;
  for (int64_t d = rank - 1, output = 1, position = 1; d >= 0; --d) {
    const bool reduced = geometry.reduces(static_cast<int>(d));
    (reduced ? positions : outputs)[d] = reduced ? position : output;
    (reduced ? position : output) *= shape[d];
    if (size > 0) last += std::max<int64_t>(strides[d], 0) * (shape[d] - 1);
  }

  // A scalar with no offset must fill its buffer.
  const int64_t elements = rank == 0 && last == 0 ? 1 : last + 1 + kTail;
  std::string data(elements * bytes, '\0');
  Store(poison, dtype, data.data());
  for (size_t filled = bytes; filled < data.size(); filled *= 2) {
    std::memcpy(&data[filled], data.data(), std::min(filled, data.size() - filled));
  }

  const auto fill = [&](const auto& self, int d, int64_t at, int64_t output, int64_t position) {
    if (d == rank) {
      char* element = &data[at * bytes];
      Store(source(output, position), dtype, element);
      // Any non-zero byte is true.
      if (dtype == DType::kBool && *element != 0) *element = static_cast<char>(1 + at * 37 % 255);
      return;
    }
    for (int64_t i = 0; i < shape[d]; ++i) {
      self(self, d + 1, at + i * strides[d], output + i * outputs[d], position + i * positions[d]);
    }
  };
  if (size > 0) fill(fill, 0, geometry.offset, 0, 0);
  return {View::Create(dtype, shape, strides, geometry.offset, elements * bytes).value(),
          absl::Cord(std::move(data))};
}

// Draws the elements of RandomInput.
class Sampler {
 public:
  Sampler(DType dtype, const Reduction& reduction, int64_t count, uint64_t seed)
      : dtype_(dtype),
        reduction_(reduction),
        count_(static_cast<double>(count)),
        seed_(seed),
        random_(seed) {}

  Scalar Next(int64_t output) {
    if (reduction_.skip_nan && IsFloat(dtype_) && (output % 7 == 3 || random_.Chance(0.1))) {
      return Scalar::Float(kNan);
    }
    if (reduction_.pre != Function::kNone && reduction_.pre != Function::kAbs) return ForPre();
    switch (reduction_.op) {
      case Op::kProd:
        return Factor();
      case Op::kMin:
      case Op::kArgMin:
        return dtype_ == DType::kBool ? Scalar::Integer(!Rare(1)) : Contender(output);
      case Op::kMax:
      case Op::kArgMax:
      case Op::kAbsMax:
        return dtype_ == DType::kBool ? Scalar::Integer(Rare(1)) : Contender(output);
      case Op::kBitAnd:
        return FromBits(dtype_, ~RareBit());
      case Op::kBitOr:
        return FromBits(dtype_, RareBit());
      case Op::kAny:
        return Rare(0.7) ? Nonzero() : Zero();
      case Op::kAll:
        return Rare(0.7) ? Zero() : Nonzero();
      case Op::kCountNonzero:
      case Op::kCountNan:
      case Op::kCountInf:
        return Countable();
      case Op::kLogSumExp:
        return IsFloat(dtype_) ? Ordinary() : Small(-9, 9);
      case Op::kSum:
      case Op::kAbsSum:
        // Their sums fit 64 bits, if not 53.
        if (IsFloat(dtype_) || SizeOf(dtype_) < 8 || reduction_.wrap) return Ordinary();
        return Scalar::Integer(Ordinary().integer() / static_cast<Int128>(16 * (count_ + 1)));
      default:
        return Ordinary();
    }
  }

 private:
  // True about `times` times for each output.
  bool Rare(double times) { return random_.Chance(std::min(0.5, times / count_)); }
  double Sign() { return random_.Chance(0.5) ? -1 : 1; }
  Scalar Zero() { return IsFloat(dtype_) ? Scalar::Float(Sign() * 0.0) : Scalar::Integer(0); }
  uint64_t OneBit() {
    return dtype_ == DType::kBool ? 1 : uint64_t{1} << random_.Between(0, 8 * SizeOf(dtype_) - 1);
  }
  uint64_t RareBit() { return Rare(dtype_ == DType::kBool ? 0.7 : 4) ? OneBit() : 0; }

  Scalar Small(int64_t low, int64_t high) {
    const Int128 value = random_.Between(low, high);
    return Scalar::Integer(std::clamp(value, Least(dtype_), Greatest(dtype_)));
  }

  Scalar Nonzero() {
    return IsFloat(dtype_) ? Scalar::Float(Sign() * random_.Uniform(0.25, 4))
                           : FromBits(dtype_, OneBit());
  }

  Scalar Ordinary() {
    return IsFloat(dtype_) ? Scalar::Float(random_.Uniform(-3, 4))
                           : FromBits(dtype_, random_.Bits());
  }

  // Odd integers never multiply to zero, and the floats' logarithms add up to little.
  Scalar Factor() {
    if (dtype_ == DType::kBool) return Scalar::Integer(!Rare(0.7));
    if (!IsFloat(dtype_) && reduction_.pre != Function::kNone) return Small(1, Rare(9) ? 3 : 1);
    if (!IsFloat(dtype_) && reduction_.wrap) return FromBits(dtype_, random_.Bits() | 1);
    if (!IsFloat(dtype_))
      return Scalar::Integer((IsSignedInteger(dtype_) && Sign() < 0 ? -1 : 1) * (Rare(5) ? 3 : 1));
    return Scalar::Float(Sign() * (1 + random_.Uniform(-1, 1) * std::min(0.5, 30 / count_)));
  }

  // A few stand out. Some outputs see one sign alone, which shows up a zero used as the identity.
  Scalar Contender(int64_t output) {
    double t = random_.Uniform(-1, 1) * (Rare(4) ? 0.9 : 0.3);
    const uint64_t signs = (output + seed_) % 3;
    if (signs != 0) t = (t + 1) / (signs == 1 ? 2 : -2);
    if (IsFloat(dtype_)) return Scalar::Float(100 * t);
    if (!IsSignedInteger(dtype_)) t = (t + 1) / 2;
    return Scalar::Integer(static_cast<Int128>(t * static_cast<double>(Greatest(dtype_))));
  }

  Scalar Countable() {
    if (random_.Chance(0.4)) return Zero();
    if (!IsFloat(dtype_) || random_.Chance(0.5)) return Nonzero();
    return Scalar::Float(random_.Chance(0.4) ? kNan : Sign() * kInf);
  }

  // In every function's domain, and too far apart for a few ulps to change their order.
  Scalar ForPre() {
    const Function pre = reduction_.pre;
    const bool positive =
        pre == Function::kSqrt || pre == Function::kRsqrt || pre == Function::kLog;
    const double sign = positive || !(IsFloat(dtype_) || IsSignedInteger(dtype_)) ? 1 : Sign();
    if (dtype_ == DType::kBool) return Small(0, 1);
    const auto steps =
        static_cast<double>(IsFloat(dtype_) ? random_.Between(2, 24) : 8 * random_.Between(1, 4));
    return Scalar::Float(sign * steps / 8);
  }

  DType dtype_;
  const Reduction& reduction_;
  double count_;
  uint64_t seed_;
  Random random_;
};

Tensor FromScalars(DType dtype, const Extents& shape, const std::vector<Scalar>& values) {
  std::string data(values.size() * SizeOf(dtype), '\0');
  for (size_t i = 0; i < values.size(); ++i) Store(values[i], dtype, &data[i * SizeOf(dtype)]);
  return {View::Create(dtype, shape, {}, 0, std::ssize(data)).value(), absl::Cord(data)};
}

}  // namespace

bool Geometry::reduces(int dim) const { return dims.empty() || std::ranges::count(dims, dim) > 0; }

int64_t Geometry::count() const {
  int64_t count = 1;
  for (int d = 0; d < std::ssize(shape); ++d) count *= reduces(d) ? shape[d] : 1;
  return count;
}

Tensor Generate(DType dtype, const Geometry& geometry, const Reduction& reduction, Source source) {
  return Build(dtype, geometry, Poison(dtype, reduction), [&](int64_t output, int64_t position) {
    return Scalar::Float(source(output, position));
  });
}

Tensor RandomInput(DType dtype, const Geometry& geometry, const Reduction& reduction,
                   uint64_t seed) {
  Sampler sampler(dtype, reduction, geometry.count(), seed);
  return Build(dtype, geometry, Poison(dtype, reduction),
               [&](int64_t output, int64_t) { return sampler.Next(output); });
}

Tensor Dense(DType dtype, const Extents& shape, std::initializer_list<double> values) {
  std::vector<Scalar> scalars;
  for (const double value : values) scalars.push_back(Scalar::Float(value));
  return FromScalars(dtype, shape, scalars);
}

Tensor Vector(DType dtype, std::initializer_list<double> values) {
  return Dense(dtype, {std::ssize(values)}, values);
}

Tensor IntegerVector(DType dtype, std::initializer_list<Int128> values) {
  std::vector<Scalar> scalars;
  for (const Int128 value : values) scalars.push_back(Scalar::Integer(value));
  return FromScalars(dtype, {std::ssize(values)}, scalars);
}

Tensor Narrow(const Tensor& tensor, int dim, int64_t begin, int64_t end) {
  const View& view = tensor.view;
  Extents shape = view.shape();
  shape[dim] = end - begin;
  return {View::Create(view.dtype(), shape, view.strides(),
                       view.offset() + begin * view.strides()[dim], std::ssize(tensor.data))
              .value(),
          tensor.data};
}

Tensor Fragmented(const Tensor& tensor, int64_t longest, uint64_t seed) {
  const std::string bytes(tensor.data);
  Random random(seed);
  absl::Cord data;
  for (size_t at = 0; at < bytes.size();) {
    // External chunks of over 511 bytes are never joined up again.
    const auto chunk = std::make_shared<std::string>(bytes, at, random.Between(1, longest));
    data.Append(absl::MakeCordFromExternal(*chunk, [chunk] {}));
    at += chunk->size();
  }
  return {tensor.view, data};
}

}  // namespace tensorreduce::tests
