// Makes one element of an input and its operands, of any dtypes, on the host and the device alike.
//
//   Taken taken;
//   if (loader.Take(loader.Load(offsets), misfit, taken)) folder.Add(partial, taken, index);

#ifndef TENSORREDUCE_KERNELS_OPERANDS_LOADER_H_
#define TENSORREDUCE_KERNELS_OPERANDS_LOADER_H_

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "kernels/operands/roles.h"
#include "kernels/ops/estimate.h"
#include "kernels/ops/join.h"

namespace tensorreduce {

// An element that takes part, after `pre`.
struct Taken {
  // Its exponent is 0 unless a float64 has too little range.
  Wide exact;
  // That, rounded.
  double real;
  Pair weight;
  // The low bits of an integer.
  uint64_t whole;
};

TR_HOST_DEVICE_OUTLINED Pair PairOfLarge(Int128 x) {
  return ExactSum(static_cast<double>(static_cast<int64_t>(x >> 32)) * 0x1p32,
                  static_cast<uint32_t>(x));
}
// For an integer of up to 65 bits.
TR_HOST_DEVICE Pair PairOf(Int128 x) {
  if (x >> 53 != 0 && x >> 53 != -1) return PairOfLarge(x);
  return {static_cast<double>(static_cast<int64_t>(x)), 0};
}

TR_HOST_DEVICE_OUTLINED double RealOfBits(uint64_t bits, DType dtype) {
  return VisitDType(dtype, [&]<typename T>(TypeTag<T>) {
    return static_cast<double>(
        ValueOf(std::bit_cast<T>(static_cast<UnsignedOfSize<sizeof(T)>>(bits))));
  });
}

// What `pre` makes of a value, as it does without operands.
struct Mapping {
  TR_HOST_DEVICE Wide operator()(Wide x) const {
    return pre == Function::kNone ? x : Apply(*this, x);
  }

  // Rounds a finite number to 24 bits.
  TR_HOST_DEVICE static double WithFloatPrecision(double x) {
    const auto bits = std::bit_cast<uint64_t>(x);
    return std::bit_cast<double>((bits + 0xfffffff + (bits >> 29 & 1)) >> 29 << 29);
  }

  Function pre = Function::kNone;
  bool in_float = false;
  // Squares keep the precision that they are taken in, with no limit of range.
  bool for_sums = false;

 private:
  static TR_HOST_DEVICE_OUTLINED Wide Apply(Mapping mapping, Wide x) {
    double value[] = {Wide::Scaled(x.pair.hi, x.exponent)};
    if (mapping.pre == Function::kSquare && mapping.for_sums && std::isfinite(x.pair.hi)) {
      int exponent = 0;
      const double size = std::fabs(value[0]);
      const bool moderate = size == 0 || (size > 0x1p-400 && size < 0x1p400);
      const double root = moderate ? value[0] : std::frexp(x.pair.hi, &exponent);
      return {{mapping.in_float ? WithFloatPrecision(root * root) : root * root, 0},
              moderate ? 0 : 2 * (exponent + x.exponent)};
    }
    float narrow[] = {static_cast<float>(value[0])};
    mapping.in_float ? tensorreduce::Apply(mapping.pre, narrow)
                     : tensorreduce::Apply(mapping.pre, value);
    return AsWide(mapping.in_float ? narrow[0] : value[0]);
  }
};

struct Loader {
  // Each in its low bits.
  using Words = ByRole<uint64_t>;

  TR_HOST_DEVICE bool Has(Role role) const { return bytes[role] != 0; }

  TR_HOST_DEVICE uint64_t Load(Role role, int64_t offset, int64_t more_bytes = 0) const {
    const std::byte* const at = data[role] + offset * bytes[role] + more_bytes;
    if (bytes[role] == 4) return LoadAs<uint32_t>(at);
    if (bytes[role] == 1) return LoadAs<uint8_t>(at);
    if (bytes[role] == 8) return LoadAs<uint64_t>(at);
    return bytes[role] == 2 ? LoadAs<uint16_t>(at) : 0;
  }
  // All but the label.
  TR_HOST_DEVICE Words Load(const Offsets& at) const {
    return {Load(kWhere, at.of[kWhere]), Load(kWeights, at.of[kWeights]),
            Load(kMinus, at.of[kMinus]), 0, Load(kInput, at.of[kInput])};
  }

  // False if the element takes no part. What is wrong with it goes to `misfit`, if that is set.
  TR_HOST_DEVICE bool Take(const Words& words, Misfit* misfit, Taken& taken) const {
    if (Has(kWhere) && words[kWhere] == 0) return false;
    Wide x = mapping(integers ? OfIntegers(words, misfit, taken.whole) : OfReals(words));
    if (magnitude && std::signbit(x.pair.hi)) x.pair = {-x.pair.hi, -x.pair.lo};
    taken.exact = x;
    taken.real = Wide::Scaled(x.pair.hi, x.exponent);
    taken.weight = {1, 0};
    if (skip_nan && std::isnan(taken.real)) return false;
    if (!Has(kWeights)) return true;
    taken.weight = IsFloat(dtypes[kWeights]) ? Pair{Real(kWeights, words[kWeights]), 0}
                                             : PairOf(Integer(kWeights, words[kWeights]));
    if (bins == 0) return Weighs(taken.weight.hi, misfit);
    // A histogram sums its weights.
    if (BinOf(taken) < 0) return false;
    taken.exact = AsWide(1.0);
    return Weighs(taken.weight.hi, misfit);
  }

  TR_HOST_DEVICE bool Weighs(double weight, Misfit* misfit) const {
    if (!bars_weights) return !Skips(skip_nan, weight);
    if (weight >= 0 && weight < weight_limit) [[likely]]
      return true;
    Report(misfit, Misfit::Kind::kWeight, Scalar::Float(weight), 0);
    return false;
  }

  // The group of a label, or -1.
  TR_HOST_DEVICE int64_t Group(uint64_t word, Misfit* misfit) const {
    const Int128 label = Integer(kBy, word);
    if (label < groups) [[likely]]
      return label < 0 ? -1 : static_cast<int64_t>(label);
    Report(misfit, Misfit::Kind::kLabel, Scalar::Integer(label), 0);
    return -1;
  }
  // The same among the bins of all groups, if there are bins.
  TR_HOST_DEVICE int64_t Group(const Offsets& at, Misfit* misfit) const {
    const int64_t group = Has(kBy) ? Group(Load(kBy, at.of[kBy]), misfit) : 0;
    if (bins == 0 || group < 0) return group;
    const Words words = Load(at);
    if (Has(kWhere) && words[kWhere] == 0) return -1;
    Taken taken = {};
    taken.exact = mapping(integers ? OfIntegers(words, misfit, taken.whole) : OfReals(words));
    taken.real = Wide::Scaled(taken.exact.pair.hi, taken.exact.exponent);
    if (magnitude) taken.real = std::fabs(taken.real);
    const int bin = BinOf(taken);
    return bin < 0 ? -1 : group * bins + bin;
  }

  // -1 for none. `rest` is what rounding took from an integer.
  TR_HOST_DEVICE int BinOf(double x, double rest = 0) const {
    const auto reaches = [&](double edge) { return rest >= 0 ? x >= edge : x > edge; };
    if (!reaches(edges[0]) || (rest > 0 ? x >= edges[bins] : x > edges[bins])) return -1;
    int bin = 0;
    for (int left = bins; left > 1; left -= left / 2)
      bin += reaches(edges[bin + left / 2]) ? left / 2 : 0;
    return bin;
  }

  TR_HOST_DEVICE Int128 Integer(Role role, uint64_t word) const {
    const int spare = 64 - 8 * bytes[role];
    if (IsSignedInteger(dtypes[role])) return static_cast<int64_t>(word << spare) >> spare;
    return dtypes[role] == DType::kBool && word != 0 ? 1 : word;
  }

  ByRole<const std::byte*> data = {};
  // Of a histogram whose bins are groups.
  const double* edges = nullptr;
  int64_t groups = 1;
  double weight_limit = INFINITY;
  int bins = 0;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): an absent operand has none.
  ByRole<DType> dtypes = {};
  // 0 for an operand that is not there.
  ByRole<uint8_t> bytes = {};
  Mapping mapping;
  // The input is of integers, and so is what it has subtracted.
  bool integers = false;
  // Their difference must be an int64.
  bool needs_whole = false;
  // It drops the sign, after the mapping.
  bool magnitude = false;
  bool skip_nan = false;
  bool same_is_zero = false;
  // They must be below the limit, and not negative.
  bool bars_weights = false;

 private:
  TR_HOST_DEVICE int BinOf(const Taken& taken) const {
    return BinOf(taken.real, integers && !magnitude ? taken.exact.pair.lo : 0);
  }

  TR_HOST_DEVICE double Real(Role role, uint64_t word) const {
    if (dtypes[role] == DType::kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(word));
    if (dtypes[role] == DType::kFloat64) return std::bit_cast<double>(word);
    return RealOfBits(word, dtypes[role]);
  }

  TR_HOST_DEVICE Wide OfIntegers(const Words& words, Misfit* misfit, uint64_t& whole) const {
    Int128 x = Integer(kInput, words[kInput]);
    if (Has(kMinus)) x -= Integer(kMinus, words[kMinus]);
    whole = static_cast<uint64_t>(magnitude && x < 0 ? -x : x);
    if (needs_whole && (magnitude ? (x < 0 ? -x : x) != whole : x != static_cast<int64_t>(whole)))
      Report(misfit, Misfit::Kind::kDifference, Scalar::Integer(x), 0);
    return AsWide(PairOf(x));
  }

  TR_HOST_DEVICE Wide OfReals(const Words& words) const {
    const double a = Real(kInput, words[kInput]);
    if (!Has(kMinus)) return AsWide(a);
    const double b = Real(kMinus, words[kMinus]);
    const Pair difference = ExactSum(a, -b);
    if (std::isfinite(difference.lo)) [[likely]]
      return AsWide(difference);
    if (std::isfinite(a) && std::isfinite(b)) return Halved(a, b);
    const bool same = a == b || (std::isnan(a) && std::isnan(b));
    return AsWide(same && same_is_zero ? 0 : a - b);
  }
  // Neither is so small that halving could round it, unless their difference fits.
  static TR_HOST_DEVICE_OUTLINED Wide Halved(double a, double b) {
    if (!std::isfinite(a - b)) return {ExactSum(a / 2, -b / 2), 1};
    const bool first = std::fabs(a) > std::fabs(b);
    return AsWide(Pair{a - b, first ? -b - ((a - b) - a) : a - ((a - b) + b)});
  }
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPERANDS_LOADER_H_
