#include "proto/status.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace tensorreduce {
namespace {

// Messages start with the field and end with what would be right, so both ends stay.
std::string Shorten(std::string_view message) {
  if (message.size() <= kMaxStatusMessageBytes) return std::string(message);
  constexpr std::string_view kGap = " ... ";
  constexpr size_t kEnd = (kMaxStatusMessageBytes - kGap.size()) / 2;
  return absl::StrCat(message.substr(0, kEnd), kGap, message.substr(message.size() - kEnd));
}

}  // namespace

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), Shorten(status.message())};
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace tensorreduce
