// The values of options, from their text. An error says what the text should have been.

#ifndef TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTION_VALUES_H_
#define TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTION_VALUES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tensorreduce::cli {

absl::StatusOr<double> ParseFinite(std::string_view text);
absl::StatusOr<double> ParsePositive(std::string_view text);
absl::StatusOr<int64_t> ParseInteger(std::string_view text, int64_t least, int64_t greatest);
// Separated by commas. Each must fit in `bits`, which is 32 or 64.
absl::StatusOr<std::vector<int64_t>> ParseIntegers(std::string_view text, int bits);
// 0 or more, with an optional KiB, MiB, GiB or TiB.
absl::StatusOr<int64_t> ParseBytes(std::string_view text);
// Positive: seconds, or such as "250ms", "10m", "1h30m" or "7d".
absl::StatusOr<absl::Duration> ParseTime(std::string_view text);
// One character, "tab" or "space".
absl::StatusOr<char> ParseDelimiter(std::string_view text);
absl::StatusOr<std::string> ParseChoice(std::string_view text,
                                        const std::vector<std::string_view>& choices);

}  // namespace tensorreduce::cli

#endif  // TENSORREDUCE_CLIENT_CLI_OPTIONS_OPTION_VALUES_H_
