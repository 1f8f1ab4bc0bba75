#include "tensor/io/escape.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace tensorreduce {
namespace {

// Takes one character from `text`, or gives nullopt and takes nothing if it isn't well formed.
std::optional<uint32_t> TakeCharacter(std::string_view& text) {
  const auto first = static_cast<uint8_t>(text.front());
  if (first < 0x80) {
    text.remove_prefix(1);
    return first;
  }
  const size_t size = std::countl_one(first);
  if (size < 2 || size > 4 || size > text.size()) return std::nullopt;
  uint32_t code = first & (0x7f >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (next & 0x3f);
  }
  const uint32_t least = size == 2 ? 0x80 : size == 3 ? 0x800 : 0x10000;
  if (code < least || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return std::nullopt;
  text.remove_prefix(size);
  return code;
}

// Characters that reorder or break a line, or hide in it. The joiners U+200C and U+200D are part of
// ordinary spelling, and stay.
bool IsDeceptive(uint32_t code) {
  return code == 0x061c || code == 0x200b || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2060 && code <= 0x206f) ||
         code == 0xfeff || (code >= 0xfff9 && code <= 0xfffb);
}

}  // namespace

std::string EscapeForTerminal(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const std::string_view before = text;
    const std::optional<uint32_t> code = TakeCharacter(text);
    if (!code) {
      absl::StrAppendFormat(&escaped, "\\x%02x", static_cast<uint8_t>(text.front()));
      text.remove_prefix(1);
    } else if (*code < 0x20 || (*code >= 0x7f && *code < 0xa0)) {
      absl::StrAppendFormat(&escaped, "\\x%02x", *code);
    } else if (IsDeceptive(*code)) {
      absl::StrAppendFormat(&escaped, "\\u%04x", *code);
    } else {
      escaped += before.substr(0, before.size() - text.size());
    }
  }
  return escaped;
}

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    if (!TakeCharacter(text)) return false;
  }
  return true;
}

std::string Quoted(std::string_view text) {
  constexpr int kMostCharacters = 120;
  std::string_view rest = text;
  for (int i = 0; i < kMostCharacters && !rest.empty(); ++i) {
    if (!TakeCharacter(rest)) rest.remove_prefix(1);
  }
  text.remove_suffix(rest.size());
  return absl::StrCat("\"", EscapeForTerminal(text), rest.empty() ? "\"" : "\"...");
}

std::string QuotedList(const std::vector<std::string_view>& names) {
  constexpr size_t kMostNames = 6;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kMostNames); ++i) {
    absl::StrAppend(&list, i > 0 ? ", " : "", Quoted(names[i]));
  }
  if (names.size() > kMostNames)
    absl::StrAppend(&list, " and ", names.size() - kMostNames, " more");
  return list;
}

std::string CsvCell(std::string_view text) {
  std::string cell = EscapeForTerminal(text);
  const std::string_view start = absl::StripLeadingAsciiWhitespace(cell);
  // East Asian spreadsheets take the full-width signs as well.
  constexpr std::string_view kSigns[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠"};
  if (std::ranges::any_of(kSigns, [&](std::string_view sign) { return start.starts_with(sign); })) {
    cell.insert(0, "'");
  }
  if (cell.find_first_of("\",;|# ") == std::string::npos) return cell;
  return absl::StrCat("\"", absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
}

}  // namespace tensorreduce
