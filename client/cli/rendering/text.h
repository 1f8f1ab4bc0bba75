// Small pieces of text for people.

#ifndef TENSORREDUCE_CLIENT_CLI_RENDERING_TEXT_H_
#define TENSORREDUCE_CLIENT_CLI_RENDERING_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tensorreduce::cli {

// "reducectl: MESSAGE\n", escaped: a message may quote a file or come from a server, and must
// neither span lines nor drive the terminal.
std::string MessageLine(std::string_view message);

// "12 B", "1.5 KiB", "523 MiB"
std::string FormatBytes(int64_t bytes);

// "1 tensor", "2 tensors"
std::string Count(int64_t count, std::string_view noun);

// The order in which people expect names: "h.2" before "h.10".
bool NaturallyBefore(const std::string& a, const std::string& b);

// The same error with "SUBJECT: " first. An empty subject adds nothing.
absl::Status About(std::string_view subject, const absl::Status& error);
// The same error with "; ADVICE" last.
absl::Status Advised(const absl::Status& error, std::string_view advice);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_RENDERING_TEXT_H_
