#include "tensor/io/csv/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr size_t kProbeBytes = 4096;

bool IsBinary(char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c) && c != '\x1a'; }

// The name of an encoding wider than a byte, or null. Without a mark, it is UTF-16 if most units
// are ASCII, as they are in a table of numbers.
const char* WideEncoding(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe")) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff")) return "UTF-16BE";
  bytes = bytes.substr(0, kProbeBytes);
  for (const size_t low : {0, 1}) {
    size_t ascii = 0;
    for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
      const char c = bytes[i + low];
      ascii += bytes[i + 1 - low] == 0 && absl::ascii_isascii(c) && !IsBinary(c);
    }
    if (ascii > bytes.size() / 4) return low == 0 ? "UTF-16LE" : "UTF-16BE";
  }
  return nullptr;
}

absl::Status Convert(const char* encoding, std::string_view bytes, std::string& out) {
  const auto converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return absl::ErrnoToStatus(errno, "iconv_open");
  const absl::Cleanup closer = [converter] { iconv_close(converter); };
  char* in = const_cast<char*>(bytes.data());
  size_t in_left = bytes.size();
  std::array<char, 1 << 14> block;
  while (in_left > 0) {
    char* end = block.data();
    size_t room = block.size();
    if (iconv(converter, &in, &in_left, &end, &room) == static_cast<size_t>(-1) && errno != E2BIG) {
      return Invalid("damaged ", encoding, " text at byte ", bytes.size() - in_left);
    }
    out.append(block.data(), end);
  }
  return absl::OkStatus();
}

}  // namespace

bool LooksLikeText(std::string_view bytes) {
  return WideEncoding(bytes) != nullptr ||
         std::ranges::none_of(bytes.substr(0, kProbeBytes), IsBinary);
}

absl::StatusOr<std::string_view> DecodeText(std::string_view bytes, std::string& storage) {
  std::string_view text = bytes;
  if (const char* const wide = WideEncoding(bytes)) {
    TR_RETURN_IF_ERROR(Convert(wide, bytes, storage));
    text = storage;
  } else if (!bytes.starts_with(kUtf8Mark) && !IsUtf8(bytes) &&
             Convert("CP1252", bytes, storage).ok()) {
    // Other code pages stay as they are: their digits are ASCII, and their names get escaped.
    text = storage;
  }
  while (absl::ConsumePrefix(&text, kUtf8Mark)) {
  }
  // DOS ended a file so.
  return absl::StripSuffix(text, "\x1a");
}

}  // namespace tensorreduce
