#include "client/cli/rendering/text.h"

#include <array>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "proto/error_reason.h"
#include "tensor/io/escape.h"

namespace tensorreduce::cli {

std::string MessageLine(std::string_view message) {
  return absl::StrCat("reducectl: ", EscapeForTerminal(message), "\n");
}

std::string FormatBytes(int64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return absl::StrFormat("%.*g %s", amount < 999.5 ? 3 : 4, amount, kUnits.at(unit));
}

std::string Count(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

bool NaturallyBefore(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

absl::Status About(std::string_view subject, const absl::Status& error) {
  if (subject.empty()) return error;
  return Reworded(error, absl::StrCat(subject, ": ", error.message()));
}

absl::Status Advised(const absl::Status& error, std::string_view advice) {
  return Reworded(error, absl::StrCat(error.message(), "; ", advice));
}

}  // namespace tensorreduce::cli
