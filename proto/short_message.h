// How long the message of a status may be on the wire.

#ifndef TENSORREDUCE_PROTO_SHORT_MESSAGE_H_
#define TENSORREDUCE_PROTO_SHORT_MESSAGE_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace tensorreduce {

// A status travels as metadata, and a client that gets over 8 KiB of that reports its own error
// instead. Percent-encoding can triple a message.
inline constexpr size_t kMaxStatusMessageBytes = 2048;

// Messages start with the field and end with what would be right, so a longer one loses its middle.
inline std::string ShortMessage(std::string_view message) {
  if (message.size() <= kMaxStatusMessageBytes) return std::string(message);
  constexpr std::string_view kGap = " ... ";
  constexpr size_t kEnd = (kMaxStatusMessageBytes - kGap.size()) / 2;
  return absl::StrCat(message.substr(0, kEnd), kGap, message.substr(message.size() - kEnd));
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_PROTO_SHORT_MESSAGE_H_
