#include "client/cli/options/option_values.h"

#include <cmath>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensorreduce::cli {
namespace {

template <typename... Words>
absl::Status IsNot(std::string_view text, const Words&... wanted) {
  return absl::InvalidArgumentError(absl::StrCat("\"", text, "\" is not ", wanted...));
}

}  // namespace

absl::StatusOr<double> ParseFinite(std::string_view text) {
  double x = 0;
  if (absl::SimpleAtod(text, &x) && std::isfinite(x)) return x;
  return IsNot(text, "a finite number");
}

absl::StatusOr<double> ParsePositive(std::string_view text) {
  if (const double x = ParseFinite(text).value_or(0); x > 0) return x;
  return IsNot(text, "a finite, positive number");
}

absl::StatusOr<int64_t> ParseInteger(std::string_view text, int64_t least, int64_t greatest) {
  int64_t x = 0;
  if (absl::SimpleAtoi(text, &x) && x >= least && x <= greatest) return x;
  return IsNot(text, "an integer from ", least, " to ", greatest);
}

absl::StatusOr<std::vector<int64_t>> ParseIntegers(std::string_view text, int bits) {
  std::vector<int64_t> integers;
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    int64_t& x = integers.emplace_back();
    if (!absl::SimpleAtoi(word, &x) || (bits == 32 && !std::in_range<int32_t>(x))) {
      return IsNot(text, "a list of ", bits, "-bit integers, such as 0,2");
    }
  }
  return integers;
}

absl::StatusOr<int64_t> ParseBytes(std::string_view text) {
  std::string_view digits = text;
  int shift = 0;
  for (const auto& [unit, bits] : {std::pair{"KiB", 10}, {"MiB", 20}, {"GiB", 30}, {"TiB", 40}}) {
    if (shift == 0 && absl::ConsumeSuffix(&digits, unit)) shift = bits;
  }
  const absl::StatusOr<int64_t> count =
      ParseInteger(digits, 0, std::numeric_limits<int64_t>::max() >> shift);
  if (count.ok()) return *count << shift;
  return IsNot(text, "a number of bytes, such as 128 or 16GiB");
}

absl::StatusOr<absl::Duration> ParseTime(std::string_view text) {
  std::string_view number = text;
  const absl::Duration unit =
      absl::ConsumeSuffix(&number, "d") ? absl::Hours(24) : absl::Seconds(1);
  if (const absl::StatusOr<double> count = ParsePositive(number); count.ok()) return *count * unit;
  absl::Duration time;
  if (absl::ParseDuration(text, &time) && time > absl::ZeroDuration() &&
      time != absl::InfiniteDuration()) {
    return time;
  }
  return IsNot(text, "a finite, positive time, such as 30 (seconds), 250ms, 10m, 2h or 7d");
}

absl::StatusOr<char> ParseDelimiter(std::string_view text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() == 1) return text.front();
  return IsNot(text, "one character, tab or space");
}

absl::StatusOr<std::string> ParseChoice(std::string_view text,
                                        const std::vector<std::string_view>& choices) {
  if (absl::c_linear_search(choices, text)) return std::string(text);
  return IsNot(text, "one of ", absl::StrJoin(choices, ", "));
}

}  // namespace tensorreduce::cli
