#include "proto/error_reason.h"

#include <optional>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce {
namespace {

constexpr std::string_view kTypeUrl = "type.googleapis.com/google.rpc.ErrorInfo";
constexpr std::string_view kDomain = "tensorreduce";
constexpr std::string_view kReasonPrefix = "ERROR_REASON_";
constexpr std::string_view kLimitKey = "limit";

v1::ErrorInfo InfoNamed(std::string_view reason) {
  v1::ErrorInfo info;
  info.set_reason(reason);
  info.set_domain(kDomain);
  return info;
}

v1::ErrorInfo InfoFor(v1::ErrorReason reason) {
  return InfoNamed(v1::ErrorReason_Name(reason).substr(kReasonPrefix.size()));
}

std::optional<v1::ErrorInfo> InfoIn(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kTypeUrl);
  if (v1::ErrorInfo info; payload && info.ParseFromString(*payload)) return info;
  return std::nullopt;
}

absl::Status WithInfo(absl::Status status, const v1::ErrorInfo& info) {
  status.SetPayload(kTypeUrl, info.SerializeAsCord());
  return status;
}

v1::ErrorReason ReasonIn(const v1::ErrorInfo& info) {
  v1::ErrorReason reason = v1::ERROR_REASON_UNSPECIFIED;
  const bool known = info.domain() == kDomain &&
                     v1::ErrorReason_Parse(absl::StrCat(kReasonPrefix, info.reason()), &reason);
  return known ? reason : v1::ERROR_REASON_UNSPECIFIED;
}

// Messages start with the field and end with what would be right, so it is the middle that goes.
// A string that was cut within a character would make its whole message unparsable.
std::string Shortened(std::string_view message) {
  if (message.size() <= kMaxStatusMessageBytes) return std::string(message);
  constexpr std::string_view kGap = " ... ";
  const auto within_character = [&](size_t at) { return (message[at] & 0xC0) == 0x80; };
  size_t head = (kMaxStatusMessageBytes - kGap.size()) / 2;
  size_t tail = message.size() - head;
  while (head > 0 && within_character(head)) --head;
  while (tail < message.size() && within_character(tail)) ++tail;
  return absl::StrCat(message.substr(0, head), kGap, message.substr(tail));
}

}  // namespace

absl::Status WithReason(absl::Status status, v1::ErrorReason reason) {
  return WithInfo(std::move(status), InfoFor(reason));
}

absl::Status OverLimit(absl::Status status, std::string_view flag) {
  v1::ErrorInfo info = InfoFor(v1::ERROR_REASON_OVER_LIMIT);
  if (!flag.empty()) (*info.mutable_metadata())[kLimitKey] = flag;
  return WithInfo(std::move(status), info);
}

absl::Status Reworded(const absl::Status& status, std::string_view message) {
  absl::Status reworded(status.code(), message);
  status.ForEachPayload([&](std::string_view type, const absl::Cord& payload) {
    reworded.SetPayload(type, payload);
  });
  return reworded;
}

v1::ErrorReason ReasonOf(const absl::Status& status) {
  const std::optional<v1::ErrorInfo> info = InfoIn(status);
  return info ? ReasonIn(*info) : v1::ERROR_REASON_UNSPECIFIED;
}

std::string LimitOf(const absl::Status& status) {
  std::optional<v1::ErrorInfo> info = InfoIn(status);
  return info ? (*info->mutable_metadata())[kLimitKey] : "";
}

v1::Status ToProto(const absl::Status& status) {
  v1::Status message;
  if (status.ok()) return message;
  message.set_code(status.raw_code());
  message.set_message(Shortened(status.message()));
  google::protobuf::Any& detail = *message.add_details();
  detail.set_type_url(kTypeUrl);
  detail.set_value(InfoIn(status)
                       .value_or(InfoNamed(absl::StatusCodeToString(status.code())))
                       .SerializeAsString());
  return message;
}

absl::Status FromProto(const v1::Status& message) {
  absl::Status status(static_cast<absl::StatusCode>(message.code()), message.message());
  for (const google::protobuf::Any& detail : message.details()) {
    v1::ErrorInfo info;
    if (detail.type_url() == kTypeUrl && info.ParseFromString(detail.value()) &&
        ReasonIn(info) != v1::ERROR_REASON_UNSPECIFIED) {
      return WithInfo(std::move(status), info);
    }
  }
  return status;
}

}  // namespace tensorreduce
