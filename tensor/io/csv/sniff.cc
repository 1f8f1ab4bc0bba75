// Tells text from raw bytes, for a file whose name doesn't.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "tensor/io/csv/encoding.h"

namespace tensorreduce {

bool LooksLikeText(std::string_view bytes) {
  using namespace std::string_view_literals;
  for (const std::string_view mark : {"\xff\xfe"sv, "\xfe\xff"sv, "\0\0\xfe\xff"sv}) {
    if (bytes.starts_with(mark)) return true;
  }
  const auto is_binary = [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c) && c != '\x1a';
  };
  bytes = bytes.substr(0, 4096);
  // UTF-16 without a mark is refused later, but must not pass for raw bytes.
  for (const size_t low : {0, 1}) {
    size_t ascii = 0;
    for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
      const char c = bytes[i + low];
      ascii += bytes[i + 1 - low] == 0 && absl::ascii_isascii(c) && !is_binary(c);
    }
    if (ascii > bytes.size() / 4) return true;
  }
  return std::ranges::none_of(bytes, is_binary);
}

}  // namespace tensorreduce
