#include "server/engine/resources.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/time_util.h"
#include "tensor/io/escape.h"

namespace tensorreduce {
namespace {

constexpr size_t kMaxIdBytes = 200;
constexpr int kDefaultPageSize = 100;
constexpr int kMaxPageSize = 1000;
constexpr int64_t kMaxTtlSeconds = int64_t{100} * 365 * 24 * 60 * 60;
constexpr std::string_view kIdRule = "1 to 200 ASCII letters, digits, '.', '_' and '-'";
constexpr std::string_view kTokenPrefix = "after ";

bool IsId(std::string_view id) {
  return !id.empty() && id.size() <= kMaxIdBytes && std::ranges::all_of(id, [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
  });
}

}  // namespace

absl::Status CheckId(std::string_view id, std::string_view field) {
  if (IsId(id)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("%s is %s; it must be %s", field, Quoted(id), kIdRule));
}

absl::StatusOr<std::string> IdOfName(std::string_view name, std::string_view collection,
                                     std::string_view field) {
  std::string_view id = name;
  if (absl::ConsumePrefix(&id, collection) && absl::ConsumePrefix(&id, "/") && IsId(id))
    return std::string(id);
  return absl::InvalidArgumentError(absl::StrFormat("%s is %s; it must be \"%s/\" and then %s",
                                                    field, Quoted(name), collection, kIdRule));
}

absl::StatusOr<absl::Duration> ReadTtl(const google::protobuf::Duration& ttl,
                                       std::string_view field) {
  const absl::Duration duration = absl::Seconds(ttl.seconds()) + absl::Nanoseconds(ttl.nanos());
  if (duration > absl::ZeroDuration() && duration <= absl::Seconds(kMaxTtlSeconds)) return duration;
  return absl::InvalidArgumentError(
      absl::StrFormat("%s is %s; it must be positive and at most 100 years, or unset for no expiry",
                      field, absl::FormatDuration(duration)));
}

google::protobuf::Timestamp ToTimestamp(absl::Time time) {
  return google::protobuf::util::TimeUtil::NanosecondsToTimestamp(absl::ToUnixNanos(time));
}

absl::StatusOr<Page> ReadPage(int32_t page_size, std::string_view page_token) {
  if (page_size < 0) {
    return absl::InvalidArgumentError(
        absl::StrFormat("page_size is %d; it must be 0 or more", page_size));
  }
  Page page{page_size == 0 ? kDefaultPageSize : std::min(page_size, kMaxPageSize)};
  if (page_token.empty()) return page;
  std::string text;
  if (absl::WebSafeBase64Unescape(page_token, &text) && text.starts_with(kTokenPrefix)) {
    page.after = text.substr(kTokenPrefix.size());
    if (IsId(page.after)) return page;
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "page_token is %s; it must be empty, or a reply's next_page_token", Quoted(page_token)));
}

std::string PageToken(std::string_view last_id) {
  return absl::WebSafeBase64Escape(absl::StrCat(kTokenPrefix, last_id));
}

}  // namespace tensorreduce
