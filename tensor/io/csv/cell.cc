#include "tensor/io/csv/cell.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <string>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/charconv.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensorreduce {
namespace {

using Words = std::initializer_list<std::string_view>;

bool IsOneOf(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](auto word) { return absl::EqualsIgnoreCase(text, word); });
}

// The one of `words` that was taken, or nothing.
std::string_view TakeOneOf(std::string_view& text, Words words) {
  for (const std::string_view word : words) {
    if (absl::ConsumePrefix(&text, word)) return word;
  }
  return {};
}

// Whether it was a minus.
bool TakeSign(std::string_view& text) {
  const std::string_view sign = TakeOneOf(text, {"-", "+", "\u2212"});
  return !sign.empty() && sign != "+";
}

std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && absl::ascii_isdigit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

// The parts of "-1,234.5e3".
struct Number {
  bool negative = false;
  // With the marks between its thousands, if it is `grouped`.
  std::string_view integer;
  bool grouped = false;
  std::optional<std::string_view> fraction;
  // With its "e".
  std::string_view exponent;
};

std::optional<Number> Scan(std::string_view text, char decimal) {
  Number number = {.negative = TakeSign(text)};
  const std::string_view start = text;
  const std::string_view head = TakeDigits(text);
  if (!head.empty() && head.size() <= 3 && head[0] != '0' && !text.empty() && text[0] != decimal) {
    const std::string_view mark =
        TakeOneOf(text, {".", ",", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"});
    number.grouped = !mark.empty();
    for (bool more = number.grouped; more; more = absl::ConsumePrefix(&text, mark)) {
      if (TakeDigits(text).size() != 3) return std::nullopt;
    }
  }
  number.integer = start.substr(0, start.size() - text.size());
  if (absl::ConsumePrefix(&text, {&decimal, 1})) number.fraction = TakeDigits(text);
  // "1," and ",5" are what a wrong delimiter leaves.
  if (decimal == ',' && number.fraction && (head.empty() || number.fraction->empty()))
    return std::nullopt;
  if (head.empty() && number.fraction.value_or("").empty()) return std::nullopt;
  if (text.empty()) return number;

  number.exponent = text;
  if (number.grouped || TakeOneOf(text, {"e", "E"}).empty()) return std::nullopt;
  TakeOneOf(text, {"-", "+"});
  return !TakeDigits(text).empty() && text.empty() ? std::optional(number) : std::nullopt;
}

std::optional<double> NonFinite(std::string_view text) {
  const double sign = TakeSign(text) ? -1 : 1;
  if (IsOneOf(text, {"inf", "infinity", "\u221e"}))
    return sign * std::numeric_limits<double>::infinity();
  if (IsOneOf(text, {"nan", "na", "n/a", "#n/a", "<na>", "null", "none"})) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  return std::nullopt;
}

std::optional<CellValue> ValueOf(const Number& number) {
  // Reused, since most numbers are too long for a string's own room.
  thread_local std::string plain;
  plain.assign(number.negative ? "-0" : "0");
  plain += number.integer;
  if (number.grouped) {
    plain.erase(std::remove_if(plain.begin() + 1, plain.end(),
                               [](char c) { return !absl::ascii_isdigit(c); }),
                plain.end());
  }
  const std::string_view fraction = number.fraction.value_or("");
  const bool whole = !number.fraction && number.exponent.empty();
  if (absl::int128 integer = 0; number.exponent.empty() &&
                                fraction.find_first_not_of('0') == fraction.npos &&
                                absl::SimpleAtoi(plain, &integer) && integer != 0) {
    return CellValue{Scalar::Integer(static_cast<Int128>(integer)), whole};
  }
  plain.append(".").append(fraction).append(number.exponent);
  double real = 0;
  const auto result = absl::from_chars(plain.data(), plain.data() + plain.size(), real);
  if (result.ec != std::errc() && std::fabs(real) > 1) return std::nullopt;
  return CellValue{Scalar::Float(real), whole};
}

void SkipDecoration(std::string_view& text) {
  while (!TakeOneOf(text, {"-", "+", "\u2212", "\u2013", "(", "[", "<", ">", "~", "=", "'", " ",
                           "$", "€", "£", "¥"})
              .empty()) {
  }
}

}  // namespace

CellClass Classify(std::string_view cell) {
  if (cell.empty()) return {CellClass::kEmpty};
  const std::optional<Number> point = Scan(cell, '.');
  const std::optional<Number> comma = Scan(cell, ',');
  if (point || comma) {
    return {CellClass::kNumber, point.has_value(), comma.has_value(),
            point && comma && point->integer.size() != comma->integer.size()};
  }
  if (NonFinite(cell)) return {CellClass::kNonFinite};
  return {IsOneOf(cell, {"true", "false"}) ? CellClass::kTruth : CellClass::kText};
}

std::optional<CellValue> ParseCell(std::string_view cell, char decimal) {
  if (const std::optional<Number> number = Scan(cell, decimal)) return ValueOf(*number);
  if (const std::optional<double> real = NonFinite(cell.empty() ? "nan" : cell)) {
    return CellValue{Scalar::Float(*real)};
  }
  if (!IsOneOf(cell, {"true", "false"})) return std::nullopt;
  return CellValue{Scalar::Integer(IsOneOf(cell, {"true"}))};
}

bool StartsLikeNumber(std::string_view cell) {
  if (IsSpreadsheetError(cell)) return true;
  SkipDecoration(cell);
  TakeOneOf(cell, {".", ","});
  // The second is a full-width digit.
  return !TakeDigits(cell).empty() || (cell.substr(0, 3) >= "０" && cell.substr(0, 3) <= "９");
}

bool HidesNumber(std::string_view cell) {
  if (IsSpreadsheetError(cell)) return true;
  SkipDecoration(cell);
  const size_t end = std::min(cell.find_first_not_of("0123456789.,"), cell.size());
  if (IsNumber(cell.substr(0, end)) &&
      std::ranges::none_of(cell.substr(end), absl::ascii_isdigit)) {
    return true;
  }
  bool any = false;
  for (const std::string_view part :
       absl::StrSplit(cell, absl::ByAnyChar(",;|\t )]"), absl::SkipEmpty())) {
    if (!IsNumber(part)) return false;
    any = true;
  }
  return any;
}

bool IsSpreadsheetError(std::string_view cell) {
  if (IsOneOf(cell, {"#N/A", "#NV"})) return true;
  if (cell.size() > 1 && cell.find_first_not_of('#') == cell.npos) return true;
  return cell.size() > 2 && cell[0] == '#' && (cell.ends_with('!') || cell.ends_with('?')) &&
         std::ranges::none_of(cell, [](char c) { return c == ' ' || absl::ascii_islower(c); });
}

bool NamesTotal(std::string_view cell) {
  cell = absl::StripSuffix(cell, ":");
  return IsOneOf(cell, {"total", "totals", "subtotal", "sum", "summe", "gesamt", "all"}) ||
         absl::StartsWithIgnoreCase(cell, "total ") || absl::EndsWithIgnoreCase(cell, " total");
}

}  // namespace tensorreduce
