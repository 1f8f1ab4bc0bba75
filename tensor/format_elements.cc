#include "tensor/format_elements.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <string_view>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tensorreduce {
namespace {

constexpr size_t kPrecision = 8;
// Smaller magnitudes, and arrays whose magnitudes span a greater ratio, take an exponent.
constexpr double kLeastPositional = 1e-4;
constexpr double kGreatestRatio = 1000;

double RoundAs(DType dtype, double x) {
  if (dtype == DType::kFloat64) return x;
  return dtype == DType::kFloat16 ? ValueOf(RoundTo<Float16>(x)) : RoundTo<float>(x);
}

// The magnitude from which a number takes an exponent.
double LeastScientific(DType dtype, bool in_array) {
  if (dtype == DType::kFloat64) return in_array ? 1e8 : 1e16;
  return dtype == DType::kFloat16 ? 1e3 : 1e6;
}

// A finite number in pieces: "-1.25e+03" is {"-1", "25", 3}.
struct Decimal {
  std::string whole;
  std::string fraction;
  int exponent = 0;
};

Decimal Split(std::string_view text) {
  Decimal decimal;
  if (const size_t e = text.find('e'); e != std::string_view::npos) {
    decimal.exponent = std::stoi(std::string(text.substr(e + 1)));
    text = text.substr(0, e);
  }
  const size_t point = text.find('.');
  decimal.whole = text.substr(0, point);
  if (point != std::string_view::npos) decimal.fraction = text.substr(point + 1);
  return decimal;
}

template <typename T>
Decimal Shortest(T x, std::chars_format notation) {
  std::array<char, 64> text = {};
  return Split({text.data(), std::to_chars(text.begin(), text.end(), x, notation).ptr});
}

// The shortest decimal that rounds to the float16 `x`, which to_chars can't give.
double ShortenFloat16(double x) {
  for (int digits = 0;; ++digits) {
    // Above a power of two the gap is twice as wide as below, so the nearest decimal may miss
    // where the one nearest to the middle of the gaps does not.
    for (const double near : {x, x * (1 + 0x1p-13)}) {
      const double candidate = std::stod(absl::StrFormat("%.*e", digits, near));
      if (RoundAs(DType::kFloat16, candidate) == x) return candidate;
    }
  }
}

// The fewest digits that identify `x` in `dtype`. Fixed notation requires a moderate magnitude.
Decimal Identify(DType dtype, double x, std::chars_format notation) {
  if (dtype == DType::kFloat64) return Shortest(x, notation);
  if (dtype == DType::kFloat16) return Shortest(ShortenFloat16(x), notation);
  return Shortest(static_cast<float>(x), notation);
}

Decimal Round(double x, bool scientific, size_t digits) {
  const int precision = static_cast<int>(digits);
  return Split(scientific ? absl::StrFormat("%.*e", precision, x)
                          : absl::StrFormat("%.*f", precision, x));
}

std::chars_format Notation(bool scientific) {
  return scientific ? std::chars_format::scientific : std::chars_format::fixed;
}

Decimal ArrayDigits(DType dtype, double x, bool scientific) {
  Decimal decimal = Identify(dtype, x, Notation(scientific));
  if (decimal.fraction.size() > kPrecision) {
    decimal = Round(x, scientific, kPrecision);
    decimal.fraction.erase(decimal.fraction.find_last_not_of('0') + 1);
  }
  return decimal;
}

std::string Exponent(int exponent, int digits) {
  return absl::StrFormat("e%+0*d", digits + 1, exponent);
}

std::string NonFinite(double x) {
  if (std::isnan(x)) return "nan";
  return x < 0 ? "-inf" : "inf";
}

bool NeedsExponents(DType dtype, const std::vector<Scalar>& values) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;
  for (const Scalar& value : values) {
    const double magnitude = std::fabs(value.ToDouble());
    if (!std::isfinite(magnitude) || magnitude == 0) continue;
    least = std::min(least, magnitude);
    greatest = std::max(greatest, magnitude);
  }
  // NumPy makes these comparisons in the array's own type.
  return greatest >= LeastScientific(dtype, /*in_array=*/true) ||
         least < RoundAs(dtype, kLeastPositional) ||
         RoundAs(dtype, greatest / least) > kGreatestRatio;
}

// Texts that agree in their width after the point.
std::vector<std::string> FormatFloats(DType dtype, const std::vector<Scalar>& values) {
  const bool scientific = NeedsExponents(dtype, values);
  size_t fraction_digits = 0;
  int exponent_digits = 2;
  for (const Scalar& value : values) {
    if (!std::isfinite(value.ToDouble())) continue;
    const Decimal decimal = ArrayDigits(dtype, value.ToDouble(), scientific);
    fraction_digits = std::max(fraction_digits, decimal.fraction.size());
    if (std::abs(decimal.exponent) >= 100) exponent_digits = 3;
  }

  std::vector<std::string> texts;
  for (const Scalar& value : values) {
    const double x = value.ToDouble();
    if (!std::isfinite(x)) {
      texts.push_back(NonFinite(x));
      continue;
    }
    Decimal decimal = ArrayDigits(dtype, x, scientific);
    // A short mantissa is filled with the value's true digits, a short fraction with spaces.
    if (scientific && decimal.fraction.size() < fraction_digits) {
      decimal = Round(x, scientific, fraction_digits);
    }
    decimal.fraction.resize(fraction_digits, ' ');
    texts.push_back(absl::StrCat(decimal.whole, ".", decimal.fraction,
                                 scientific ? Exponent(decimal.exponent, exponent_digits) : ""));
  }
  return texts;
}

}  // namespace

std::string FormatScalar(DType dtype, const Scalar& value) {
  if (dtype == DType::kBool) return value.integer() != 0 ? "True" : "False";
  if (!IsFloat(dtype)) return absl::StrFormat("%d", absl::int128(value.integer()));
  const double x = value.ToDouble();
  if (!std::isfinite(x)) return NonFinite(x);
  const bool scientific = x != 0 && (std::fabs(x) < kLeastPositional ||
                                     std::fabs(x) >= LeastScientific(dtype, /*in_array=*/false));
  const auto [whole, fraction, exponent] = Identify(dtype, x, Notation(scientific));
  if (!scientific) return absl::StrCat(whole, ".", fraction.empty() ? "0" : fraction);
  return absl::StrCat(whole, fraction.empty() ? "" : ".", fraction, Exponent(exponent, 2));
}

std::vector<std::string> FormatElements(DType dtype, const std::vector<Scalar>& values) {
  std::vector<std::string> texts;
  if (IsFloat(dtype)) {
    texts = FormatFloats(dtype, values);
  } else {
    for (const Scalar& value : values) texts.push_back(FormatScalar(dtype, value));
  }
  size_t width = dtype == DType::kBool ? std::string_view("False").size() : 0;
  for (const std::string& text : texts) width = std::max(width, text.size());
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

}  // namespace tensorreduce
